"""Counting elements into bins, and interpolating between the edges of bins."""

import operator

import numpy as np

from .. import _core
from .._array.offsets import pick
from .._base.dtypes import float64, int64, uint8
from .._base.operands import (
    ChoiceError,
    beside,
    fitted,
    operand,
    operands,
    promote,
    require_cast,
    require_ndim,
    widened,
)
from .._base.settings import require_constant
from .._base.typing import ArrayLike, HostArray
from .._core import Tensor
from .join_split import stack
from .shapes import ndim
from .sorting import searchsorted

__all__ = ["bincount", "histogram", "interp"]

# Up to this many bins, one fused sum for each is cheaper than the sort behind a scatter.
_FEW_BINS = 32


def _totals(bins: Tensor, weights: Tensor | None, count: int) -> Tensor:
    """The sum of `weights`, or of ones, in each of `count` bins. Other bins are left out."""
    if count <= _FEW_BINS:
        inside = _core.iota(count, bins.device).reshape(count, 1) == bins
        return (inside if weights is None else _core.where(inside, weights, 0)).sum(1)
    totals = _core.full(count, 0, int64 if weights is None else weights.dtype, bins.device)
    _core.scatter(totals, bins, 1 if weights is None else weights, "add")
    return totals


def _extremes(x: Tensor) -> HostArray:
    """The smallest and the largest element, with one wait; nothing if there are none."""
    return (stack((x.min(), x.max())) if x.size else x).numpy()


def _weights_for(name: str, x: Tensor, weights: ArrayLike) -> Tensor:
    """`weights`, one for each element of `x`, as a vector."""
    weights = operand(weights, x.device)
    if weights.shape != x.shape:
        raise ValueError(f"{name}: weights of shape {weights.shape} do not fit {x.shape}")
    return weights.reshape(-1)


def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2 and so on occurs in `x`, or the sum of its weights."""
    x = beside(x, weights)
    require_ndim("bincount", x, 1, 1)
    if x.size and x.dtype.kind not in "biu":
        raise TypeError(f"bincount: elements must be integers, not {x.dtype}")
    lowest, highest = map(int, _extremes(x)) if x.size else (0, -1)
    if min(lowest, minlength) < 0:
        raise ValueError(
            f"bincount: nothing may be negative, but there is {min(lowest, minlength)}"
        )
    if weights is not None:
        weights = _weights_for("bincount", x, weights)
        require_cast("bincount", weights.dtype, float64)
        weights = weights.astype(x.device._default_float, copy=False)
    return _totals(
        x.astype(int64, copy=False), weights, max(highest + 1, operator.index(minlength))
    )


def _edges(x: Tensor, bins: ArrayLike, span: tuple[float, float] | None) -> Tensor:
    if isinstance(bins, str):
        raise ChoiceError(f"histogram: bins must be a count or edges, not the estimator {bins!r}")
    # Edges depend on the data only through its dtype and its extremes.
    needs_extremes = span is None and not ndim(bins)
    extremes = _extremes(widened(x)) if needs_extremes else np.empty(0, widened(x).dtype)
    edges = np.histogram_bin_edges(extremes, _core.host_array(bins), span)
    require_constant("the binning of histogram", bins, span)
    return _core.asarray(edges, fitted(edges.dtype, x.device), device=x.device)


def histogram(
    x: ArrayLike,
    /,
    bins: ArrayLike = 10,
    range: tuple[float, float] | None = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Tensor, Tensor]:
    """The counts in `bins` equal bins over `range`, or between given edges; and the edges."""
    x = beside(x, bins, weights)
    require_cast("histogram", x.dtype, float64)
    if weights is not None:
        weights = _weights_for("histogram", x, weights)
    x = x.astype(uint8).reshape(-1) if x.dtype.kind == "b" else x.reshape(-1)
    edges = _edges(x, bins, range)
    if not edges.size:
        raise ValueError("histogram: bins holds no edges")
    count = edges.size - 1
    # Only the last bin holds its upper edge.
    bin_of = _core.where(x == edges[-1], count, searchsorted(edges, x, "right")) - 1
    if weights is None:
        totals = _totals(bin_of, None, count)
    else:
        totals = _totals(bin_of, widened(weights), count).astype(weights.dtype, copy=False)
    if density:
        widths = (edges[1:] - edges[:-1]).astype(x.device._default_float)
        totals = totals / widths / totals.sum()
    return totals, edges


def _lines(x: Tensor, xp: Tensor, fp: Tensor, low: Tensor, outside: Tensor) -> Tensor:
    """At `x`, the real line from the point `low` to the next. Of no use where `x` is `outside`."""
    high = _core.minimum(low + 1, xp.size - 1)
    start, level = pick(xp, low), pick(fp, low)
    end, far_level = pick(xp, high), pick(fp, high)
    # What is not used must still be finite, or its gradient of 0 would turn into NaN.
    is_unused = outside | (low == high)
    slope = _core.where(is_unused, 0, far_level - level) / _core.where(is_unused, 1, end - start)
    line = slope * _core.where(outside, 0, x - start) + level
    # An infinite point makes that NaN. As in NumPy, measure from the other end, or else stay level.
    line = _core.where(line == line, line, slope * _core.where(outside, 0, x - end) + far_level)
    is_level = (x == start) | ((line != line) & (level == far_level) & (x == x))
    # Where the line is right already it stays, since it has the gradient with respect to `x`.
    return _core.where(is_level & (line != level), level, line)


def interp(
    x: ArrayLike,
    /,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike | None = None,
    right: ArrayLike | None = None,
) -> Tensor:
    """At `x`, the lines between the points `(xp, fp)`; beyond them, `left` and `right`."""
    x, xp, fp = operands((x, xp, fp))
    for places in x, xp:
        require_cast("interp", places.dtype, float64)
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError(
            f"interp: xp and fp must be vectors of one length, not {xp.shape} and {fp.shape}"
        )
    x, xp, fp = (t.astype(fitted(promote((t.dtype, float64)), t.device)) for t in (x, xp, fp))
    below, above = x < xp[0], x > xp[-1]
    if xp.size == 1:
        x = _core.where(x == x, x, xp[0])  # as in NumPy, a single point holds even at NaN
    low = _core.maximum(searchsorted(xp, x, "right") - 1, 0)
    if fp.dtype.kind == "c":
        # Complex arithmetic would spread an infinity in one part to the other.
        real, imag = (_lines(x, xp, part, low, below | above) for part in (fp.real, fp.imag))
        line = _core.complex(real, _core.where(x == x, imag, 0))
    else:
        line = _lines(x, xp, fp, low, below | above)
    line = _core.where(below, fp[0] if left is None else left, line)
    return _core.where(above, fp[-1] if right is None else right, line)
