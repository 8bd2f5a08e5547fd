"""Functions that choose elements by index or by condition, and that make index arrays."""

import math
from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex, overload

from .. import _core
from .._array.indexing import assigned_value, index_array, require_broadcast
from .._array.offsets import along, checked_positions, offsets_along, pick, scatter_last
from .._base import dtypes as _dtypes
from .._base.operands import (
    as_result,
    axis_index,
    beside,
    device_among,
    integers,
    memory_order,
    operand,
    operands,
    promoted,
    replaced,
    require_choice,
    require_ndim,
    require_target,
    with_axis,
    written,
)
from .._base.typing import ArrayLike, Axes, DeviceLike, DTypeLike, Shape, ShapeLike
from .._core import Tensor
from .join_split import stack

__all__ = [
    "argwhere",
    "compress",
    "count_nonzero",
    "flatnonzero",
    "indices",
    "ix_",
    "nonzero",
    "put_along_axis",
    "ravel_multi_index",
    "select",
    "take",
    "take_along_axis",
    "unravel_index",
    "where",
]


Mode = Literal["raise", "wrap", "clip"]
MODES = ("raise", "wrap", "clip")


def confined(indices: Tensor, length: int, mode: str) -> Tensor:
    """`indices` as int64 from 0 up to `length`, by the mode "wrap" or "clip"."""
    given = indices.astype(_dtypes.int64, copy=False)
    return given % length if mode == "wrap" else given.clip(0, length - 1)


def take(
    x: ArrayLike,
    /,
    indices: ArrayLike,
    axis: SupportsIndex | None = None,
    out: Tensor | None = None,
    mode: Mode = "raise",
) -> Tensor:
    """The elements at `indices` along `axis`, or of the flattened tensor.

    Checking indices that are on the device waits for it; the modes "wrap" and "clip" do not.
    """
    x, axis = with_axis(beside(x, indices), axis)
    array, length = index_array(indices), x.shape[axis]
    require_choice("take", "mode", mode, MODES)
    if mode == "raise" or not length:
        positions = checked_positions(x, array, axis)
    else:
        positions = confined(operand(array, x.device), length, mode)
    return written("take", as_result(pick(x, positions, axis)), out)


def _offsets_along_axis(name: str, x: Tensor, indices: ArrayLike, axis: int) -> Tensor:
    array = index_array(indices)
    if array.dtype.kind == "b":
        raise IndexError(f"{name}: indices must be integers, not bools")
    if array.ndim != x.ndim:
        raise ValueError(f"{name}: indices of shape {array.shape} need the axes of shape {x.shape}")
    others = replaced(x.shape, axis, 1)
    if replaced(array.shape, axis, 1) != others:
        require_broadcast([array.shape, others])
    return offsets_along(x, {axis: checked_positions(x, array, axis)})


def take_along_axis(x: ArrayLike, /, indices: ArrayLike, axis: SupportsIndex | None = -1) -> Tensor:
    """From each slice along `axis`, the elements at the matching slice of `indices`."""
    x, axis = with_axis(beside(x, indices), axis)
    return _core.gather(x, _offsets_along_axis("take_along_axis", x, indices, axis))


def put_along_axis(
    x: Tensor, /, indices: ArrayLike, values: ArrayLike, axis: SupportsIndex | None
) -> None:
    """Write `values` where `take_along_axis` would read."""
    require_target("put_along_axis", x)
    if axis is None:
        flat = x.flatten()
        put_along_axis(flat, indices, values, 0)
        x[...] = flat.reshape(x.shape)
        return
    axis = axis_index(axis, x.ndim)
    offsets = _offsets_along_axis("put_along_axis", x, indices, axis)
    if offsets.shape == replaced(x.shape, axis, 1):  # one place in each slice
        _core.scatter(x, offsets, assigned_value(values, x), "unique")
    else:
        scatter_last(x, offsets, assigned_value(values, x))


def _truth(x: ArrayLike) -> Tensor:
    return _core.astype(x, _dtypes.bool, copy=False)


