"""Pooling over the last two axes, by the primitive `pool` and its transpose `spread`."""

from __future__ import annotations

import operator
from typing import Literal, NamedTuple, overload

import numpy as np

from .. import _core
from .._base.dtypes import int64
from .._base.operands import require_ndim, widened
from .._base.typing import ArrayLike, HostArray
from .._core import Tensor, where
from .._functions.selection import take_along_axis
from .._functions.shapes import flatten
from .._tools.custom_gradient import is_tracked, with_gradient
from ._functions import _real
from ._options import Sizes, per_axis

_SUM, _MAX, _ARGMAX = range(3)  # as in kernels/pool/plan.cl


class _Axis(NamedTuple):
    """How some `windows`, of `size` taps, lie along an axis of `length` elements."""

    length: int
    windows: int
    size: int
    stride: int
    padding: int
    dilation: int


_Axes = tuple[_Axis, _Axis]


def _axes_of(
    name: str,
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> _Axes:
    require_ndim(name, x, 3, 4)
    sizes = per_axis(name, "kernel_size", kernel_size, 2, 1)
    if stride is None or (isinstance(stride, tuple | list) and not stride):
        stride = sizes
    strides = per_axis(name, "stride", stride, 2, 1)
    paddings = per_axis(name, "padding", padding, 2, 0)
    dilations = per_axis(name, "dilation", dilation, 2, 1)
    axes = []
    for length, *window in zip(x.shape[-2:], sizes, strides, paddings, dilations, strict=True):
        axis = _Axis(length, 0, *window)
        if axis.padding > axis.size // 2:
            raise ValueError(f"{name}: padding {paddings} is over half the kernel_size {sizes}")
        room = length + 2 * axis.padding - (axis.size - 1) * axis.dilation - 1
        count = (-(-room // axis.stride) if ceil_mode else room // axis.stride) + 1
        # A window may not start in the padding at the end.
        count -= (count - 1) * axis.stride >= length + axis.padding
        if count < 1 or not length:
            raise ValueError(
                f"{name}: no window of kernel_size {sizes}, with dilation {dilations} and "
                f"padding {paddings}, fits an input of shape {x.shape}"
            )
        axes.append(axis._replace(windows=count))
    # Kernels count within a plane in 32 bits, and up to 16 windows past its ends.
    reach = max(each.length + each.size * each.dilation + 16 * each.stride for each in axes)
    if max(reach, (x.shape[-2] + 16) * (x.shape[-1] + 16)) >= 2**31:
        raise ValueError(f"{name}: a plane of {x.shape[-2:]} and its windows must be under 2^31")
    return axes[0], axes[1]


def _call(primitive: str, inputs: tuple[Tensor, ...], kind: int, axes: _Axes) -> tuple[Tensor, ...]:
    shape = (axis.windows if primitive == "pool" else axis.length for axis in axes)
    first, *others = inputs
    return _core.call(
        primitive, (widened(first.detach()), *others), kind, *shape, *axes[0][2:], *axes[1][2:]
    )


def _sums(x: Tensor, axes: _Axes) -> Tensor:
    sums = _call("pool", (x,), _SUM, axes)
    return with_gradient("avg_pool2d", sums, [x], lambda g: _spread_sums(g, axes))[0]


def _spread_sums(shares: Tensor, axes: _Axes) -> Tensor:
    spread = _call("spread", (shares,), _SUM, axes)
    return with_gradient("avg_pool2d", spread, [shares], lambda g: _sums(g, axes))[0]


def _spread_maxima(shares: Tensor, indices: Tensor, axes: _Axes) -> Tensor:
    def backward(gradient: Tensor) -> Tensor:
        planes, places = flatten(gradient, -2), flatten(indices, -2)
        return where(places < 0, 0, take_along_axis(planes, places)).reshape(indices.shape)

    spread = _call("spread", (shares, indices), _ARGMAX, axes)
    return with_gradient("max_pool2d", spread, [shares], backward)[0]


@overload
def max_pool2d(
    x: ArrayLike,
    /,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
) -> Tensor: ...
@overload
def max_pool2d(
    x: ArrayLike,
    /,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    *,
    return_indices: Literal[True],
) -> tuple[Tensor, Tensor]: ...
def max_pool2d(
    x: ArrayLike,
    /,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """The maximum of each window over the last two of three or four axes. NaN is the largest.

    The gradient goes to the first of equal maxima, or to the last NaN. `return_indices` also gives
    that element's `row * width + column`.
    """
    x = _real("max_pool2d", x)
    axes = _axes_of("max_pool2d", x, kernel_size, stride, padding, dilation, ceil_mode)
    if not return_indices and not is_tracked(x):
        return _call("pool", (x,), _MAX, axes)[0].astype(x.dtype, copy=False)
    maxima, indices = _call("pool", (x,), _ARGMAX, axes)
    (maxima,) = with_gradient(
        "max_pool2d", [maxima], [x], lambda g: _spread_maxima(g, indices, axes)
    )
    result = maxima.astype(x.dtype, copy=False)
    return (result, indices.astype(int64)) if return_indices else result


def _taps_counted(axis: _Axis, counts_padding: bool) -> HostArray:
    """For each window. What `ceil_mode` adds beyond the padding never counts."""
    starts = np.arange(axis.windows) * axis.stride - axis.padding
    margin = axis.padding if counts_padding else 0
    counts: HostArray = np.minimum(starts + axis.size, axis.length + margin) - starts.clip(-margin)
    return counts


def avg_pool2d(
    x: ArrayLike,
    /,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window over the last two of three or four axes, padded with zeros."""
    x = _real("avg_pool2d", x)
    axes = rows, columns = _axes_of("avg_pool2d", x, kernel_size, stride, padding, 1, ceil_mode)
    if all(axis.size == axis.length and not axis.padding and axis.windows == 1 for axis in axes):
        sums = widened(x).sum((-2, -1), keepdims=True)  # which shares a large window out, and fuses
    else:
        sums = _sums(x, axes)
    divisor: Tensor | int = rows.size * columns.size
    if divisor_override is not None:
        if not (divisor := operator.index(divisor_override)):
            raise ValueError("avg_pool2d: divisor_override must not be 0")
    elif ceil_mode or (not count_include_pad and (rows.padding or columns.padding)):
        counts = np.outer(*(_taps_counted(axis, count_include_pad) for axis in axes))
        divisor = _core.asarray(counts, sums.dtype, device=x.device)
    return (sums / divisor).astype(x.dtype, copy=False)
