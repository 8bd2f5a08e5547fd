"""Copies that repeat, shift, pad or trim a tensor. They fuse."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, SupportsIndex

import numpy as np

from .. import _core
from .._array.offsets import along, offsets_along, pick
from .._base import dtypes as _dtypes
from .._base.operands import (
    axis_index,
    axis_tuple,
    beside,
    integers,
    operand,
    operand_like,
    operands,
    replaced,
    require_choice,
    sliced,
    with_axis,
)
from .._base.typing import ArrayLike, Axes, HostArray, Shape, ShapeLike
from .._core import Tensor
from . import pad_modes
from .scans import scan
from .shapes import broadcast_arrays, with_ndim
from .sorting import searchsorted

__all__ = ["meshgrid", "pad", "repeat", "roll", "tile", "trim_zeros"]


def _rearranged(x: Tensor, positions: dict[int, Tensor]) -> Tensor:
    """A copy of `x`, with each axis in `positions` read in the order of that vector."""
    if not positions:
        return x.copy()
    placed = {axis: along(vector, axis, x.ndim) for axis, vector in positions.items()}
    return _core.gather(x, offsets_along(x, placed))


def _repeated(x: Tensor, whole: Shape, each: Shape) -> Tensor:
    """Along every axis, each element `each` times and the result of that `whole` times."""
    source, target, merged = [], [], []
    for outer, length, inner in zip(whole, x.shape, each, strict=True):
        for before, after in (1, outer), (length, length), (1, inner):
            if after != 1:  # unit axes would only use up the 32 there are
                source.append(before)
                target.append(after)
        merged.append(outer * length * inner)
    return _core.broadcast_to(x.reshape(source), target).copy().reshape(merged)


def tile(x: ArrayLike, /, reps: ShapeLike) -> Tensor:
    """`x` laid end to end `reps` times along each of the last axes."""
    counts = integers(reps)
    if any(count < 0 for count in counts):
        raise ValueError(f"tile: cannot repeat {counts} times")
    x = with_ndim(_core.asarray(x), len(counts))
    return _repeated(x, (1,) * (x.ndim - len(counts)) + counts, (1,) * x.ndim)


def repeat(x: ArrayLike, /, repeats: ArrayLike, axis: SupportsIndex | None = None) -> Tensor:
    """Each element `repeats` times along `axis`: one count for all, or one for each."""
    x, axis = with_axis(beside(x, repeats), axis)
    counts: Tensor | HostArray = (
        repeats if isinstance(repeats, Tensor) else _core.host_array(repeats)
    )
    if counts.size and counts.dtype.kind not in "biu":
        raise TypeError(f"repeat: counts must be integers, not {counts.dtype}")
    if counts.shape not in ((), (1,), (x.shape[axis],)):
        raise ValueError(
            f"repeat: counts of shape {counts.shape} do not fit axis {axis} of {x.shape}"
        )
    least = int(counts.min()) if counts.size else 0
    if least < 0:
        raise ValueError(f"repeat: cannot repeat {least} times")
    if counts.size <= 1:
        ones = (1,) * x.ndim
        return _repeated(x, ones, replaced(ones, axis, least))
    ends = scan("add", operand(counts, x.device), 0, _dtypes.int64)
    return pick(x, searchsorted(ends, _core.iota(int(counts.sum()), x.device), "right"), axis)


def roll(x: ArrayLike, /, shift: ShapeLike, axis: Axes = None) -> Tensor:
    """A copy with the elements moved `shift` places along `axis`, wrapping round at the end."""
    x = _core.asarray(x)
    if axis is None:
        return roll(x.reshape(-1), shift, 0).reshape(x.shape)
    shifts, axes = integers(shift), integers(axis)
    count = len(axes)
    if len(shifts) != count:
        (count,) = np.broadcast_shapes(len(shifts), count)
    totals = [0] * x.ndim
    for index in range(count):
        totals[axis_index(axes[index % len(axes)], x.ndim)] += shifts[index % len(shifts)]
    rolled = x
    for index, (total, length) in enumerate(zip(totals, x.shape, strict=True)):
        if length and (cut := -total % length):
            pieces = sliced(rolled, index, cut, None), sliced(rolled, index, None, cut)
            rolled = _core.join(pieces, index, None, "K")
    return _core.astype(x, x.dtype) if rolled is x else rolled


def _folded(places: Tensor, period: int, mirror: int) -> Tensor:
    """`places` on a line that repeats with `period`, and runs backwards past `mirror / 2`."""
    places = places % max(period, 1)
    return _core.minimum(places, mirror - places)


# Where each mode of `pad` reads for places on and beyond an axis of some length.
_PAD_SOURCES: dict[str, Callable[[Tensor, int], Tensor]] = {
    "edge": lambda places, length: _core.minimum(_core.maximum(places, 0), length - 1),
    "reflect": lambda places, length: _folded(places, 2 * length - 2, 2 * length - 2),
    "symmetric": lambda places, length: _folded(places, 2 * length, 2 * length - 1),
    "wrap": lambda places, length: places % length,
}


def _margins(x: Tensor, axis: int, before: int, after: int, mode: str) -> tuple[Tensor, Tensor]:
    """The views that `mode` puts before and after `x`, which is longer than either."""
    length = x.shape[axis]
    if mode == "wrap":
        return sliced(x, axis, length - before, None), sliced(x, axis, None, after)
    if mode == "edge":
        first, last = sliced(x, axis, None, 1), sliced(x, axis, -1, None)
        return _widened(first, x, axis, before), _widened(last, x, axis, after)
    mirrored, skip = x[(*(slice(None),) * axis, slice(None, None, -1))], mode == "reflect"
    head = sliced(mirrored, axis, length - skip - before, length - skip)
    return head, sliced(mirrored, axis, skip, skip + after)


def _widened(filling: Tensor, x: Tensor, axis: int, width: int) -> Tensor:
    return _core.broadcast_to(filling, replaced(x.shape, axis, width))


def _pad_constant(x: Tensor, widths: list[list[int]], constants: Tensor) -> Tensor:
    constants = _core.broadcast_to(constants, (x.ndim, 2))
    padded = x
    for axis, pair in enumerate(widths):  # the corners go to the last axis that reaches them
        if any(pair):
            head, tail = (_widened(constants[axis, i, ...], padded, axis, pair[i]) for i in (0, 1))
            padded = _core.join((head, padded, tail), axis, x.dtype)
    return x.copy() if padded is x else padded


def _widths(pad_width: ArrayLike | Mapping[int, Any], ndim: int) -> list[list[int]]:
    """The widths before and after each axis."""
    if isinstance(pad_width, Mapping):
        by_axis = {axis_index(axis, ndim): pair for axis, pair in pad_width.items()}
        return [_widths(by_axis.get(axis, 0), 1)[0] for axis in range(ndim)]
    pairs = _core.host_array(pad_width)
    if pairs.dtype.kind not in "iu":
        raise TypeError(f"pad: widths must be integers, not {pad_width!r}")
    if (pairs < 0).any():
        raise ValueError(f"pad: widths cannot be negative, but are {pad_width!r}")
    widths: list[list[int]] = np.broadcast_to(pairs, (ndim, 2)).tolist()
    return widths


# Each mode of `pad`, and the option that it takes.
_PAD_OPTIONS = {
    "constant": "constant_values",
    "linear_ramp": "end_values",
    **dict.fromkeys(("edge", "empty", "wrap")),
    **dict.fromkeys(("reflect", "symmetric"), "reflect_type"),
    **dict.fromkeys(pad_modes.STATISTICS, "stat_length"),
}


def pad(
    x: ArrayLike,
    /,
    pad_width: ArrayLike | Mapping[int, Any],
    mode: str | Callable[..., object] = "constant",
    *,
    constant_values: ArrayLike | None = None,
    **options: Any,
) -> Tensor:
    """A copy with `pad_width` more elements before and after each axis, filled by `mode`.

    The other options are `end_values` for "linear_ramp", `reflect_type` for "reflect" and
    "symmetric", and `stat_length` for "maximum", "mean", "median" and "minimum".
    """
    if constant_values is not None:
        options["constant_values"] = constant_values
    x = beside(x, *options.values())
    widths = _widths(pad_width, x.ndim)
    if callable(mode):
        padded = _pad_constant(x, widths, operand_like(0, x))
        pad_modes.fill_by_function(padded, widths, mode, options)
        return padded
    require_choice("pad", "mode", mode, _PAD_OPTIONS)
    option = options.pop(_PAD_OPTIONS[mode] or "", None)
    if options:
        raise ValueError(f"pad: mode {mode!r} takes no {', '.join(options)}")
    if mode in ("constant", "empty"):
        return _pad_constant(x, widths, operand_like(0 if option is None else option, x))
    for axis, pair in enumerate(widths):
        if any(pair) and not x.shape[axis]:
            raise ValueError(f"pad: mode {mode!r} cannot extend the empty axis {axis}")
    if mode in _PAD_SOURCES:
        require_choice("pad", "reflect_type", option or "even", ("even", "odd"))
        if option != "odd":
            return _pad_by_copying(x, widths, mode)
    return pad_modes.padded(x, widths, mode, option)


def _pad_by_copying(x: Tensor, widths: list[list[int]], mode: str) -> Tensor:
    positions = {}
    for axis, (length, (before, after)) in enumerate(zip(x.shape, widths, strict=True)):
        if before or after:
            if max(before, after) < length:
                head, tail = _margins(x, axis, before, after, mode)
                x = _core.join((head, x, tail), axis)
                continue
            places = _core.iota(before + length + after, x.device) - before
            positions[axis] = _PAD_SOURCES[mode](places, length)
    return _rearranged(x, positions)


def trim_zeros(x: ArrayLike, /, trim: str = "fb", axis: Axes = None) -> Tensor:
    """A view without the slices of zeros at the front ("f") and back ("b") of `axis`, or of all."""
    x, trim = _core.asarray(x), trim.lower()
    require_choice("trim_zeros", "trim", trim, ("fb", "bf", "f", "b"))
    trimmed = x[...]
    for index in axis_tuple(axis, x.ndim):
        occupied = x.any(tuple(other for other in range(x.ndim) if other != index))
        start = stop = 0
        if occupied.any():
            start = int(occupied.argmax()) if "f" in trim else 0
            stop = occupied.size - (int(occupied[::-1].argmax()) if "b" in trim else 0)
        trimmed = sliced(trimmed, index, start, stop)
    return trimmed


def meshgrid(
    *arrays: ArrayLike,
    copy: bool = True,
    sparse: bool = False,
    indexing: Literal["xy", "ij"] = "xy",
) -> tuple[Tensor, ...]:
    """Coordinate tensors from coordinate vectors; "xy" exchanges the first two axes."""
    require_choice("meshgrid", "indexing", indexing, ("xy", "ij"))
    axes, ones = list(range(len(arrays))), (1,) * len(arrays)
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    grids = tuple(
        vector.reshape(replaced(ones, axis, vector.size))
        for axis, vector in zip(axes, operands(arrays), strict=True)
    )
    if not sparse:
        grids = broadcast_arrays(*grids)
    return tuple(grid.copy() for grid in grids) if copy else grids
