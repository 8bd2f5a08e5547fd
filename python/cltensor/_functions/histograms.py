"""Counting elements into bins, and interpolating between the edges of bins."""

import operator
from typing import Any

import numpy as np

from .. import _core
from .._array.offsets import pick
from .._base.dtypes import float64, int64, uint8, uint64
from .._base.operands import (
    as_result,
    beside,
    common_dtype,
    fitted,
    operand,
    operands,
    require_cast,
    require_ndim,
    widened,
)
from .._base.settings import require_constant
from .._base.typing import ArrayLike, HostArray
from .._core import Device, Tensor
from .._tools.custom_gradient import is_tracked, with_gradient
from .bin_counts import bin_count
from .creation import linspace
from .join_split import concat, stack
from .scans import ARITHMETIC
from .shapes import ndim
from .sorting import argsort, readable, searchsorted

__all__ = ["bincount", "histogram", "interp"]

# From this many edges on, making and checking them on the device beats sending them there.
_MANY_EDGES = 1 << 15


def bin_totals(keys: Tensor, edges: Tensor | None, weights: Tensor | None, count: int) -> Tensor:
    """The sum of `weights`, or of ones, in each of `count` bins. Other keys are left out.

    A key is the number of its bin, or else lies between that bin's `edges`.
    """
    if keys.size and not is_tracked(weights):
        inputs = tuple(x for x in (keys, edges, weights) if x is not None)
        return _core.call("tally", inputs, count, edges is not None)[0]
    totals = _core.full(count, 0, int64 if weights is None else weights.dtype, keys.device)
    if edges is not None:
        # Only the last bin holds its upper edge.
        keys = searchsorted(edges, keys, "right") - 1 - (keys == edges[-1])
    if weights is not None:
        _core.scatter(totals, keys.astype(int64, copy=False), weights, "add")
    return totals


def extremes_of(x: Tensor) -> HostArray:
    """The smallest and the largest element, with one wait; nothing if there are none."""
    return (stack((x.min(), x.max())) if x.size else x).numpy()


def weights_for(name: str, x: Tensor, weights: ArrayLike) -> Tensor:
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
    x = x if x.dtype.kind in "iu" else x.astype(uint8)
    # Read as unsigned, negative numbers are the highest, so one reduction finds both.
    highest = int(x.view(f"u{x.itemsize}").max()) if x.size else -1
    if minlength < 0 or (x.dtype.kind == "i" and highest >= 1 << 8 * x.itemsize - 1):
        lowest = minlength if minlength < 0 else int(x.min())
        raise ValueError(f"bincount: nothing may be negative, but there is {lowest}")
    if weights is not None:
        weights = weights_for("bincount", x, weights)
        require_cast("bincount", weights.dtype, float64)
        weights = weights.astype(x.device._default_float, copy=False)
    return bin_totals(x, None, weights, max(highest + 1, operator.index(minlength)))


def _many_edges(bins: ArrayLike, extremes: HostArray, span: Any, device: Device) -> Tensor | None:
    """NumPy's edges, if there are many and the device can tell that they are in order."""
    if isinstance(bins, Tensor) and bins.device is device and bins.ndim == 1:
        in_order = bins.size >= _MANY_EDGES and not (bins[:-1] > bins[1:]).any()
        return bins.detach().copy() if in_order else None
    if type(bins) is not int or bins < _MANY_EDGES or device._default_float != float64:
        return None
    ends = np.histogram_bin_edges(extremes, 1, span)
    first, last = ends if span is None else span
    edges = linspace(first, last, bins + 1, dtype=ends.dtype, device=device)
    return edges if (edges[:-1] < edges[1:]).all() else None


def _edges(x: Tensor, bins: ArrayLike, span: tuple[float, float] | None) -> Tensor:
    if isinstance(bins, str):
        bins = bin_count(x, bins, span)
    # Edges depend on the data only through its dtype and its extremes.
    needs_extremes = span is None and not ndim(bins)
    extremes = extremes_of(x) if needs_extremes else np.empty(0, x.dtype)
    edges = _many_edges(bins, extremes, span, x.device)
    if edges is None:
        on_host = np.histogram_bin_edges(extremes, _core.host_array(bins), span)
        edges = _core.asarray(on_host, fitted(on_host.dtype, x.device), device=x.device)
    require_constant("the binning of histogram", bins, span)
    require_cast("histogram", edges.dtype, float64)
    if not edges.size:
        raise ValueError("histogram: bins holds no edges")
    return edges


