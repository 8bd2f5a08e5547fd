"""Recursive filters: a convolution with the numerator, and then the denominator's feedback.

SciPy's state is that of the transposed direct form II. In those terms an initial state is simply
added to the first samples between the two steps, and the final one follows from the last samples.
"""

import math
from typing import Any

import numpy as np

from ... import _core
from ..._base.operands import (
    axis_index,
    beside,
    fitted,
    floating,
    operand,
    promote,
    replaced,
    widened,
)
from ..._base.typing import ArrayLike, HostArray
from ..._core import Tensor
from ..._functions.join_split import stack
from ..._functions.repeat_roll_pad import pad
from ..._functions.shapes import moveaxis
from ..._interop.fallback import forwarding
from ..._tools.custom_gradient import is_tracked
from ._convolution import convolve_inside
from ._recurrence import feed_back

MOST_POLES = 64  # beyond which finding them, and a pass for each pair, cost more than the host


def _coefficients(name: str, value: Any) -> HostArray:
    if is_tracked(value):
        raise NotImplementedError(f"{name}: the coefficients have no gradient: detach() them")
    array = np.asarray(value)
    if not array.size or not np.isfinite(array).all():
        raise ValueError(f"{name}: the coefficients must be finite, and not empty")
    return array


def _in_common_dtype(x: ArrayLike, zi: ArrayLike | None, *coefficients: HostArray) -> Tensor:
    x = beside(x, zi)
    state = x if zi is None else operand(zi, x.device)
    dtype = fitted(promote([x.dtype, state.dtype, *(c.dtype for c in coefficients)]), x.device)
    return widened(floating(x.astype(dtype, copy=False)))


def _widened(array: HostArray, x: Tensor) -> HostArray:
    return array.astype(np.complex128 if x.dtype.kind == "c" else np.float64)


def _convolved(x: Tensor, taps: HostArray, before: int, after: int) -> Tensor:
    """Each row with so many zeros around it, convolved with `taps` where they lie within that."""
    kernel = _core.asarray(taps[None], x.dtype, device=x.device)
    return convolve_inside(pad(x, [(0, 0), (before, after)]), kernel)


def _overhang(x: Tensor, taps: HostArray, order: int) -> Tensor:
    """The `order` sums of the full convolution that come after the end of each row."""
    last = x[:, -order:]
    return _convolved(last, np.pad(taps, (0, order + 1 - taps.size)), order - last.shape[1], order)


def _filter_rows(
    b: HostArray, a: HostArray, x: Tensor, zi: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """The outputs and the final state, for a denominator that starts with 1."""
    length, order = x.shape[1], max(a.size, b.size) - 1
    if not x.size:
        return x.copy(), None if zi is None else zi.copy()
    driven = _convolved(x, b, b.size - 1, 0)
    if zi is None or not order:
        return feed_back(driven, a), zi
    y = feed_back(driven + pad(zi[:, :length], [(0, 0), (0, max(length - order, 0))]), a)
    unspent = pad(zi[:, length:], [(0, 0), (0, min(length, order))])
    state = unspent + _overhang(x, b, order)
    return y, state - _overhang(y, a, order) if a.size > 1 else state


def _as_rows(x: Tensor, axis: int) -> Tensor:
    return moveaxis(x, axis, -1).reshape(math.prod(replaced(x.shape, axis)), x.shape[axis])


def _from_rows(rows: Tensor, like: Tensor, axis: int) -> Tensor:
    return moveaxis(rows.reshape(*replaced(like.shape, axis), rows.shape[1]), -1, axis)


def lfilter(
    b: ArrayLike, a: ArrayLike, x: ArrayLike, axis: int = -1, zi: ArrayLike | None = None
) -> Any:
    """Filter `x` along `axis` by the transfer function `b / a`.

    Given an initial state `zi`, this returns the final state too.
    """
    top, bottom = (np.atleast_1d(_coefficients("lfilter", each)) for each in (b, a))
    if top.ndim != 1 or bottom.ndim != 1 or not bottom[0]:
        raise ValueError("lfilter: b and a must be vectors, and a[0] must not be zero")
    x = _in_common_dtype(x, zi, top, bottom)
    axis = axis_index(axis, x.ndim)
    if np.flatnonzero(bottom)[-1] > MOST_POLES:
        if is_tracked(x) or is_tracked(zi):
            raise NotImplementedError(f"lfilter: over {MOST_POLES} poles, there is no gradient")
        return forwarding("scipy.signal")("lfilter")(top, bottom, x, axis, zi)

    state = None
    if zi is not None:
        zi = operand(zi, x.device).astype(x.dtype)
        shape = replaced(x.shape, axis, max(top.size, bottom.size) - 1)
        if zi.ndim != x.ndim or zi.shape[axis] != shape[axis]:
            raise ValueError(f"lfilter: zi must have the shape {shape}, not {zi.shape}")
        state = _as_rows(_core.broadcast_to(zi, shape), axis)
    top, bottom = _widened(top, x), _widened(bottom, x)
    y, state = _filter_rows(top / bottom[0], bottom / bottom[0], _as_rows(x, axis), state)
    y = _from_rows(y, x, axis)
    return y if state is None else (y, _from_rows(state, x, axis))


def sosfilt(sos: ArrayLike, x: ArrayLike, axis: int = -1, zi: ArrayLike | None = None) -> Any:
    """Filter `x` along `axis` by second-order sections, each a row `b0, b1, b2, 1, a1, a2`.

    Given an initial state `zi`, this returns the final state too.
    """
    sections = np.atleast_2d(_coefficients("sosfilt", sos))
    if sections.shape[1:] != (6,) or (sections[:, 3] != 1).any():
        raise ValueError("sosfilt: sos must have the shape (sections, 6), and ones in sos[:, 3]")
    x = _in_common_dtype(x, zi, sections)
    axis = axis_index(axis, x.ndim)
    if zi is not None:
        zi, shape = operand(zi, x.device), (len(sections), *replaced(x.shape, axis, 2))
        if zi.shape != shape:
            raise ValueError(f"sosfilt: zi must have the shape {shape}, not {zi.shape}")

    y, states = _as_rows(x, axis), []
    for index, section in enumerate(_widened(sections, x)):
        state = None if zi is None else _as_rows(zi[index].astype(x.dtype), axis)
        y, state = _filter_rows(section[:3], section[3:], y, state)
        if state is not None:
            states.append(_from_rows(state, x, axis))
    y = _from_rows(y, x, axis)
    return (y, stack(states)) if states else y
