"""Reductions that skip NaN, by putting something harmless in its place inside the same kernel."""

import math
from typing import SupportsIndex

import numpy as np

from .. import _core
from .._base.operands import floating, is_inexact, operand_like, real_dtype, widened, written
from .._base.typing import ArrayLike, Axes, DTypeLike
from .._core import Tensor
from .cumulative import cumprod, cumsum
from .masked_reductions import chosen, deviation_of, farthest, folded, mean_of, variance_of

__all__ = [
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
]


def _filled(value: ArrayLike, filler: complex) -> Tensor:
    x = _core.asarray(value)
    return _core.where(_core.isnan(x), filler, x) if is_inexact(x) else x


def nansum(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Tensor:
    """The sum, with NaN as 0."""
    return _filled(x, 0).sum(axis, dtype, out, keepdims, initial, where)


def nanprod(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Tensor:
    """The product, with NaN as 1."""
    return _filled(x, 1).prod(axis, dtype, out, keepdims, initial, where)


def nancumsum(
    x: ArrayLike,
    /,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The running sum, with NaN as 0."""
    return cumsum(_filled(x, 0), axis, dtype, out)


def nancumprod(
    x: ArrayLike,
    /,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The running product, with NaN as 1."""
    return cumprod(_filled(x, 1), axis, dtype, out)


def _extreme(
    name: str,
    value: ArrayLike,
    axis: Axes,
    keepdims: bool,
    initial: ArrayLike | None,
    where: ArrayLike,
) -> Tensor:
    x = _core.asarray(value)
    if not is_inexact(x):
        return folded(name, x, axis, None, keepdims, initial, where)
    start = None if initial is None else operand_like(initial, x)
    filled = None if start is None else _filled(start, farthest(name, x))
    extreme = folded(name, _filled(x, farthest(name, x)), axis, None, keepdims, filled, where)
    is_empty = _core.isnan(x).all(axis, keepdims=keepdims, where=where)
    return _core.where(is_empty, math.nan if start is None else start, extreme)


def nanmax(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Tensor:
    """The largest element that is not NaN, and NaN if there is none."""
    return written("nanmax", _extreme("max", x, axis, keepdims, initial, where), out)


def nanmin(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Tensor:
    """The smallest element that is not NaN, and NaN if there is none."""
    return written("nanmin", _extreme("min", x, axis, keepdims, initial, where), out)


def _searchable(name: str, value: ArrayLike, axis: SupportsIndex | None) -> Tensor:
    x = _core.asarray(value)
    if is_inexact(x) and x.size and _core.isnan(x).all(axis).any():
        raise ValueError(f"{name}: a slice of the tensor of shape {x.shape} is all NaN")
    return x


def nanargmax(
    x: ArrayLike,
    /,
    axis: SupportsIndex | None = None,
    out: Tensor | None = None,
    *,
    keepdims: bool = False,
) -> Tensor:
    """The index of the largest element that is not NaN. ValueError if there is none."""
    return _filled(_searchable("nanargmax", x, axis), -math.inf).argmax(
        axis, out, keepdims=keepdims
    )


def nanargmin(
    x: ArrayLike,
    /,
    axis: SupportsIndex | None = None,
    out: Tensor | None = None,
    *,
    keepdims: bool = False,
) -> Tensor:
    """The index of the smallest element that is not NaN. ValueError if there is none."""
    return _filled(_searchable("nanargmin", x, axis), math.inf).argmin(axis, out, keepdims=keepdims)


def _samples(name: str, value: ArrayLike, dtype: DTypeLike | None) -> Tensor:
    """`value` in `dtype`, if that is a float. No NaN would survive a cast to another."""
    if dtype is not None and np.dtype(dtype).kind not in "biu":
        return _core.asarray(value, dtype)
    x = _core.asarray(value)
    if dtype is not None and is_inexact(x):
        raise TypeError(f"{name}: for {x.dtype}, dtype must be a float, not {np.dtype(dtype)}")
    return x


def _present(name: str, x: Tensor, where: ArrayLike) -> Tensor:
    """Which elements `where` chooses and are not NaN."""
    if where is True:
        return x == x
    return (x == x) & chosen(name, where, x)


def nanmean(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Tensor:
    """The mean of the elements that are not NaN."""
    if not is_inexact(x := _samples("nanmean", x, dtype)):
        return x.mean(axis, dtype, out, keepdims, where=where)
    mean = mean_of(widened(x), _present("nanmean", x, where), axis, keepdims)
    return written("nanmean", mean.astype(x.dtype, copy=False), out)


def _spread(
    name: str,
    value: ArrayLike,
    axis: Axes,
    dtype: DTypeLike | None,
    out: Tensor | None,
    ddof: float,
    keepdims: bool,
    where: ArrayLike,
    mean: ArrayLike | None,
    correction: float | None,
) -> Tensor:
    """`nanvar` or `nanstd`, as `name` says."""
    if correction is not None and ddof:
        raise ValueError(f"{name}: ddof and correction are one thing: give only one of them")
    x, ddof = _samples(name, value, dtype), ddof if correction is None else correction
    if not is_inexact(x) and mean is None:
        plain = x.var if name == "nanvar" else x.std
        return plain(axis, dtype, out, ddof, keepdims, where=where)
    x = floating(x)
    present = _present(name, x, where)
    centre = None if mean is None else operand_like(mean, widened(x))
    result = variance_of(widened(x), present, axis, keepdims, ddof, centre)
    if ddof:
        # Unlike `var`, NumPy's `nanvar` gives NaN, and never infinity, with no degree of freedom.
        result = _core.where(present.sum(axis, keepdims=keepdims) > ddof, result, math.nan)
    result = result if name == "nanvar" else deviation_of(result)
    return written(name, result.astype(real_dtype(x) if dtype is None else dtype, copy=False), out)


def nanvar(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
    correction: float | None = None,
) -> Tensor:
    """The variance of the elements that are not NaN, about `mean` if it is given."""
    return _spread("nanvar", x, axis, dtype, out, ddof, keepdims, where, mean, correction)


def nanstd(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
    correction: float | None = None,
) -> Tensor:
    """The standard deviation of the elements that are not NaN, about `mean` if it is given."""
    return _spread("nanstd", x, axis, dtype, out, ddof, keepdims, where, mean, correction)
