"""Pooling over the last two axes, as reductions of a view of the windows.

A backward scatters nothing: each element of the input sums over the few windows that reach it. So
it fuses, and gives the same bits on every run.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Literal, NamedTuple, overload

import numpy as np

from .. import _core
from .._array.offsets import offsets_of
from .._base.dtypes import int8, int32, int64
from .._base.operands import integers, replaced, require_ndim, widened
from .._base.typing import ArrayLike, HostArray, ShapeLike
from .._core import Device, Tensor, isnan, where
from .._tools.custom_gradient import is_tracked, with_gradient
from ._functions import _real

_WINDOW = (-2, -1)


class _Axis(NamedTuple):
    """How some `windows` of `size` taps lie along an axis of `length` elements."""

    length: int
    windows: int
    size: int
    stride: int = 1
    padding: int = 0
    dilation: int = 1

    @property
    def extent(self) -> int:
        """The places from a window's first tap to its last."""
        return (self.size - 1) * self.dilation + 1

    @property
    def overlap(self) -> int:
        """The most windows that one place lies in."""
        return -(-self.extent // self.stride)

    def starts(self, device: Device) -> Tensor:
        """The place of each window's first tap, which is negative in the padding."""
        return _core.iota(self.windows, device) * self.stride - self.padding


_Axes = tuple[_Axis, _Axis]


def _pair(name: str, parameter: str, value: ShapeLike, least: int) -> tuple[int, int]:
    values = integers(value)
    if len(values) not in (1, 2) or min(values) < least:
        raise ValueError(
            f"{name}: {parameter} must be one or two integers of at least {least}, not {value}"
        )
    return values[0], values[-1]


def _axes_of(
    name: str,
    x: Tensor,
    kernel_size: ShapeLike,
    stride: ShapeLike | None,
    padding: ShapeLike,
    dilation: ShapeLike,
    ceil_mode: bool,
) -> _Axes:
    require_ndim(name, x, 3, 4)
    sizes = _pair(name, "kernel_size", kernel_size, 1)
    strides = sizes if stride is None or not integers(stride) else _pair(name, "stride", stride, 1)
    paddings, dilations = _pair(name, "padding", padding, 0), _pair(name, "dilation", dilation, 1)
    axes = []
    for length, *window in zip(x.shape[-2:], sizes, strides, paddings, dilations, strict=True):
        axis = _Axis(length, 0, *window)
        if axis.padding > axis.size // 2:
            raise ValueError(f"{name}: padding {paddings} is over half the kernel_size {sizes}")
        room = length + 2 * axis.padding - axis.extent
        count = (-(-room // axis.stride) if ceil_mode else room // axis.stride) + 1
        # A window may not start in the padding at the end.
        count -= (count - 1) * axis.stride >= length + axis.padding
        if count < 1 or not length:
            raise ValueError(
                f"{name}: no window of kernel_size {sizes}, with dilation {dilations} and "
                f"padding {paddings}, fits an input of shape {x.shape}"
            )
        axes.append(axis._replace(windows=count))
    return axes[0], axes[1]


def _windows(x: Tensor, axes: _Axes, fill: float) -> Tensor:
    """A view of `x`, padded with `fill`, whose last four axes are the windows' and their taps'."""
    for place, axis in enumerate(axes, x.ndim - 2):
        before = axis.padding
        after = max((axis.windows - 1) * axis.stride + axis.extent - before - axis.length, 0)
        if before or after:
            head, tail = (
                _core.full(replaced(x.shape, place, width), fill, x.dtype, x.device)
                for width in (before, after)
            )
            x = _core.join((head, x, tail), place, x.dtype, "K")
    (rows, columns), (*others, down, across) = axes, _core.strides_of(x)
    return _core.restride(
        x,
        (*x.shape[:-2], rows.windows, columns.windows, rows.size, columns.size),
        (
            *others,
            *(down * rows.stride, across * columns.stride),
            *(down * rows.dilation, across * columns.dilation),
        ),
    )


def _spread(share: Callable[..., Tensor], axes: _Axes, *values: Tensor) -> Tensor:
    """At each place of the input, the sum of `share(row, column, *values)` over its windows.

    `values` have an element for each window, and `row` and `column` count from its first tap. The
    places are taken in blocks of one stride, since all of a block lie in the same windows.
    """
    rows, columns = axes
    device, others = values[0].device, values[0].shape[:-2]
    high, wide = (-(-(axis.padding + axis.length) // axis.stride) for axis in axes)
    reaching = (
        _Axis(rows.windows, high, rows.overlap, padding=rows.overlap - 1),
        _Axis(columns.windows, wide, columns.overlap, padding=columns.overlap - 1),
    )
    # The last six axes: block and place down, block and place across, window down and across.
    row, column = (
        offsets_of((axis.stride, axis.overlap), (1, axis.stride), device)[:, ::-1].astype(int32)
        for axis in axes
    )
    shares = share(
        row[:, None, None, :, None],
        column[:, None, :],
        *(_windows(each, reaching, 0)[..., None, :, None, :, :] for each in values),
    )
    blocks = _core.broadcast_to(
        shares.sum(_WINDOW), (*others, high, rows.stride, wide, columns.stride)
    )
    padded = blocks.reshape(*others, high * rows.stride, wide * columns.stride)
    return padded[..., rows.padding :, columns.padding :][..., : rows.length, : columns.length]


def _maxima(windows: Tensor, axes: _Axes, pitch: int) -> tuple[Tensor, Tensor]:
    """Each window's maximum, and its `row * pitch + column` there: the last NaN, or else the first.

    The choice is a byte if it can be. It is stored along with the maximum, which reads it, and so
    is all that a backward keeps alive.
    """
    (rows, columns), device = axes, windows.device
    none = rows.extent * pitch
    taps = offsets_of(windows.shape[-2:], (rows.dilation * pitch, columns.dilation), device)
    taps = taps.astype(int8 if none < 128 else int32)
    peak = windows.max(_WINDOW, keepdims=True)
    is_peak = windows == peak
    if rows.padding or columns.padding:  # which is -inf, as an element may be too
        row = rows.starts(device)[:, None] + offsets_of((rows.size,), (rows.dilation,), device)
        column = columns.starts(device)[:, None] + offsets_of(
            (columns.size,), (columns.dilation,), device
        )
        is_peak &= (row >= 0)[:, None, :, None] & (column >= 0)[:, None, :]
    rank = where(isnan(windows), ~taps, where(is_peak, taps, none)).min(_WINDOW)
    return where(rank < 0, math.nan, peak[..., 0, 0]), where(rank < 0, ~rank, rank)


@overload
def max_pool2d(
    x: ArrayLike,
    /,
    kernel_size: ShapeLike,
    stride: ShapeLike | None = None,
    padding: ShapeLike = 0,
    dilation: ShapeLike = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
) -> Tensor: ...
@overload
def max_pool2d(
    x: ArrayLike,
    /,
    kernel_size: ShapeLike,
    stride: ShapeLike | None = None,
    padding: ShapeLike = 0,
    dilation: ShapeLike = 1,
    ceil_mode: bool = False,
    *,
    return_indices: Literal[True],
) -> tuple[Tensor, Tensor]: ...
def max_pool2d(
    x: ArrayLike,
    /,
    kernel_size: ShapeLike,
    stride: ShapeLike | None = None,
    padding: ShapeLike = 0,
    dilation: ShapeLike = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """The maximum of each window over the last two of three or four axes. NaN is the largest.

    The gradient goes to the first of equal maxima, or to the last NaN. `return_indices` also gives
    that element's `row * width + column`.
    """
    x = _real("max_pool2d", x)
    axes = rows, columns = _axes_of(
        "max_pool2d", x, kernel_size, stride, padding, dilation, ceil_mode
    )
    windows = _windows(x.detach(), axes, -math.inf)
    if not return_indices and not is_tracked(x):
        return windows.max(_WINDOW)
    pitch = columns.overlap * columns.stride
    result, choice = _maxima(windows, axes, pitch)

    def share(row: Tensor, column: Tensor, gradient: Tensor, choice: Tensor) -> Tensor:
        return where(choice == row * pitch + column, gradient, 0)

    (result,) = with_gradient(
        "max_pool2d", [result], [x], lambda g: _spread(share, axes, widened(g), choice)
    )
    if not return_indices:
        return result
    place = choice.astype(int64)
    row = rows.starts(x.device)[:, None] + place // pitch
    return result, row * columns.length + columns.starts(x.device) + place % pitch


def _taps_counted(axis: _Axis, counts_padding: bool) -> HostArray:
    """For each window. What `ceil_mode` adds beyond the padding never counts."""
    starts = np.arange(axis.windows) * axis.stride - axis.padding
    margin = axis.padding if counts_padding else 0
    counts: HostArray = np.minimum(starts + axis.size, axis.length + margin) - starts.clip(-margin)
    return counts


def avg_pool2d(
    x: ArrayLike,
    /,
    kernel_size: ShapeLike,
    stride: ShapeLike | None = None,
    padding: ShapeLike = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window over the last two of three or four axes, padded with zeros."""
    x = _real("avg_pool2d", x)
    axes = rows, columns = _axes_of("avg_pool2d", x, kernel_size, stride, padding, 1, ceil_mode)
    divisor: Tensor | int = rows.size * columns.size
    wide = widened(x.detach())
    if divisor_override is not None:
        if not (divisor := operator.index(divisor_override)):
            raise ValueError("avg_pool2d: divisor_override must not be 0")
    elif ceil_mode or (not count_include_pad and (rows.padding or columns.padding)):
        counts = np.outer(*(_taps_counted(axis, count_include_pad) for axis in axes))
        divisor = _core.asarray(counts, wide.dtype, device=x.device)
    result = (_windows(wide, axes, 0).sum(_WINDOW) / divisor).astype(x.dtype, copy=False)

    def share(row: Tensor, column: Tensor, gradient: Tensor) -> Tensor:
        if rows.size % rows.stride or columns.size % columns.stride:
            return where((row < rows.size) & (column < columns.size), gradient, 0)
        return gradient

    return with_gradient(
        "avg_pool2d", [result], [x], lambda g: _spread(share, axes, widened(g) / divisor)
    )[0]
