"""Changes of shape and of the order of axes. Each gives a view wherever NumPy's does."""

import math
import operator
from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

import numpy as np

from .. import _core
from .._base.operands import (
    axis_index,
    axis_tuple,
    integers,
    is_several,
    memory_order,
    operands,
    require_ndim,
)
from .._base.typing import ArrayLike, Axes, DeviceLike, DTypeLike, Shape, ShapeLike
from .._core import Tensor

__all__ = [
    "array",
    "as_strided",
    "asanyarray",
    "ascontiguousarray",
    "asfortranarray",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_shapes",
    "diagonal",
    "expand_dims",
    "flatten",
    "flip",
    "fliplr",
    "flipud",
    "matrix_transpose",
    "moveaxis",
    "ndim",
    "permute_inv",
    "ravel",
    "rollaxis",
    "rot90",
    "shape",
    "size",
    "sliding_window_view",
    "squeeze",
    "swapaxes",
    "transpose",
]

_Order = Literal["K", "A", "C", "F"]


def shape(x: ArrayLike, /) -> Shape:
    """The length of each axis."""
    return x.shape if isinstance(x, Tensor | np.ndarray) else _core.host_array(x).shape


def ndim(x: ArrayLike, /) -> int:
    """The number of axes."""
    return len(shape(x))


def size(x: ArrayLike, /, axis: Axes = None) -> int:
    """The number of elements, in all or along `axis`."""
    lengths = shape(x)
    return math.prod(lengths[index] for index in axis_tuple(axis, len(lengths)))


def with_ndim(x: Tensor, least: int) -> Tensor:
    """`x`, with unit axes in front until it has `least` axes."""
    return x if x.ndim >= least else x.reshape((1,) * (least - x.ndim) + x.shape)


def array(
    obj: object,
    /,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: _Order = "K",
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int | None = None,
    device: DeviceLike = None,
    like: Tensor | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """As `asarray`, but a copy by default, and with at least `ndmin` axes.

    Sequences may be nested no deeper than `ndmax`.
    """
    x = _core.asarray(obj, dtype, order, device=device, copy=copy, like=like)
    if ndmax is not None and isinstance(obj, Sequence) and x.ndim > ndmax:
        raise ValueError(f"array: the shape {x.shape} has more axes than ndmax, {ndmax}")
    return _core.asarray(with_ndim(x, ndmin), requires_grad=requires_grad)


def ascontiguousarray(
    x: object, /, dtype: DTypeLike | None = None, *, like: Tensor | None = None
) -> Tensor:
    """`x` with its elements consecutive in row-major order, copied only if they are not."""
    return with_ndim(_core.asarray(x, dtype, "C", like=like), 1)


def asfortranarray(
    x: object, /, dtype: DTypeLike | None = None, *, like: Tensor | None = None
) -> Tensor:
    """`x` with its elements consecutive in column-major order, copied only if they are not."""
    return with_ndim(_core.asarray(x, dtype, "F", like=like), 1)


asanyarray = _core.asarray


def _in_row_major(name: str, value: ArrayLike, order: str | None) -> Tensor:
    """A view whose row-major order is `order`. "K" follows the strides, whatever their signs."""
    x, letter = _core.asarray(value), memory_order(name, order, "CFAK")
    if letter == "K":
        return _core.permute_dims(x, _axes_by_stride(x))
    return x.T if letter == "F" or (letter == "A" and x.flags.fnc) else x


def _axes_by_stride(x: Tensor) -> list[int]:
    """The slowest first. As in NumPy, an axis that does not move is passed but decides nothing."""
    steps = [abs(step) if n > 1 else 0 for n, step in zip(x.shape, x.strides, strict=True)]
    axes: list[int] = []
    for axis in reversed(range(x.ndim)):
        place = 0
        for index, other in enumerate(axes):
            if steps[axis] and steps[other]:
                if steps[other] <= steps[axis]:
                    break
                place = index + 1
        axes.insert(place, axis)
    return axes


def ravel(x: ArrayLike, /, order: _Order = "C") -> Tensor:
    """The elements along one axis: a view if they are consecutive in `order`, else a copy."""
    return _core.asarray(_in_row_major("ravel", x, order), None, "C").reshape(-1)


def _flattened_copy(x: Tensor, /, order: _Order = "C") -> Tensor:
    """A copy of the elements along one axis."""
    return _in_row_major("flatten", x, order).copy().reshape(-1)


def flatten(x: ArrayLike, /, start_axis: SupportsIndex = 0, end_axis: SupportsIndex = -1) -> Tensor:
    """Merge the axes from `start_axis` to `end_axis`, inclusive, as `reshape` would."""
    x = with_ndim(_core.asarray(x), 1)
    start, stop = axis_index(start_axis, x.ndim), axis_index(end_axis, x.ndim) + 1
    if start >= stop:
        raise ValueError(f"flatten: axis {start_axis} comes after axis {end_axis} in {x.shape}")
    return x.reshape((*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:]))


