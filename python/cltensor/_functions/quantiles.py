"""Medians and quantiles: one sort, then a gather of the two neighbours of each rank."""

import math
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from .. import _core
from .._array.offsets import offsets_along
from .._base.dtypes import float64, int64
from .._base.operands import (
    WEAK_TYPES,
    axis_tuple,
    fitted,
    floating,
    is_inexact,
    kind_of,
    promote,
    require_choice,
    widened,
    written,
)
from .._base.settings import require_constant
from .._base.typing import ArrayLike, Axes, HostArray
from .._core import Tensor
from .shapes import moveaxis
from .sorting import sort

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

_Method: TypeAlias = Literal["linear", "lower", "higher", "midpoint", "nearest"]


class _Ordered(NamedTuple):
    """Samples in order along the last axis, after one axis for each that the result keeps."""

    values: Tensor
    # The index of each sample's last number. Ranks are worked out where this is, so on the host,
    # in double precision, unless NaN is skipped.
    last: Any
    skips_nan: bool

    def at(self, ranks: Any) -> Tensor:
        """The elements at whole `ranks`, whose leading axes come first in the result."""
        values = self.values
        positions = _core.asarray(ranks, int64, device=values.device)[..., None]
        return _core.gather(values, offsets_along(values, {values.ndim - 1: positions}))[..., 0]

    def finished(self, result: Tensor) -> Tensor:
        """`result`, with NaN for each sample that has one which is not to be skipped."""
        if self.skips_nan or not is_inexact(self.values):
            return result
        largest = self.values[..., -1]
        return _core.where(_core.isnan(largest), largest, result)


def _ordered(x: Tensor, axis: Axes, keepdims: bool, skip_nan: bool) -> _Ordered:
    axes = axis_tuple(axis, x.ndim)
    kept = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
    length = math.prod(x.shape[index] for index in axes)
    if not length:
        return _Ordered(_core.full((*kept, 1), math.nan, floating(x).dtype, x.device), 0, False)
    values = sort(moveaxis(x, axes, range(-len(axes), 0)).reshape((*kept, length)))
    if skip_nan and is_inexact(x):
        return _Ordered(values, _core.maximum((values == values).sum(-1) - 1, 0), True)
    return _Ordered(values, length - 1, False)


def _median(x: ArrayLike, axis: Axes, keepdims: bool, skip_nan: bool) -> Tensor:
    samples = _ordered(_core.asarray(x), axis, keepdims, skip_nan)
    low, high = (floating(samples.at((samples.last + up) // 2)) for up in (0, 1))
    middle = ((widened(low) + high) / 2).astype(low.dtype, copy=False)
    return samples.finished(_core.where(samples.last % 2 == 0, low, middle))


def median(
    x: ArrayLike, /, axis: Axes = None, out: Tensor | None = None, *, keepdims: bool = False
) -> Tensor:
    """The middle element along `axis`, or the mean of the middle two."""
    return written("median", _median(x, axis, keepdims, False), out)


def nanmedian(
    x: ArrayLike, /, axis: Axes = None, out: Tensor | None = None, *, keepdims: bool = False
) -> Tensor:
    """The median of the elements that are not NaN."""
    return written("nanmedian", _median(x, axis, keepdims, True), out)


def _interpolated(low: Tensor, high: Tensor, weight: Tensor) -> Tensor:
    """Measured from the nearer end, so that both ends are exact."""
    gap = high - low
    return _core.where(weight < 0.5, low + gap * weight, high - gap * (1 - weight))


def _quantile(
    x: ArrayLike, q: ArrayLike, whole: int, axis: Axes, how: _Method, keepdims: bool, skip_nan: bool
) -> Tensor:
    """The quantiles `q / whole`."""
    require_choice("quantile", "method", how, get_args(_Method))
    x, levels = _core.asarray(x), _core.host_array(q)
    require_constant("the q of quantile", q)
    if x.dtype.kind == "c":
        raise TypeError(f"quantile is not defined for {x.dtype}")
    if not ((levels >= 0) & (levels <= whole)).all():
        raise ValueError(f"quantiles must be from 0 to {whole}, not {q}")
    samples = _ordered(x, axis, keepdims, skip_nan)
    fractions: Tensor | HostArray = levels.astype(np.float64) / whole
    fractions = fractions.reshape(levels.shape + (1,) * (samples.values.ndim - 1))
    if samples.skips_nan:
        fractions = _core.asarray(fractions, x.device._default_float, device=x.device)
    ranks = fractions * samples.last
    below, above = ranks // 1, -(-ranks // 1)
    if how == "linear" and whole == 1 and levels.dtype.kind in "biu":
        how = "lower"  # the ends themselves, in their own dtype
    if how in ("lower", "higher", "nearest"):
        chosen = below if how == "lower" else above if how == "higher" else ranks.round()
        return samples.finished(samples.at(chosen))

    if type(q) in WEAK_TYPES:
        dtype = floating(x).dtype
    else:
        of_weights = levels.dtype if kind_of(levels.dtype) == "f" else float64
        dtype = fitted(promote((x.dtype, of_weights)), x.device)
    low, high = (widened(samples.at(rank).astype(dtype, copy=False)) for rank in (below, above))
    weights = ranks - below if how == "linear" else (above - below) / 2
    result = _interpolated(low, high, _core.asarray(weights, low.dtype, device=x.device))
    return samples.finished(result.astype(dtype, copy=False))


def quantile(
    x: ArrayLike,
    /,
    q: ArrayLike,
    axis: Axes = None,
    out: Tensor | None = None,
    *,
    method: _Method = "linear",
    keepdims: bool = False,
) -> Tensor:
    """The values below which the fractions `q` of the elements lie, with the axes of `q` first."""
    return written("quantile", _quantile(x, q, 1, axis, method, keepdims, False), out)


def percentile(
    x: ArrayLike,
    /,
    q: ArrayLike,
    axis: Axes = None,
    out: Tensor | None = None,
    *,
    method: _Method = "linear",
    keepdims: bool = False,
) -> Tensor:
    """As `quantile`, with `q` from 0 to 100."""
    return written("percentile", _quantile(x, q, 100, axis, method, keepdims, False), out)


def nanquantile(
    x: ArrayLike,
    /,
    q: ArrayLike,
    axis: Axes = None,
    out: Tensor | None = None,
    *,
    method: _Method = "linear",
    keepdims: bool = False,
) -> Tensor:
    """The quantiles of the elements that are not NaN."""
    return written("nanquantile", _quantile(x, q, 1, axis, method, keepdims, True), out)


def nanpercentile(
    x: ArrayLike,
    /,
    q: ArrayLike,
    axis: Axes = None,
    out: Tensor | None = None,
    *,
    method: _Method = "linear",
    keepdims: bool = False,
) -> Tensor:
    """The percentiles of the elements that are not NaN."""
    return written("nanpercentile", _quantile(x, q, 100, axis, method, keepdims, True), out)
