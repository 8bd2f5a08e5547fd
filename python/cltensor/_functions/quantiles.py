"""Medians and quantiles: the two neighbours of each rank, found by a selection or a sort.

`overwrite_input` is a leave to spoil the input, which none of them needs.
"""

import math
from typing import Any, NamedTuple, get_args

import numpy as np

from .. import _core
from .._array.offsets import offsets_along
from .._base.dtypes import float64, int64
from .._base.operands import (
    WEAK_TYPES,
    as_result,
    axis_tuple,
    beside,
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
from .._tools.custom_gradient import is_tracked
from .join_split import stack
from .ranks import Method, ranks_by, weighted_quantiles
from .shapes import moveaxis
from .sorting import selection_pays, sort
from .statistics import aligned

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]


class _Samples(NamedTuple):
    """Samples along the last axis, after one axis for each that the result keeps."""

    values: Tensor
    # The rank of each sample's last number. Ranks are worked out where this is, so on the host,
    # in double precision, unless NaN is skipped.
    last: Any
    skips_nan: bool

    def at(self, *ranks: Any) -> list[Tensor]:
        """The elements at each of `ranks`, whose leading axes come first in the results."""
        values, kept = self.values, self.values.ndim - 1
        joined = stack(ranks) if self.skips_nan else np.array(ranks, np.int64)
        positions = _core.asarray(joined, int64, device=values.device)
        if isinstance(ranks[0], int):
            positions = positions.reshape((-1,) + (1,) * kept)
        leading = positions.shape[: positions.ndim - kept]
        count = math.prod(leading)
        if is_tracked(values) or not selection_pays(values, values.shape[-1], count):
            values = sort(values)
            found = _core.gather(values, offsets_along(values, {kept: positions[..., None]}))[
                ..., 0
            ]
        else:
            positions = positions.reshape((count, *positions.shape[len(leading) :]))
            each = _core.permute_dims(positions, (*range(1, kept + 1), 0))
            (found,) = _core.call("select", (values, each))
            found = _core.asarray(_core.permute_dims(found, (kept, *range(kept))), None, "C")
            found = found.reshape(leading + values.shape[:-1])
        return [found[index, ...] for index in range(len(ranks))]

    def finished(self, result: Tensor) -> Tensor:
        """`result`, with NaN for each sample that has one which is not to be skipped."""
        if self.skips_nan or not is_inexact(self.values):
            return result
        largest = self.values.max(-1)
        return _core.where(_core.isnan(largest), largest, result)


def _samples(x: Tensor, axis: Axes, keepdims: bool, skip_nan: bool) -> _Samples:
    axes = axis_tuple(axis, x.ndim)
    kept = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
    length = math.prod(x.shape[index] for index in axes)
    if not length:
        return _Samples(_core.full((*kept, 1), math.nan, floating(x).dtype, x.device), 0, False)
    if axis is not None:
        x = moveaxis(x, axes, range(-len(axes), 0))
    values = _core.asarray(x.reshape((*kept, length)), None, "C")
    if skip_nan and is_inexact(x):
        return _Samples(values, _core.maximum((values == values).sum(-1) - 1, 0), True)
    return _Samples(values, length - 1, False)


