"""Arithmetic on element offsets, from which everything that gathers or scatters is built.

An offset counts elements from a tensor's first one. Offsets are int64 expressions that fuse into
the gather or scatter that uses them, so none of the tensors made here takes any memory.
"""

from collections.abc import Mapping, Sequence

from .. import _core
from .._base.dtypes import int64
from .._base.operands import operand
from .._base.typing import HostArray, Shape
from .._core import Device, Tensor


def offsets_of(shape: Shape, strides: Sequence[int], device: Device) -> Tensor:
    """The offset of each element of a view with this shape and these strides."""
    if 0 in shape:
        return _core.empty(shape, int64, device)
    below = above = 0
    for length, stride in zip(shape, strides, strict=True):
        if stride < 0:
            below -= (length - 1) * stride
        else:
            above += (length - 1) * stride
    offsets = _core.restride(_core.iota(below + above + 1, device), shape, strides, below)
    return offsets - below if below else offsets


def along(vector: Tensor, axis: int, ndim: int) -> Tensor:
    """`vector` shaped to broadcast along `axis` of `ndim` axes."""
    return vector.reshape(vector.shape + (1,) * (ndim - axis - 1))


def spread(x: Tensor, chosen: Tensor, axes: Sequence[int], place: int) -> Tensor:
    """Extend the offsets `chosen` within `axes` over the other axes of `x`.

    The axes of `chosen` come after the first `place` of those.
    """
    if len(axes) == x.ndim:
        return chosen
    shape, strides = list(x.shape), list(_core.strides_of(x))
    for axis in reversed(axes):
        del shape[axis], strides[axis]
    chosen_ndim = chosen.ndim
    chosen = chosen.reshape(chosen.shape + (1,) * (len(shape) - place))
    shape[place:place], strides[place:place] = [1] * chosen_ndim, [0] * chosen_ndim
    return chosen + offsets_of(tuple(shape), strides, x.device)


def offsets_along(x: Tensor, positions: Mapping[int, Tensor]) -> Tensor:
    """The offsets of `x`, with each axis in `positions` read at those places.

    They are in range, and broadcast against the other axes of `x`.
    """
    strides = _core.strides_of(x)
    others = tuple(1 if axis in positions else length for axis, length in enumerate(x.shape))
    offsets = offsets_of(others, strides, x.device)
    for axis, position in positions.items():
        offsets = offsets + position * strides[axis]
    return offsets


def pick(x: Tensor, positions: Tensor, axis: int = 0) -> Tensor:
    """`take`, for int64 positions that are known to be in range."""
    stride = _core.strides_of(x)[axis]
    return _core.gather(
        x, spread(x, positions if stride == 1 else positions * stride, (axis,), axis)
    )


def checked_positions(x: Tensor, indices: Tensor | HostArray, axis: int) -> Tensor:
    """`indices` along `axis` as int64, counted from the front; or IndexError."""
    length, given = x.shape[axis], operand(indices, x.device)
    if given.dtype.kind == "b":
        given = given.astype(int64)
    if not _core.are_within((given, -length, length - 1)):
        lowest = int(given.min())
        index = lowest if lowest < -length else int(given.max())
        raise IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")
    positions = given.astype(int64, copy=False)
    if given.dtype.kind == "u":
        return positions
    return _core.where(positions < 0, positions + length, positions)


def scatter_last(x: Tensor, offsets: Tensor, values: Tensor) -> None:
    """Write `values` at `offsets`, the last of equal offsets winning."""
    _core.scatter(x, offsets, values, "unique" if values.size == 1 else "last")


def sorted_with_order(vector: Tensor) -> tuple[Tensor, Tensor]:
    """A stable sort, and where each of its elements came from."""
    values, order = _core.call("sort", (vector.detach(),), False, 0)
    return (pick(vector, order) if vector.requires_grad else values), order