def count_nonzero(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are not zero."""
    return _truth(x).sum(axis, keepdims=keepdims)


def flatnonzero(x: ArrayLike, /) -> Tensor:
    """The indices in the flattened tensor of the elements that are not zero."""
    return _core.true_positions(_truth(x))


def compress(
    condition: ArrayLike,
    x: ArrayLike,
    /,
    axis: SupportsIndex | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The slices along `axis`, or the elements, at which the vector `condition` holds."""
    condition, x = operands((condition, x))
    require_ndim("compress", condition, 1, 1)
    return written("compress", take(x, flatnonzero(condition), axis), out)


def _unravel(flat: Tensor, shape: Shape) -> tuple[Tensor, ...]:
    coordinates = []
    for length in reversed(shape[1:]):
        coordinates.append(flat % length)
        flat = flat // length
    return (flat, *reversed(coordinates))[: len(shape)]


def unravel_index(
    indices: ArrayLike, /, shape: ShapeLike, order: Literal["C", "F"] = "C"
) -> tuple[Tensor, ...]:
    """The coordinates in `shape` of flat `indices`, which count in `order`."""
    flat, shape = _core.asarray(indices), integers(shape)
    if flat.dtype.kind not in "iu":
        raise TypeError(f"unravel_index: indices must be integers, not {flat.dtype}")
    if not _core.are_within((flat, 0, min(math.prod(shape), 2**63) - 1)):
        span = f"{int(flat.min())} to {int(flat.max())}"
        raise ValueError(f"unravel_index: indices from {span} do not fit the shape {shape}")
    step = 1 if memory_order("unravel_index", order, "CF") == "C" else -1
    return _unravel(flat.astype(_dtypes.int64), shape[::step])[::step]


def ravel_multi_index(
    multi_index: Sequence[ArrayLike],
    /,
    dims: ShapeLike,
    mode: Mode | Sequence[Mode] = "raise",
    order: Literal["C", "F"] = "C",
) -> Tensor:
    """The flat indices in the shape `dims` of coordinates, one array for each axis."""
    coordinates, shape = operands(multi_index), integers(dims)
    if any(each.dtype.kind not in "iu" for each in coordinates):
        raise TypeError("ravel_multi_index: coordinates must be integers")
    if not 0 < len(shape) == len(coordinates) or math.prod(shape) >= 2**63:
        raise ValueError(f"ravel_multi_index: cannot index {shape} with {len(coordinates)} arrays")
    modes = [mode] * len(shape) if isinstance(mode, str) else mode
    if len(modes) != len(shape):
        raise ValueError(f"ravel_multi_index: {len(modes)} modes do not fit the shape {shape}")
    checks = []
    for axis, (length, own) in enumerate(zip(shape, modes, strict=True)):
        require_choice("ravel_multi_index", "mode", own, MODES)
        if own == "raise" or not length:
            checks.append((coordinates[axis], 0, length - 1))
        else:
            coordinates[axis] = confined(coordinates[axis], length, own)
    if checks and not _core.are_within(*checks):
        raise ValueError(f"ravel_multi_index: a coordinate lies outside the shape {shape}")
    if memory_order("ravel_multi_index", order, "CF") == "F":
        coordinates, shape = coordinates[::-1], shape[::-1]
    flat = coordinates[0].astype(_dtypes.int64)
    for each, length in zip(coordinates[1:], shape[1:], strict=True):
        flat = flat * length + each.astype(_dtypes.int64)
    return flat


def nonzero(x: ArrayLike, /) -> tuple[Tensor, ...]:
    """The indices of the elements that are not zero, as one tensor for each axis."""
    x = _core.asarray(x)
    require_ndim("nonzero", x, 1)
    return _unravel(flatnonzero(x), x.shape)


def argwhere(x: ArrayLike, /) -> Tensor:
    """The indices of the elements that are not zero, one row for each."""
    x = _core.asarray(x)
    return stack(nonzero(x), 1) if x.ndim else flatnonzero(x)[:, None][:, :0]


@overload
def where(condition: ArrayLike, /) -> tuple[Tensor, ...]: ...
@overload
def where(
    condition: ArrayLike, x: ArrayLike, y: ArrayLike, /, *, out: Tensor | None = None
) -> Tensor: ...
def where(
    condition: ArrayLike,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    /,
    *,
    out: Tensor | None = None,
) -> Tensor | tuple[Tensor, ...]:
    """`x` where `condition` holds and `y` elsewhere; given neither, `nonzero(condition)`."""
    if x is not None and y is not None:
        return _core.where(condition, x, y, out=out)
    if x is not None or y is not None or out is not None:
        raise ValueError("where: give both x and y, or the condition alone")
    return nonzero(condition)


def select(
    condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0
) -> Tensor:
    """For each element, the choice of the first condition that holds, or else `default`."""
    if not len(condlist) or len(condlist) != len(choicelist):
        raise ValueError(f"select: {len(condlist)} conditions do not fit {len(choicelist)} choices")
    with _core.Device(device_among(*condlist, *choicelist, default)):
        conditions = operands(condlist)
        *choices, result = promoted(*choicelist, default)
    for condition, choice in zip(reversed(conditions), reversed(choices), strict=True):
        result = _core.where(condition, choice, result)
    return result


def ix_(*vectors: ArrayLike) -> tuple[Tensor, ...]:
    """Index arrays that select every combination of `vectors`, which are indices or masks."""
    arrays = []
    for axis, vector in enumerate(operands(map(index_array, vectors))):
        require_ndim("ix_", vector, 1, 1)
        chosen = flatnonzero(vector) if vector.dtype.kind == "b" else vector
        arrays.append(chosen.reshape(replaced((1,) * len(vectors), axis, chosen.size)))
    return tuple(arrays)


@overload
def indices(
    dimensions: ShapeLike,
    dtype: DTypeLike = int,
    sparse: Literal[False] = False,
    *,
    device: DeviceLike = None,
) -> Tensor: ...
@overload
def indices(
    dimensions: ShapeLike,
    dtype: DTypeLike = int,
    *,
    sparse: Literal[True],
    device: DeviceLike = None,
) -> tuple[Tensor, ...]: ...
def indices(
    dimensions: ShapeLike,
    dtype: DTypeLike = int,
    sparse: bool = False,
    *,
    device: DeviceLike = None,
) -> Any:
    """The coordinates of a grid, stacked along a new first axis, or if `sparse` one by one."""
    shape = integers(dimensions)
    if sparse:
        return tuple(x.astype(dtype) for x in ix_(*(_core.iota(n, device) for n in shape)))
    grid = _core.empty((len(shape), *shape), dtype, device)
    for axis, length in enumerate(shape):
        grid[axis] = along(_core.iota(length, grid.device), axis, len(shape))
    return grid
