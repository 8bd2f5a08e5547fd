"""The checks of a list of parameters."""

from collections.abc import Iterable, Sequence

import numpy as np

from .._core import Tensor


def as_list(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    """One tensor or several, as a list."""
    return [parameters] if isinstance(parameters, Tensor) else list(parameters)


def _require_leaf(place: int, parameter: Tensor) -> None:
    if not parameter.requires_grad:
        raise ValueError(f"parameter {place} does not have requires_grad set")
    if not parameter._is_leaf:
        raise ValueError(
            f"parameter {place} is computed from another tensor, and so gets no grad: "
            "set requires_grad after computing it"
        )


def require_parameters(parameters: Sequence[Tensor], first_leaf: int) -> None:
    """They must be distinct tensors, and from the place `first_leaf` on be able to get a `grad`."""
    places_in_storage: dict[int, list[int]] = {}
    for place, parameter in enumerate(parameters):
        if not isinstance(parameter, Tensor):
            raise TypeError(f"parameter {place} is a {type(parameter).__name__}, not a tensor")
        if place >= first_leaf:
            _require_leaf(place, parameter)
        # Tied weights, as `w` and `w.T`, share one gradient, which would count twice.
        for other in (others := places_in_storage.setdefault(parameter._storage_id, [])):
            if np.shares_memory(parameters[other], parameter):
                raise ValueError(
                    f"parameters {other} and {place} are the same tensor, or views that overlap"
                )
        others.append(place)