def _median(x: ArrayLike, axis: Axes, keepdims: bool, skip_nan: bool) -> Tensor:
    samples = _samples(_core.asarray(x), axis, keepdims, skip_nan)
    last = samples.last
    if not samples.skips_nan and last % 2 == 0:
        return as_result(samples.finished(floating(samples.at(last // 2)[0])))
    low, high = map(floating, samples.at(last // 2, (last + 1) // 2))
    middle = ((widened(low) + high) / 2).astype(low.dtype, copy=False)
    return (
        _core.where(last % 2 == 0, low, middle) if samples.skips_nan else samples.finished(middle)
    )


def median(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Tensor | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Tensor:
    """The middle element along `axis`, or the mean of the middle two."""
    return written("median", _median(x, axis, keepdims, False), out)


def nanmedian(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Tensor | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Tensor:
    """The median of the elements that are not NaN."""
    return written("nanmedian", _median(x, axis, keepdims, True), out)


def _interpolated(low: Tensor, high: Tensor, weight: Tensor) -> Tensor:
    """Measured from the nearer end, so that both ends are exact."""
    gap = high - low
    return _core.where(weight < 0.5, low + gap * weight, high - gap * (1 - weight))


def _quantile(
    x: ArrayLike,
    q: ArrayLike,
    whole: int,
    axis: Axes,
    how: Method,
    keepdims: bool,
    skip_nan: bool,
    given: ArrayLike | None,
) -> Tensor:
    """The quantiles `q / whole`, with the weights `given`."""
    require_choice("quantile", "method", how, get_args(Method))
    x, levels = beside(x, given), _core.host_array(q)
    require_constant("the q of quantile", q)
    if x.dtype.kind == "c":
        raise TypeError(f"quantile is not defined for {x.dtype}")
    if not ((levels >= 0) & (levels <= whole)).all():
        raise ValueError(f"quantiles must be from 0 to {whole}, not {q}")
    samples = _samples(x, axis, keepdims, skip_nan)
    fractions: Tensor | HostArray = levels.astype(np.float64) / whole
    if given is not None:
        if how != "inverted_cdf":
            raise ValueError(f"quantile: only the method 'inverted_cdf' takes weights, not {how!r}")
        shares = _samples(aligned("quantile", beside(given, x), x, axis), axis, keepdims, False)
        found = weighted_quantiles(samples.values, shares.values, np.asarray(fractions))
        return as_result(samples.finished(found))
    fractions = fractions.reshape(levels.shape + (1,) * (samples.values.ndim - 1))
    if samples.skips_nan:
        fractions = _core.asarray(fractions, x.device._default_float, device=x.device)
    if how == "linear" and whole == 1 and levels.dtype.kind in "biu":
        how = "lower"  # the ends themselves, in their own dtype
    ranks, how = ranks_by(how, fractions, samples.last)
    below, above = ranks // 1, -(-ranks // 1)
    if how in ("lower", "higher", "nearest"):
        chosen = below if how == "lower" else above if how == "higher" else ranks.round()
        return samples.finished(samples.at(chosen)[0])

    if type(q) in WEAK_TYPES:
        dtype = floating(x).dtype
    else:
        of_weights = levels.dtype if kind_of(levels.dtype) == "f" else float64
        dtype = fitted(promote((x.dtype, of_weights)), x.device)
    low, high = (widened(each.astype(dtype, copy=False)) for each in samples.at(below, above))
    weights = ranks - below if how == "linear" else (above - below) / 2
    result = _interpolated(low, high, _core.asarray(weights, low.dtype, device=x.device))
    return samples.finished(result.astype(dtype, copy=False))


def quantile(
    x: ArrayLike,
    /,
    q: ArrayLike,
    axis: Axes = None,
    out: Tensor | None = None,
    overwrite_input: bool = False,
    method: Method = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Tensor:
    """The values below which the fractions `q` of the elements lie, with the axes of `q` first."""
    return written("quantile", _quantile(x, q, 1, axis, method, keepdims, False, weights), out)


def percentile(
    x: ArrayLike,
    /,
    q: ArrayLike,
    axis: Axes = None,
    out: Tensor | None = None,
    overwrite_input: bool = False,
    method: Method = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Tensor:
    """As `quantile`, with `q` from 0 to 100."""
    return written("percentile", _quantile(x, q, 100, axis, method, keepdims, False, weights), out)


def nanquantile(
    x: ArrayLike,
    /,
    q: ArrayLike,
    axis: Axes = None,
    out: Tensor | None = None,
    overwrite_input: bool = False,
    method: Method = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Tensor:
    """The quantiles of the elements that are not NaN."""
    return written("nanquantile", _quantile(x, q, 1, axis, method, keepdims, True, weights), out)


def nanpercentile(
    x: ArrayLike,
    /,
    q: ArrayLike,
    axis: Axes = None,
    out: Tensor | None = None,
    overwrite_input: bool = False,
    method: Method = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> Tensor:
    """The percentiles of the elements that are not NaN."""
    return written(
        "nanpercentile", _quantile(x, q, 100, axis, method, keepdims, True, weights), out
    )