def _comparable(x: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
    """Samples and edges that compare as these do, with edges of a dtype that a tally takes."""
    dtype = common_dtype((x, edges))
    if dtype == uint64:
        x, edges = ((each.astype(uint64) ^ 1 << 63).view(int64) for each in (x, edges))
    dtype = int64 if dtype.kind in "biu" else ARITHMETIC.get(dtype, dtype)
    return x, _core.asarray(edges, dtype, "C")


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
        weights = weights_for("histogram", x, weights)
    x = (x.astype(uint8) if x.dtype.kind == "b" else widened(x)).detach().reshape(-1)
    edges = _edges(x, bins, range)
    if weights is None:
        totals = bin_totals(*_comparable(x, edges), None, edges.size - 1)
    else:
        wide = weights.astype(ARITHMETIC.get(weights.dtype, weights.dtype), copy=False)
        totals = bin_totals(*_comparable(x, edges), wide, edges.size - 1)
        totals = totals.astype(weights.dtype, copy=False)
    if density:
        widths = (edges[1:] - edges[:-1]).astype(x.device._default_float)
        totals = totals / widths / totals.sum()
    return totals, edges


def _lines(x: Tensor, xp: Tensor, fp: Tensor) -> Tensor:
    """`interp` of real levels, in the dtype of the knots, that stays level beyond those."""
    (result,) = _core.call("interp", (xp, readable(x, xp.dtype), fp))
    if not (is_tracked(x) or is_tracked(xp) or is_tracked(fp)):
        return result
    # The gradient is that of a formula for the same lines, which is never computed.
    low = _core.maximum(searchsorted(xp, x, "right") - 1, 0)
    high = _core.minimum(low + 1, xp.size - 1)
    start, level = pick(xp, low), pick(fp, low)
    # What is not used must still be finite, or its gradient of 0 would turn into NaN.
    is_level = (x < xp[0]) | (low == high)
    rise = _core.where(is_level, 0, pick(fp, high) - level)
    slope = rise / _core.where(is_level, 1, pick(xp, high) - start)
    line = slope * _core.where(is_level, 0, x - start) + level
    return with_gradient("interp", [result], [line], lambda g: g)[0]


def interp(
    x: ArrayLike,
    /,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike | None = None,
    right: ArrayLike | None = None,
    period: float | None = None,
) -> Tensor:
    """At `x`, the lines between the points `(xp, fp)`; beyond them, `left` and `right`.

    With a `period`, the points repeat, and may come in any order.
    """
    x, xp, fp = operands((x, xp, fp))
    for places in x, xp:
        require_cast("interp", places.dtype, float64)
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError(
            f"interp: xp and fp must be vectors of one length, not {xp.shape} and {fp.shape}"
        )
    dtype = x.device._default_float
    xp = xp.astype(dtype, copy=False)
    if period is not None:
        if not (period := abs(period)):
            raise ValueError("interp: the period must not be 0")
        x, xp, left, right = x.astype(dtype) % period, xp % period, None, None
        order = argsort(xp)
        xp, fp = pick(xp, order), pick(fp, order)
        xp, fp = concat((xp[-1:] - period, xp, xp[:1] + period)), concat((fp[-1:], fp, fp[:1]))
    if fp.dtype.kind == "c":
        # Complex arithmetic would spread an infinity in one part to the other.
        real, imag = (_lines(x, xp, part.astype(dtype)) for part in (fp.real, fp.imag))
        line = _core.complex(real, imag if xp.size == 1 else _core.where(x == x, imag, 0))
    else:
        line = _lines(x, xp, fp.astype(dtype, copy=False))
    if left is not None:
        line = _core.where(x < xp[0], left, line)
    if right is not None:
        line = _core.where(x > xp[-1], right, line)
    return as_result(line)
