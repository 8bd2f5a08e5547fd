"""Arithmetic on element offsets, from which everything that gathers or scatters is built.

An offset counts elements from a tensor's first one. Offsets are int64 expressions that fuse into
the gather or scatter that uses them, so none of the tensors made here takes any memory.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .. import _core
from .._base.dtypes import int32, int64
from .._base.operands import operand
from .._base.typing import HostArray, Shape
from .._core import Device, Tensor
from .._functions.scans import scan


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


class Compaction:
    """Where each true element of a mask goes when they are packed together in row-major order."""

    def __init__(self, mask: Tensor, count: int | None = None) -> None:
        """Count the true elements, which waits for the device unless `count` is given."""
        ranks = scan("add", mask.reshape(-1), 0, int32 if mask.size < 2**31 else int64)
        if count is None:
            count = int(ranks[-1, ...]) if mask.size else 0
        self.mask, self.count = mask, count
        self.ranks = ranks.reshape(mask.shape)  # how many are true, up to and including each

    def select(self, values: Tensor) -> Tensor:
        """The elements of `values` where the mask is true."""
        packed = _core.empty(self.count, values.dtype, values.device)
        _core.scatter(packed, _core.where(self.mask, self.ranks - 1, -1), values, "unique")
        return packed


class Bounded(NamedTuple):
    """An integer index array, on the host or the device, and the axis that it indexes."""

    indices: Tensor | HostArray
    axis: int
    length: int

    def check_extremes(self) -> None:
        """Raise IndexError for the lowest or the highest index, if it is out of range."""
        for index in int(self.indices.min()), int(self.indices.max()):
            if not -self.length <= index < self.length:
                raise IndexError(
                    f"index {index} is out of bounds for axis {self.axis} with size {self.length}"
                )

    def positions(self, device: Device) -> Tensor:
        """The indices as int64, counted from the front."""
        positions = operand(self.indices, device).astype(int64, copy=False)
        if self.indices.dtype.kind == "u":
            return positions
        return _core.where(positions < 0, positions + self.length, positions)


def all_within(*checks: tuple[Tensor | HostArray, int, int]) -> bool:
    """Whether each array of integers lies from its lowest to its highest limit, inclusive.

    Tensors take one wait in all, and none if they passed before and have not been written since.
    """
    outside, waiting = None, []
    for array, lowest, highest in checks:
        if not array.size:
            continue
        if not isinstance(array, Tensor):
            if int(array.min()) < lowest or int(array.max()) > highest:
                return False
        elif not _core.is_known_within(array, lowest, highest):
            flags = (array < lowest) | (array > highest)
            outside = flags if outside is None else outside | flags
            waiting.append((array, lowest, highest))
    if outside is not None and outside.any():
        return False
    for check in waiting:
        _core.note_bounds(*check)
    return True


def check_bounds(arrays: Sequence[Bounded]) -> None:
    """Raise IndexError if any index is out of range."""
    # As for bytes into a table of 256, a narrow dtype is proof enough.
    doubtful = [(x, -length, length - 1) for x, _, length in arrays if not length >> 8 * x.itemsize]
    if not all_within(*doubtful):
        for array in arrays:
            array.check_extremes()


def scatter_last(x: Tensor, offsets: Tensor, values: Tensor) -> None:
    """Write `values` at `offsets`, the last of equal offsets winning, and sort only if needed."""
    _core.scatter(x, offsets, values, "unique" if values.size == 1 else "last")


def without_overwritten(offsets: Tensor) -> Tensor:
    """`offsets`, with NOWHERE for each that comes again later in row-major order."""
    flat = offsets.copy().reshape(-1)
    ordered, order = sorted_with_order(flat)
    earlier = _core.where(ordered[:-1] == ordered[1:], order[:-1], -1)
    _core.scatter(flat, earlier, _core.NOWHERE, "unique")
    return flat.reshape(offsets.shape)


def sorted_with_order(vector: Tensor) -> tuple[Tensor, Tensor]:
    """A stable sort, and where each of its elements came from."""
    values, order = _core.call("sort", (vector.detach(),), False, 0)
    return (pick(vector, order) if vector.requires_grad else values), order