def expand_dims(x: ArrayLike, /, axis: ShapeLike) -> Tensor:
    """A view with unit axes at the positions `axis` of the result."""
    x = _core.asarray(x)
    lengths = list(x.shape)
    if isinstance(axis, int):
        lengths.insert(axis_index(axis, len(lengths) + 1), 1)
    else:
        for index in sorted(axis_tuple(axis, len(lengths) + len(integers(axis)))):
            lengths.insert(index, 1)
    return x.reshape(lengths)


def squeeze(x: ArrayLike, /, axis: Axes = None) -> Tensor:
    """A view without the unit axes `axis`, or without any."""
    x = _core.asarray(x)
    if axis is None:
        return x.reshape([length for length in x.shape if length != 1])
    if not x.ndim and not is_several(axis):
        axis_index(axis, 1)  # type: ignore[arg-type]  # as in a reduction, 0 and -1 will do
        return x.reshape(())
    axes = axis_tuple(axis, x.ndim)
    if any(x.shape[index] != 1 for index in axes):
        raise ValueError(f"squeeze: axis {axis} of shape {x.shape} does not have length 1")
    return x.reshape([length for index, length in enumerate(x.shape) if index not in axes])


def _one_or_all(tensors: list[Tensor]) -> Any:
    return tensors[0] if len(tensors) == 1 else tuple(tensors)


def atleast_1d(*arrays: ArrayLike) -> Any:
    """Each input with at least one axis: a tensor, or a tuple of several."""
    return _one_or_all([with_ndim(x, 1) for x in operands(arrays)])


def atleast_2d(*arrays: ArrayLike) -> Any:
    """Each input with at least two axes, a vector becoming a row."""
    return _one_or_all([with_ndim(x, 2) for x in operands(arrays)])


def atleast_3d(*arrays: ArrayLike) -> Any:
    """Each input with at least three axes, a matrix gaining a last one."""
    return _one_or_all([x if x.ndim > 2 else with_ndim(x, 2)[..., None] for x in operands(arrays)])


def broadcast_shapes(*shapes: ShapeLike) -> Shape:
    """The shape to which all of `shapes` broadcast."""
    return np.broadcast_shapes(*shapes)


def broadcast_arrays(*arrays: ArrayLike, subok: bool = False) -> tuple[Tensor, ...]:
    """Views of the inputs with one shape; those that had another are read-only."""
    tensors = operands(arrays)
    common = np.broadcast_shapes(*(x.shape for x in tensors))
    return tuple(x if x.shape == common else _core.broadcast_to(x, common) for x in tensors)


def transpose(x: ArrayLike, /, axes: Sequence[SupportsIndex] | None = None) -> Tensor:
    """A view with the axes in the order `axes`, or reversed."""
    return _core.permute_dims(x, axes)


def _transpose(x: Tensor, /, *axes: Any) -> Tensor:
    """A view with the axes in this order, given singly or as one sequence, or else reversed."""
    if len(axes) == 1 and not isinstance(axes[0], int):
        return _core.permute_dims(x, axes[0])
    return _core.permute_dims(x, axes or None)


def permute_inv(x: ArrayLike, /, axes: Sequence[SupportsIndex]) -> Tensor:
    """Undo `permute_dims` with the same `axes`."""
    x = _core.asarray(x)
    order = axis_tuple(axes, x.ndim)
    if len(order) != x.ndim:
        raise ValueError(f"permute_inv: {order} does not list the axes of shape {x.shape}")
    return _core.permute_dims(x, [order.index(axis) for axis in range(x.ndim)])


def matrix_transpose(x: ArrayLike, /) -> Tensor:
    """A view with the last two axes exchanged."""
    return _core.asarray(x).mT


def swapaxes(x: ArrayLike, /, axis1: SupportsIndex, axis2: SupportsIndex) -> Tensor:
    """A view with two axes exchanged."""
    x = _core.asarray(x)
    order = list(range(x.ndim))
    first, second = axis_index(axis1, len(order)), axis_index(axis2, len(order))
    order[first], order[second] = second, first
    return _core.permute_dims(x, order)


def moveaxis(x: ArrayLike, /, source: ShapeLike, destination: ShapeLike) -> Tensor:
    """A view with the axes `source` at the positions `destination`, and the others in order."""
    x = _core.asarray(x)
    sources, destinations = axis_tuple(source, x.ndim), axis_tuple(destination, x.ndim)
    if len(sources) != len(destinations):
        raise ValueError(f"moveaxis: cannot move the axes {source} to the positions {destination}")
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for position, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(position, axis)
    return _core.permute_dims(x, order)


