"""A spline's values at any coordinates, as gathers that fuse with the arithmetic around them.

A coordinate outside the image is first folded to within one sample of it. The coefficients around
it may still lie outside, and are folded in their turn.
"""

import functools
import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ... import _core
from ..._array.offsets import offsets_along
from ..._base.dtypes import int32, int64
from ..._base.operands import kind_of, replaced
from ..._base.typing import DType, Shape
from ..._core import Tensor
from ._arguments import Output, as_element, as_number
from ._splines import basis, coefficients
from ._sums import sum_along
from ._windows import extended

# The prefilter has no exact form for these modes, so SciPy extends the image by this much first.
_MARGIN = 12
_MODES_WITH_MARGIN = ("nearest", "grid-constant")

# The filters' mode by which the coefficients go on past an edge. Those of "wrap" follow none.
_EXTENSIONS = {
    **{mode: mode for mode in ("nearest", "mirror", "reflect")},
    **{"constant": "mirror", "grid-constant": "constant", "grid-wrap": "wrap"},
}


def _clamped(x: Tensor, low: float, high: float) -> Tensor:
    return _core.minimum(_core.maximum(x, low), high)


def _within_period(x: Tensor, period: int) -> Tensor:
    return x - _core.floor(x / period) * period


def _folded_coordinate(c: Tensor, length: int, mode: str, order: int) -> Tensor:
    last = length - 1
    if mode == "constant":
        return c
    if mode in ("nearest", "grid-constant"):  # Beyond this, every coefficient is the edge's.
        return _clamped(c, -order, last + order)
    if not last:
        return c * 0
    if mode == "grid-wrap":
        return _within_period(c, length)
    if mode == "wrap":  # The first sample and the last are one point, but each keeps its value.
        rest = _within_period(abs(c), last)
        return _core.where(c < 0, last - rest, _core.where(c > last, rest, c))
    if mode == "mirror":
        # Just past the end, SciPy leaves a positive coordinate alone, which decides ties.
        rest = _within_period(abs(c), 2 * last)
        return _core.where((rest >= length) | ((c < 0) & (rest > last)), 2 * last - rest, rest)
    c = _within_period(_core.where(c < -1, -1 - c, c), 2 * length)
    return _core.where(c >= length, 2 * length - 1 - c, c)


def _folded_index(i: Tensor, length: int, mode: str, order: int) -> Tensor:
    """The place of coefficient `i`, which is at most `order + 1` outside."""
    if mode in ("nearest", "grid-constant") or length == 1:
        return _clamped(i, 0, length - 1)
    is_short = length <= order + 1
    if mode == "grid-wrap":
        if is_short:
            return i % length
        return _core.where(i < 0, i + length, _core.where(i < length, i, i - length))
    if mode == "reflect":
        i = i % (2 * length) if is_short else _core.maximum(i, ~i)
        return _core.minimum(i, 2 * length - 1 - i)
    i = i % (2 * length - 2) if is_short else abs(i)
    return _core.minimum(i, 2 * length - 2 - i)


def _rounded(x: Tensor, dtype: DType) -> Tensor:
    """`x` as an interpolation stores it: an integer is the nearest one that `dtype` has."""
    if dtype.kind not in "iu" or kind_of(x.dtype) != "f":
        return x
    limits = np.iinfo(dtype)
    nearest = _core.maximum(x + _core.copysign(0.5, x), float(limits.min))
    return _core.where(nearest >= float(limits.max), limits.max, nearest.astype(dtype))


def _with_margin(
    x: Tensor, axes: Collection[int], width: int, mode: str, cval: Any, stored: DType
) -> Tensor:
    reaches = [(width, width) if axis in axes else (0, 0) for axis in range(x.ndim)]
    return extended(x, reaches, _EXTENSIONS[mode], cval, stored)


def _prefiltered(
    x: Tensor, axes: Collection[int], out: Output, order: int, mode: str, cval: Any
) -> tuple[Tensor, int]:
    """The spline's coefficients, and how far they reach past each end of `axes`."""
    if order < 2:
        return x, 0
    margin = _MARGIN if mode in _MODES_WITH_MARGIN else 0
    if margin:
        x = _with_margin(x, axes, margin, mode, as_element(cval, x.dtype), x.dtype)
    return coefficients(x, order, axes, mode, out.working), margin


