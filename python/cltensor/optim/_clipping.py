"""Clipping gradients, without waiting for the device."""

import functools
import math
from collections.abc import Iterable, Iterator

from .. import _core
from .._base.operands import real_dtype, squared_magnitude, widened
from .._base.settings import no_grad
from .._core import Tensor
from .._functions.join_split import stack
from ._parameters import as_list, require_parameters

_MOST_ALIKE = 8  # the gradients that one kernel reads


def _batches(gradients: list[Tensor]) -> Iterator[list[Tensor]]:
    """A few gradients of one layout at a time, which one reduction then serves."""
    alike: dict[object, list[Tensor]] = {}
    for each in gradients:
        alike.setdefault((each.shape, each.strides, each.dtype, each.device), []).append(each)
    for group in alike.values():
        for first in range(0, len(group), _MOST_ALIKE):
            yield [widened(each) for each in group[first : first + _MOST_ALIKE]]


def _joint_norm(gradients: list[Tensor], order: float) -> Tensor:
    def part(batch: list[Tensor]) -> Tensor:
        if order == math.inf:
            return functools.reduce(_core.maximum, map(abs, batch)).max()
        powers = (squared_magnitude(each) if order == 2 else abs(each) ** order for each in batch)
        return functools.reduce(_core.add, powers).sum()

    parts = stack([part(batch).to_device(gradients[0].device) for batch in _batches(gradients)])
    if order == math.inf:
        return parts.max()
    return _core.sqrt(parts.sum()) if order == 2 else parts.sum() ** (1 / order)


def clip_grad_norm(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scale the gradients, in place, so that their norm as one vector is at most `max_norm`.

    Returns the norm that they had. Only `error_if_nonfinite` waits for the device.
    """
    if not (max_norm := float(max_norm)) >= 0:
        raise ValueError(f"clip_grad_norm: max_norm must be at least 0, not {max_norm}")
    if not (order := float(norm_type)) > 0:
        raise ValueError(f"clip_grad_norm: norm_type must be positive, not {norm_type}")
    parameters = as_list(parameters)
    require_parameters(parameters, len(parameters))
    gradients = [grad for each in parameters if (grad := each.grad) is not None and grad.size]
    if not gradients:
        return _core.full((), 0, "float32", parameters[0].device if parameters else None)
    with no_grad():
        norm = _joint_norm(gradients, order)
        scale = _core.minimum(max_norm / (norm + 1e-6), 1)
        # The scaling stays pending, and so runs in the optimizer's kernels.
        _core.realize(norm, scale)
        if error_if_nonfinite and not math.isfinite(norm):
            raise RuntimeError(f"clip_grad_norm: the norm of the gradients is {float(norm)}")
        for gradient in gradients:
            wide = widened(gradient)
            gradient[...] = wide * scale.astype(real_dtype(wide), copy=False, device=wide.device)
    return norm