def rollaxis(a: ArrayLike, axis: SupportsIndex, start: SupportsIndex = 0) -> Tensor:
    """A view with `axis` moved to just before the axis that is now at `start`."""
    x, place = _core.asarray(a), operator.index(start)
    axis, place = axis_index(axis, x.ndim), place if place == x.ndim else axis_index(place, x.ndim)
    return moveaxis(x, axis, place - (axis < place))


def flip(x: ArrayLike, /, axis: Axes = None) -> Tensor:
    """A view that runs backwards along `axis`, or along every axis."""
    x = _core.asarray(x)
    axes = axis_tuple(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if index in axes else 1) for index in range(x.ndim))]


def fliplr(x: ArrayLike, /) -> Tensor:
    """A view with the columns reversed."""
    return flip(x, 1)


def flipud(x: ArrayLike, /) -> Tensor:
    """A view with the rows reversed."""
    return flip(x, 0)


def rot90(x: ArrayLike, /, k: int = 1, axes: Sequence[SupportsIndex] = (0, 1)) -> Tensor:
    """A view turned `k` quarter turns from the first of `axes` towards the second."""
    x = _core.asarray(x)
    first, second = axis_tuple(axes, x.ndim)
    flipped = flip(x, [(), second, (first, second), first][k % 4])  # type: ignore[arg-type]
    return swapaxes(flipped, first, second) if k % 2 else flipped


def _read_only(x: Tensor) -> Tensor:
    return _core.broadcast_to(x, x.shape)


def diagonal_view(x: Tensor, offset: int = 0, axes: tuple[SupportsIndex, ...] = (0, 1)) -> Tensor:
    """A diagonal of two axes, as the last axis of a view that can be written."""
    require_ndim("diagonal", x, 2)
    x = moveaxis(x, axes, (-2, -1))
    x = x[..., offset:] if offset >= 0 else x[..., -offset:, :]
    *lengths, rows, columns = x.shape
    *strides, down, across = _core.strides_of(x)
    return _core.restride(x, (*lengths, min(rows, columns)), (*strides, down + across))


def diagonal(
    x: ArrayLike, /, offset: SupportsIndex = 0, axis1: SupportsIndex = 0, axis2: SupportsIndex = 1
) -> Tensor:
    """A read-only view of the diagonal `offset` places above the main one, as the last axis."""
    return _read_only(diagonal_view(_core.asarray(x), operator.index(offset), (axis1, axis2)))


def sliding_window_view(
    x: ArrayLike,
    /,
    window_shape: ShapeLike,
    axis: Axes = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Tensor:
    """A view of every window of `window_shape` along `axis`, as new last axes.

    Even if `writeable`, it is read-only where the windows overlap.
    """
    x, window = _core.asarray(x), integers(window_shape)
    axes = range(x.ndim) if axis is None else [axis_index(a, x.ndim) for a in integers(axis)]
    if len(window) != len(axes):
        raise ValueError(f"sliding_window_view: window {window} does not fit {len(axes)} axes")
    lengths, strides = list(x.shape), list(_core.strides_of(x))
    for index, width in zip(axes, window, strict=True):
        if not 0 <= width <= lengths[index]:
            raise ValueError(f"sliding_window_view: window {window} does not fit in {x.shape}")
        lengths[index] -= width - 1
        strides.append(strides[index])
    view = _core.restride(x, (*lengths, *window), strides)
    return view if writeable else _read_only(view)


def as_strided(
    x: ArrayLike,
    shape: ShapeLike | None = None,
    strides: Sequence[SupportsIndex] | None = None,
    subok: bool = False,
    writeable: bool = True,
) -> Tensor:
    """A view with any `shape`, and `strides` in bytes, that stays within the storage of `x`.

    It is read-only if its elements may repeat. Tensor has no subclass for `subok` to keep.
    """
    x = _core.asarray(x)
    lengths, steps = x.shape if shape is None else integers(shape), _core.strides_of(x)
    if strides is not None:
        if any(stride % x.itemsize for stride in integers(strides)):
            raise ValueError(f"as_strided: strides {strides} are not whole elements of {x.dtype}")
        steps = tuple(stride // x.itemsize for stride in integers(strides))
    elif _core.asarray(x, None, "C") is x:
        steps = tuple(math.prod(lengths[axis + 1 :]) for axis in range(len(lengths)))
    if len(steps) != len(lengths):
        raise ValueError(f"as_strided: {len(steps)} strides do not fit the shape {lengths}")
    view = _core.restride(x, lengths, steps)
    return view if writeable else _read_only(view)