def sampled(
    x: Tensor,
    coordinates: Mapping[int, Tensor],
    out: Output,
    order: int,
    mode: str,
    cval: Any,
    prefilter: bool,
) -> Any:
    """Fill `out` with the spline through `x`, at `coordinates` along some of its axes.

    The coordinates broadcast against one another, and against the axes that have none.
    """
    cval = as_number(cval)
    if not x.size:  # Every point lies outside.
        shape = [max(n, 1) if axis in coordinates else n for axis, n in enumerate(x.shape)]
        x = _core.full(shape, cval, out.working, x.device)
    x, margin = _prefiltered(x, coordinates, out, order, mode, cval) if prefilter else (x, 0)
    if mode == "grid-constant":
        x, margin = _with_margin(x, coordinates, 1, mode, cval, out.dtype), margin + 1

    strides, real = _core.strides_of(x), np.finfo(out.working).dtype
    offsets, weights, inside = [], [], []
    for axis, c in coordinates.items():
        length = x.shape[axis]
        c = _folded_coordinate(c + margin if margin else c, length, mode, order)
        if mode == "constant":
            inside.append((c >= 0) & (c <= length - 1))
        c = c if order % 2 else c + 0.5
        knot = _core.floor(c)
        first = knot.astype(int32 if length < 2**30 else int64)
        places = [first + i if i else first for i in range(-(order // 2), (order + 3) // 2)]
        places = [_folded_index(i, length, mode, order).astype(int64, copy=False) for i in places]
        offsets.append([i if strides[axis] == 1 else i * strides[axis] for i in places])
        weights.append(basis((c - knot).astype(real, copy=False), order) if order else [])
    if len(coordinates) < x.ndim:
        others = offsets_along(x, dict.fromkeys(coordinates, _core.full((), 0, int64, x.device)))
        offsets[0] = [offset + others for offset in offsets[0]]

    def term(taps: tuple[int, ...]) -> Tensor:
        # A gather reads nothing outside its buffer, whatever a wild coordinate has become.
        at = functools.reduce(_core.add, (row[i] for row, i in zip(offsets, taps, strict=True)))
        value = _core.gather(x, at).astype(out.working, copy=False)
        for row, i in zip(weights, taps, strict=True):
            value = value * row[i] if row else value
        return value

    all_taps = itertools.product(range(order + 1), repeat=len(coordinates))
    total = functools.reduce(_core.add, map(term, all_taps))
    if inside:
        outside = _core.full((), cval, total.dtype, x.device)
        total = _core.where(functools.reduce(_core.logical_and, inside), total, outside)
    return out.filled(_rounded(total, out.dtype))


# ---- Shifts. All points lie alike between their knots, so the spline is a filter of a few weights.


def is_filter(x: Tensor, distances: Sequence[float], out: Output, order: int, mode: str) -> bool:
    """Whether `shifted` gives what `sampled` would.

    It does not round each coordinate, which could decide a tie: between two samples for order 0,
    and else between two integers. Its margins are as wide as the distances.
    """
    if mode not in _EXTENSIONS or not x.size:
        return False
    if not all(abs(distance) < n for distance, n in zip(distances, x.shape, strict=True)):
        return False
    if order:
        return kind_of(out.dtype) in "fc"
    return all(abs(distance % 1 - 0.5) > 1e-6 for distance in distances)


def _inside(distance: float, length: int) -> range:
    """The places that a shift fills from within an axis."""
    last = math.floor(length - 1 + distance)
    last -= last - distance > length - 1
    return range(max(math.ceil(distance), 0), min(last + 1, length))


def _surrounded(x: Tensor, places: Sequence[range], shape: Shape, cval: Any) -> Tensor:
    """An image of `shape` that has `x` at `places`, and `cval` around it."""
    for axis, (inner, length) in enumerate(zip(places, shape, strict=True)):
        before, after = (
            [_core.full(replaced(x.shape, axis, width), cval, x.dtype, x.device)] if width else []
            for width in (inner.start, length - inner.stop)
        )
        x = _core.join((*before, x, *after), axis) if before or after else x
    return x


def shifted(
    x: Tensor,
    distances: Sequence[float],
    out: Output,
    order: int,
    mode: str,
    cval: Any,
    prefilter: bool,
) -> Any:
    """Fill `out` with the spline through `x`, moved by `distances`."""
    shape, cval = x.shape, as_number(cval)
    places = list(map(_inside, distances, shape) if mode == "constant" else map(range, shape))
    if not all(places):
        return out.filled(_rounded(_core.full(shape, cval, out.working, x.device), out.dtype))
    x, margin = _prefiltered(x, range(x.ndim), out, order, mode, cval) if prefilter else (x, 0)

    reaches, read, weights = [], [], []
    for distance, inner, length in zip(distances, places, x.shape, strict=True):
        knot, share = divmod(-distance if order % 2 else 0.5 - distance, 1)
        first = inner.start + margin + int(knot) - order // 2
        count = len(inner) + order
        reaches.append((max(-first, 0), max(first + count - length, 0)))
        read.append(slice(max(first, 0), max(first, 0) + count))
        weights.append(basis(share, order) if order else [])
    x = extended(x, reaches, _EXTENSIONS[mode], cval, out.dtype)[tuple(read)]
    for axis, taps in enumerate(weights if order else []):
        x = sum_along(x, weights=np.array(taps), axis=axis, working=out.working, in_order=False)
    x = x if order else x.astype(out.working)
    return out.filled(_rounded(_surrounded(x, places, shape, cval), out.dtype))
