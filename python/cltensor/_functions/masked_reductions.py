"""Reductions with `where=` or `initial=`. The elements left out become harmless ones, and fuse."""

import math
from collections.abc import Callable

import numpy as np

from .. import _core
from .._base.operands import (
    axis_tuple,
    delivered,
    floating,
    is_several,
    mask_for,
    operand_like,
    promoted,
    real_dtype,
    squared_magnitude,
    widened,
)
from .._base.typing import ArrayLike, Axes, DTypeLike
from .._core import Tensor
from .._tools.custom_gradient import is_tracked
from .scans import with_product_gradient

_Function = Callable[..., Tensor]

# Each reduction, the function that joins `initial` to its result, and the element that changes
# nothing, where there is one.
_FOLDS: dict[str, tuple[_Function, _Function, bool | None]] = {
    "sum": (_core.sum, _core.add, False),
    "prod": (_core.prod, _core.multiply, True),
    "any": (_core.any, _core.logical_or, False),
    "all": (_core.all, _core.logical_and, True),
    "min": (_core.min, _core.minimum, None),
    "max": (_core.max, _core.maximum, None),
}


def chosen(name: str, where: ArrayLike, x: Tensor) -> Tensor:
    """The argument `where`, with the shape of `x`."""
    return _core.broadcast_to(mask_for(name, where, x.device), x.shape)


def _start(name: str, initial: ArrayLike, like: Tensor) -> Tensor:
    if is_several(initial):
        raise ValueError(f"{name}: initial must be one number, not of shape {np.shape(initial)}")
    return operand_like(initial, like)


def farthest(name: str, x: Tensor) -> complex:
    """The value that loses to every other in the reduction `name`, "min" or "max"."""
    if x.dtype.kind == "b":
        return name == "min"
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).max if name == "min" else np.iinfo(x.dtype).min
    end = math.inf if name == "min" else -math.inf
    return complex(end, end) if x.dtype.kind == "c" else end


def folded(
    name: str,
    x: Tensor,
    axis: Axes,
    dtype: DTypeLike | None,
    keepdims: bool,
    initial: ArrayLike | None,
    where: ArrayLike,
) -> Tensor:
    """The reduction `name` of `initial` and of the elements that `where` chooses."""
    reduce, join, neutral = _FOLDS[name]
    if where is not True:
        if neutral is None and initial is None:
            raise ValueError(f"{name} has no identity, so `where` needs `initial` too")
        filler = farthest(name, x) if neutral is None else neutral
        x = _core.where(chosen(name, where, x), x, filler)
    if neutral is None and initial is not None and not x.size:
        shape = x.any(axis, keepdims=keepdims).shape
        result = _core.full(shape, farthest(name, x), x.dtype, x.device)
    elif name == "prod" and is_tracked(x):
        result = reduce(x.detach(), axis, dtype, keepdims=keepdims)
        result = with_product_gradient(result, x, axis_tuple(axis, x.ndim) if x.ndim else ())
    elif name in ("sum", "prod"):
        result = reduce(x, axis, dtype, keepdims=keepdims)
    else:
        result = reduce(x, axis, keepdims=keepdims)
    return result if initial is None else join(_start(name, initial, result), result)


def mean_of(x: Tensor, present: Tensor, axis: Axes, keepdims: bool, ddof: float = 0) -> Tensor:
    """The sum of `x` where `present`, over their count less `ddof`, or over 0 if that is less."""
    total = _core.where(present, x, 0).sum(axis, keepdims=keepdims)
    count = present.sum(axis, keepdims=keepdims).astype(real_dtype(total)) - ddof
    return total / _core.maximum(count, 0)


def variance_of(
    x: Tensor, present: Tensor, axis: Axes, keepdims: bool, ddof: float, mean: Tensor | None = None
) -> Tensor:
    """The variance of `x` where `present`, about its `mean` if that is known."""
    mean = mean_of(x, present, axis, True) if mean is None else mean
    # The others are replaced before they are squared, or a NaN among them would reach the gradient.
    centred = _core.where(present, x - mean, 0)
    return mean_of(squared_magnitude(centred), present, axis, keepdims, ddof)


def deviation_of(variance: Tensor) -> Tensor:
    """The root of a variance. Where that is 0 it gets the gradient 0, as `abs` does."""
    return _core.sqrt(_core.where(variance == 0, 0, variance) if is_tracked(variance) else variance)


def _with_centre(x: Tensor, mean: ArrayLike, dtype: DTypeLike | None) -> tuple[Tensor, Tensor]:
    """Samples and the mean given for them, which has a say in their dtype unless that is named."""
    x, centre = promoted(x, mean) if dtype is None else (x, operand_like(mean, x))
    return x, _core.broadcast_to(centre, x.shape)


def _reduce_masked(
    x: Tensor,
    name: str,
    axis: Axes,
    dtype: DTypeLike | None,
    out: Tensor | None,
    keepdims: bool,
    ddof: float,
    initial: ArrayLike | None,
    where: ArrayLike,
    mean: ArrayLike | None,
) -> Tensor:
    """What the reductions in C call for `initial`, `where` or `mean`, and for a tracked product."""
    if name in _FOLDS:
        return delivered(folded(name, x, axis, dtype, keepdims, initial, where), out)
    present, axes = chosen(name, where, x), axis_tuple(axis, x.ndim)
    x = floating(x) if dtype is None else x.astype(dtype, copy=False)
    if name == "mean":
        result = mean_of(widened(x), present, axes, keepdims)
    else:
        x, centre = (x, None) if mean is None else _with_centre(x, mean, dtype)
        result = variance_of(widened(x), present, axes, keepdims, ddof, centre)
        result = deviation_of(result) if name == "std" else result
    wanted = x.dtype if name == "mean" or dtype is not None else real_dtype(x)
    return delivered(result.astype(wanted, copy=False), out)
