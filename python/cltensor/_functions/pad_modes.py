"""The modes of `pad` that compute their margins, where the others only copy elements."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._array.offsets import along
from .._base.operands import floating, operand, promoted, replaced, sliced, widened
from .._core import Tensor
from .quantiles import median
from .shapes import flip, moveaxis

STATISTICS: dict[str, Callable[..., Tensor]] = {
    "maximum": _core.max,
    "mean": _core.mean,
    "median": median,
    "minimum": _core.min,
}


def _with_statistics(x: Tensor, axis: int, widths: list[int], mode: str, lengths: Any) -> Tensor:
    """`x` between the statistics of so many of its first and last elements; None is all."""
    length = x.shape[axis]
    head, tail = (length if n is None else min(round(n), length) for n in lengths)
    if min(head, tail) < (mode in ("maximum", "minimum")):
        raise ValueError(f"pad: mode {mode!r} has no value for the stat_length {lengths}")

    def statistic(start: int, stop: int) -> Tensor:
        value = STATISTICS[mode](sliced(x, axis, start, stop), axis, keepdims=True)
        return (value.round() if x.dtype.kind in "iu" else value).astype(x.dtype, copy=False)

    first = statistic(0, head)
    last = first if head == tail == length else statistic(length - tail, length)
    before, after = (
        _core.broadcast_to(value, replaced(x.shape, axis, width))
        for value, width in zip((first, last), widths, strict=True)
    )
    return _core.join((before, x, after), axis)


def _ramp(end: Tensor, edge: Tensor, axis: int, width: int) -> Tensor:
    """`width` even steps from `end` towards `edge`, in the dtype of that."""
    start, stop = promoted(end, widened(floating(edge)))
    index = along(_core.iota(width, edge.device), axis, edge.ndim).astype(start.dtype)
    rise, count = stop - start, max(width, 1)
    ramp = index * (rise / count) + start
    if edge.dtype.kind in "iu":
        # NumPy divides first if any ramp is level, and a rounding shows in the floor.
        ramp = _core.floor(_core.where((rise == 0).any(), index / count * rise + start, ramp))
    return ramp.astype(edge.dtype, copy=False)


def _with_ramps(x: Tensor, axis: int, widths: list[int], ends: Tensor) -> Tensor:
    """`x` between straight lines that run from its edges out to the two `ends`."""
    before = _ramp(ends[0], sliced(x, axis, None, 1), axis, widths[0])
    after = _ramp(ends[1], sliced(x, axis, -1, None), axis, widths[1])
    return _core.join((before, x, flip(after, axis)), axis)


def _with_odd_reflections(x: Tensor, axis: int, widths: list[int], mode: str) -> Tensor:
    """`x` between its images through its first and last elements, which "reflect" leaves out."""
    (before, after), skip = widths, int(mode == "reflect" and x.shape[axis] > 1)
    period = x.shape[axis] - skip
    while before or after:
        # Each round mirrors whole images, so that the next has an end of one as its edge.
        reach = (x.shape[axis] - skip) // period * period
        head, tail = min(before, reach), min(after, reach)
        first = 2 * sliced(x, axis, None, 1) - flip(sliced(x, axis, skip, skip + head), axis)
        last = 2 * sliced(x, axis, -1, None) - sliced(flip(x, axis), axis, skip, skip + tail)
        x = _core.join((first.astype(x.dtype), x, last.astype(x.dtype)), axis)
        before, after = before - head, after - tail
    return x


def padded(x: Tensor, widths: list[list[int]], mode: str, option: Any) -> Tensor:
    """`x` padded along each axis in turn. `option` is the one that `mode` takes, or None."""
    result = x
    if mode == "linear_ramp":
        option = _core.broadcast_to(operand(0 if option is None else option, x.device), (x.ndim, 2))
    elif mode in STATISTICS:
        option = np.broadcast_to(np.asarray(option), (x.ndim, 2)).tolist()
    for axis, pair in enumerate(widths):
        if not any(pair):
            continue
        if mode == "linear_ramp":
            result = _with_ramps(result, axis, pair, option[axis])
        elif mode in STATISTICS:
            result = _with_statistics(result, axis, pair, mode, option[axis])
        else:
            result = _with_odd_reflections(result, axis, pair, mode)
    return x.copy() if result is x else result


def fill_by_function(
    padded: Tensor, widths: list[list[int]], function: Callable[..., object], options: Any
) -> None:
    """Have `function` fill in the margins of every vector along each axis in turn."""
    for axis, pair in enumerate(widths):
        vectors = moveaxis(padded, axis, -1)
        for index in np.ndindex(vectors.shape[:-1]):
            function(vectors[(*index, ...)], tuple(pair), axis, options)
