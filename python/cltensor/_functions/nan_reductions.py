"""Reductions that skip NaN, by putting something harmless in its place inside the same kernel."""

import math
from collections.abc import Callable
from typing import SupportsIndex

import numpy as np

from .. import _core
from .._base.operands import is_inexact, real_dtype, widened, written
from .._base.typing import ArrayLike, Axes, DTypeLike
from .._core import Tensor
from .cumulative import cumprod, cumsum
from .masked_reductions import deviation_of, farthest, mean_of, variance_of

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
    *,
    keepdims: bool = False,
) -> Tensor:
    """The sum, with NaN as 0."""
    return _filled(x, 0).sum(axis, dtype, out, keepdims=keepdims)


def nanprod(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    *,
    keepdims: bool = False,
) -> Tensor:
    """The product, with NaN as 1."""
    return _filled(x, 1).prod(axis, dtype, out, keepdims=keepdims)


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


def _extreme(reduce: Callable[..., Tensor], value: ArrayLike, axis: Axes, keepdims: bool) -> Tensor:
    x = _core.asarray(value)
    extreme = reduce(_filled(x, farthest(reduce.__name__, x)), axis, keepdims=keepdims)
    if not is_inexact(x):
        return extreme
    return _core.where(_core.isnan(x).all(axis, keepdims=keepdims), math.nan, extreme)


def nanmax(
    x: ArrayLike, /, axis: Axes = None, out: Tensor | None = None, *, keepdims: bool = False
) -> Tensor:
    """The largest element that is not NaN, and NaN if there is none."""
    return written("nanmax", _extreme(_core.max, x, axis, keepdims), out)


def nanmin(
    x: ArrayLike, /, axis: Axes = None, out: Tensor | None = None, *, keepdims: bool = False
) -> Tensor:
    """The smallest element that is not NaN, and NaN if there is none."""
    return written("nanmin", _extreme(_core.min, x, axis, keepdims), out)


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


def nanmean(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    *,
    keepdims: bool = False,
) -> Tensor:
    """The mean of the elements that are not NaN."""
    if not is_inexact(x := _samples("nanmean", x, dtype)):
        return x.mean(axis, dtype, out, keepdims=keepdims)
    mean = mean_of(widened(x), x == x, axis, keepdims)
    return written("nanmean", mean.astype(x.dtype, copy=False), out)


def _variance(x: Tensor, axis: Axes, ddof: float, keepdims: bool) -> Tensor:
    present = x == x
    variance = variance_of(widened(x), present, axis, keepdims, ddof)
    # Unlike `var`, NumPy's `nanvar` gives NaN, and never infinity, with no degree of freedom.
    return (
        _core.where(present.sum(axis, keepdims=keepdims) > ddof, variance, math.nan)
        if ddof
        else variance
    )


def nanvar(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """The variance of the elements that are not NaN."""
    if not is_inexact(x := _samples("nanvar", x, dtype)):
        return x.var(axis, dtype, out, ddof=ddof, keepdims=keepdims)
    variance = _variance(x, axis, ddof, keepdims)
    variance = variance.astype(real_dtype(x) if dtype is None else x.dtype, copy=False)
    return written("nanvar", variance, out)


def nanstd(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """The standard deviation of the elements that are not NaN."""
    if not is_inexact(x := _samples("nanstd", x, dtype)):
        return x.std(axis, dtype, out, ddof=ddof, keepdims=keepdims)
    deviation = deviation_of(_variance(x, axis, ddof, keepdims))
    deviation = deviation.astype(real_dtype(x) if dtype is None else x.dtype, copy=False)
    return written("nanstd", deviation, out)
