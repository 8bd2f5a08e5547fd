"""Tensors made from nothing. All but `empty` are formulas, which fuse and take no memory."""

import contextlib
import math
import operator
from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex, overload

import numpy as np

from .. import _core
from .._base import dtypes as _dtypes
from .._base.operands import (
    WEAK_TYPES,
    common_dtype,
    device_among,
    device_like,
    integers,
    kind_of,
    memory_order,
)
from .._base.settings import require_constant
from .._base.typing import ArrayLike, DeviceLike, DType, DTypeLike, Scalar, Shape, ShapeLike
from .._core import Device, Tensor, asarray
from .join_split import stack
from .shapes import moveaxis

__all__ = [
    "arange",
    "copy",
    "empty",
    "empty_like",
    "full",
    "full_like",
    "linspace",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]

_Order = Literal["C", "F"]
_LikeOrder = Literal["K", "A", "C", "F"]


def empty(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: _Order = "C",
    *,
    device: DeviceLike = None,
    like: Tensor | None = None,
) -> Tensor:
    """A tensor whose elements are not set."""
    device = device_like("empty", like, device)
    return _core.empty(shape, dtype, device, order)


def zeros(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: _Order = "C",
    *,
    device: DeviceLike = None,
    like: Tensor | None = None,
) -> Tensor:
    """A tensor of zeros."""
    device = device_like("zeros", like, device)
    return _core.full(shape, False, float if dtype is None else dtype, device, order)


def ones(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    order: _Order = "C",
    *,
    device: DeviceLike = None,
    like: Tensor | None = None,
) -> Tensor:
    """A tensor of ones."""
    device = device_like("ones", like, device)
    return _core.full(shape, True, float if dtype is None else dtype, device, order)


def full(
    shape: ShapeLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: _Order = "C",
    *,
    device: DeviceLike = None,
    like: Tensor | None = None,
) -> Tensor:
    """A tensor filled with a scalar, or with an array that broadcasts to `shape`."""
    device = device_like("full", like, device)
    if isinstance(fill_value, Scalar):
        return _core.full(shape, fill_value, dtype, device, order)
    return _core.broadcast_to(asarray(fill_value, dtype, device=device), shape).copy(order)


def _like(
    x: ArrayLike,
    value: ArrayLike | None,
    dtype: DTypeLike | None,
    order: _LikeOrder,
    shape: ShapeLike | None,
    device: DeviceLike,
) -> Tensor:
    """A tensor that follows `x` in whatever is not given; `value` None leaves it empty."""
    order = memory_order("*_like", order, "KACF")
    model = x if isinstance(x, Tensor | np.ndarray) else asarray(x, device=device)
    if device is None and isinstance(model, Tensor):
        device = model.device
    dtype = model.dtype if dtype is None else dtype
    lengths = model.shape if shape is None else integers(shape)
    axes = list(range(len(lengths)))
    if order == "F" or (order == "A" and model.flags.fnc):
        axes.reverse()
    elif (
        order == "K"
        and len(lengths) == model.ndim
        and not _is_row_major(model.shape, model.strides)
    ):
        axes.sort(key=lambda axis: -abs(model.strides[axis]))
    stored = [lengths[axis] for axis in axes]
    back = sorted(range(len(axes)), key=axes.__getitem__)
    if isinstance(value, Scalar):
        return _core.permute_dims(_core.full(stored, value, dtype, device), back)
    result = _core.permute_dims(_core.empty(stored, dtype, device), back)
    if value is not None:
        result[...] = value.to_device(result.device) if isinstance(value, Tensor) else value
    return result


def _is_row_major(shape: Shape, strides: Shape) -> bool:
    steps = [abs(stride) for length, stride in zip(shape, strides, strict=True) if length != 1]
    return steps == sorted(steps, reverse=True)


def empty_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: _LikeOrder = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`empty`, with the shape, dtype, memory order and device of `x`."""
    return _like(x, None, dtype, order, shape, device)


def zeros_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: _LikeOrder = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`zeros`, with the shape, dtype, memory order and device of `x`."""
    return _like(x, False, dtype, order, shape, device)


def ones_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: _LikeOrder = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`ones`, with the shape, dtype, memory order and device of `x`."""
    return _like(x, True, dtype, order, shape, device)


def full_like(
    x: ArrayLike,
    /,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: _LikeOrder = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`full`, with the shape, dtype, memory order and device of `x`."""
    if fill_value is None:
        raise TypeError("full_like: fill_value must be a number or an array, not None")
    return _like(x, fill_value, dtype, order, shape, device)


def copy(x: ArrayLike, /, order: _LikeOrder = "K", subok: bool = False) -> Tensor:
    """A copy, which takes no memory until either tensor is written."""
    return asarray(x).copy(order)


def _resolved(dtype: DTypeLike, device: Device) -> DType:
    """`dtype` as the tensor that is asked for it would have it."""
    return _core.full((), False, dtype, device).dtype


