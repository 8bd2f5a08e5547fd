"""The checks of the layers' options, which are read on the host."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.operands import integers
from .._base.settings import require_constant
from .._base.typing import Shape
from ..random import Generator

Sizes = int | Sequence[int]


def number(name: str, parameter: str, given: float) -> float:
    """`given` as a Python float. A tensor that would lose its gradient so is refused."""
    if type(given) is float:
        return given
    require_constant(f"the {parameter} of {name}", given)
    try:
        return float(given)
    except (TypeError, ValueError):
        raise TypeError(f"{name}: {parameter} must be a number, not {given!r}") from None


def share(name: str, parameter: str, given: float) -> float:
    """`given` as a float from 0 to 1."""
    if not 0 <= (value := number(name, parameter, given)) <= 1:
        raise ValueError(f"{name}: {parameter} must be from 0 to 1, not {value}")
    return value


def per_axis(name: str, parameter: str, given: Sizes, axes: int, least: int) -> Shape:
    """One integer for each spatial axis, from one for all or one for each."""
    if type(given) is int and given >= least:
        return (given,) * axes
    try:
        values = integers(given)
    except TypeError:
        raise TypeError(f"{name}: {parameter} must be of integers, not {given!r}") from None
    if len(values) not in (1, axes):
        raise ValueError(f"{name}: {parameter} must be one integer or {axes}, not {given!r}")
    if min(values) < least:
        raise ValueError(f"{name}: {parameter} must be at least {least}, not {given!r}")
    return values * (axes // len(values))


def require_generator(name: str, given: object) -> None:
    """It must be one of ours, or None."""
    if given is not None and not isinstance(given, Generator):
        kind = type(given)
        raise TypeError(
            f"{name}: generator must be from ct.random, not a {kind.__module__}.{kind.__name__}"
        )