def _span_and_second(*bounds: Any) -> tuple[float, float]:
    """The steps that a range spans, and its second element, as NumPy's scalars compute them."""
    start, stop, step = (x if type(x) in WEAK_TYPES else x.reshape(())[()] for x in bounds)
    with np.errstate(all="raise", under="ignore"):
        return float((stop - start) / step), float(start + step)


def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    like: Tensor | None = None,
) -> Tensor:
    """The numbers from `start` up to but not including `stop`, `step` apart."""
    device = device_like("arange", like, device)
    if stop is None:
        start, stop = None, start
    if stop is None:
        raise TypeError("arange needs a stop")
    if start is dtype is None and type(stop) is type(step) is int and step == 1 and stop < 2**63:
        return _core.iota(max(stop, 0), device)
    require_constant("arange", start, stop, step)
    given = (0 if start is None else start, stop, 1 if step is None else step)
    scalars: list[Any] = [x if type(x) in WEAK_TYPES else np.asarray(x) for x in given]
    start, stop, step = numbers = [x if type(x) in WEAK_TYPES else x.item() for x in scalars]
    exact = all(isinstance(number, int) for number in numbers)
    if not all(isinstance(number, int | float) for number in numbers):
        raise TypeError(f"arange needs real numbers, not {start!r}, {stop!r} and {step!r}")
    if not step:
        raise ZeroDivisionError("arange: step is 0")
    span = -((start - stop) // step) if exact else (stop - start) / step
    following = start + step
    if not exact and any(type(x) not in WEAK_TYPES for x in scalars):
        # NumPy counts in the precision of the bounds. Where that overflows, the exact count stands.
        with contextlib.suppress(ArithmeticError, TypeError):
            span, following = _span_and_second(*scalars)
    if not abs(span) < 2**63:
        raise ValueError(f"arange: cannot count from {start} to {stop} in steps of {step}")
    # A step that dwarfs the distance still leaves the start.
    length = max(math.ceil(span), int(stop > start if step > 0 else stop < start))

    index = _core.iota(length, device)
    dtype = _resolved((int if exact else float) if dtype is None else dtype, index.device)
    if dtype == _dtypes.bool and length > 2:
        raise TypeError(f"arange: there are not {length} different bools")
    # As NumPy does, round the first two elements to the dtype, and continue their difference.
    first, second = np.array([start if length else 0, following if length > 1 else 0], dtype)
    if kind_of(dtype) in "fc":
        wide = np.promote_types(dtype, _dtypes.float32)
        first, second = wide.type(first), wide.type(second)
        values = index.astype(wide) * (second - first) + first
        return _core.where(index == 1, second, values).astype(dtype, copy=False)
    first, delta = _wrapped(int(first)), _wrapped(int(second) - int(first))
    values = index if delta == 1 else index * delta
    return (values + first if first else values).astype(dtype, copy=False)


def _wrapped(integer: int) -> int:
    """The int64 with the same low bits."""
    return (integer + 2**63) % 2**64 - 2**63


@overload
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    retstep: Literal[False] = False,
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
    *,
    device: DeviceLike = None,
) -> Tensor: ...
@overload
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    *,
    retstep: Literal[True],
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
    device: DeviceLike = None,
) -> tuple[Tensor, Tensor]: ...
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
    *,
    device: DeviceLike = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """`num` evenly spaced numbers from `start` to `stop`, along the new axis `axis`.

    `stop` is the last of them if `endpoint`. With `retstep`, the spacing is returned as well.
    """
    if (count := operator.index(num)) < 0:
        raise ValueError(f"linspace: num must not be negative, but it is {count}")
    if device is None:
        device = device_among(start, stop)
    # Python's integers may be too big for any dtype but a float.
    ends = [float(x) if isinstance(x, int) else x for x in (start, stop)]
    first, last = (asarray(x, device=device) for x in ends)
    strong = [t for t, x in zip((first, last), ends, strict=True) if type(x) not in WEAK_TYPES]
    wide = common_dtype(strong or [first], [1j if any(type(x) is complex for x in ends) else 1.0])
    first, last = first.astype(wide), last.astype(wide)

    intervals = count - 1 if endpoint else count
    step = (last - first) / max(intervals, 1)
    index = _core.iota(count, first.device).reshape((count,) + (1,) * step.ndim)
    values = _core.where(index == 0, first, index.astype(wide) * step + first)
    if endpoint and count > 1:
        values = _core.where(index == intervals, last, values)
    if dtype is not None:
        dtype = _resolved(dtype, values.device)
        values = (_core.floor(values) if dtype.kind in "iu" else values).astype(dtype, copy=False)
    values = moveaxis(values, 0, axis)
    return (values, step if intervals > 0 else step * math.nan) if retstep else values


def _join_nested(first: Tensor, nest: Sequence[Any], dtype: DType | None) -> Tensor:
    """`asarray` of nested sequences that hold tensors, of which this is the first."""

    def join(item: Any) -> Tensor:
        if _core.holds_tensors(item):
            return stack([join(x) for x in item])
        return asarray(item, dtype, device=None if isinstance(item, Tensor) else first.device)

    return stack([join(x) for x in nest])
