"""Indexing with integer arrays and masks, to read and to assign.

The basic items of a key select a view. The arrays among them broadcast to one block of offsets into
that view, which is spread over the view's other axes for a single gather or scatter.
"""

import operator
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base.operands import as_target, operand, operand_like
from .._base.typing import ArrayLike, HostArray, Shape
from .._core import Tensor
from .offsets import (
    Bounded,
    Compaction,
    check_bounds,
    offsets_of,
    scatter_last,
    spread,
    without_overwritten,
)

_WHOLE = slice(None)

# Up to this many host indices are searched for repeats there, to spare the device a sort.
_HOST_SEARCH_LIMIT = 1 << 14


def index_array(item: object) -> Tensor | HostArray:
    """`item` as an array of integers or bools, left on the host or the device where it is."""
    array = item if isinstance(item, Tensor) or type(item) is np.ndarray else _core.host_array(item)
    if array.dtype.kind in "biu":
        return array
    if array is not item and not array.size:
        return np.zeros(array.shape, np.int64)  # an empty list is no more float than integer
    given = f"an array of {array.dtype}" if array is item or array.ndim else type(item).__name__
    raise IndexError(
        "only integers, slices, `...`, None and arrays of integers or bools are valid indices, "
        f"not {given}"
    )


def require_broadcast(shapes: list[Shape]) -> None:
    """Raise IndexError, as NumPy does, unless index arrays of these shapes broadcast together."""
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(map(str, shapes))
        raise IndexError(f"index arrays of shapes {listed} do not broadcast together") from None


def compaction_of(mask: Tensor | HostArray, x: Tensor) -> Compaction:
    """The compaction of a mask for `x`. One on the host is counted there, without a wait."""
    count = None if isinstance(mask, Tensor) else int(np.count_nonzero(mask))
    return Compaction(operand(mask, x.device), count)


def _parse_item(item: Any) -> Any:
    """A basic item as it is, an integer as an int, and anything else as an index array."""
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    if hasattr(item, "__index__") and not isinstance(item, bool | np.bool | Tensor | np.ndarray):
        return operator.index(item)
    return index_array(item)


def _axes_indexed(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return 1 if isinstance(item, int | slice) or item.dtype.kind != "b" else int(item.ndim)


class _Array(NamedTuple):
    """An array in a key, with the first axis that it indexes in the view and in the tensor."""

    values: Tensor | HostArray
    axis: int
    source_axis: int


class Selection:
    """The elements of a tensor that a key selects."""

    def __init__(self, x: Tensor, key: object) -> None:
        """Split `key` into a view of `x` and arrays that index it. Computes nothing."""
        items = [_parse_item(item) for item in (key if isinstance(key, tuple) else (key,))]
        widths = [_axes_indexed(item) for item in items]
        spare = x.ndim - sum(widths)
        if spare < 0:
            raise IndexError(f"too many indices: {sum(widths)} for a tensor of shape {x.shape}")

        self.integers: list[_Array] = []
        self.masks: list[_Array] = []
        self.axes: list[int] = []  # those of the view that arrays index
        self.place = 0  # how many of its other axes come before the block
        basic: list[Any] = []
        axis = source_axis = 0
        previous = None
        for position, (item, width) in enumerate(zip(items, widths, strict=True)):
            if item is None or item is Ellipsis or isinstance(item, slice):
                basic.append(item)
                axis += spare if item is Ellipsis else 1
                source_axis += spare if item is Ellipsis else width
                continue
            # The block stays where its items, integers included, stand if they are adjacent.
            if previous is None:
                self.place = axis
            elif previous != position - 1:
                self.place = 0
            previous = position
            if isinstance(item, int):
                basic.append(item)
            else:
                self._add_array(x, _Array(item, axis, source_axis), width)
                basic += [_WHOLE] * width
                axis += width
            source_axis += width
        x = as_target(x)
        self.view = x[tuple(basic)] if Ellipsis in basic else x[(*basic, ...)]

    def _add_array(self, x: Tensor, array: _Array, width: int) -> None:
        self.axes += range(array.axis, array.axis + width)
        if array.values.dtype.kind != "b":
            self.integers.append(array)
            return
        indexed = x.shape[array.source_axis : array.source_axis + width]
        # As in NumPy, an axis of length 0 fits any.
        if any(n not in (0, length) for n, length in zip(array.values.shape, indexed, strict=True)):
            raise IndexError(
                f"a mask of shape {array.values.shape} does not match the lengths {indexed} "
                f"from axis {array.source_axis} of a tensor of shape {x.shape}"
            )
        self.masks.append(array)

    def only_mask(self) -> _Array | None:
        """The key's mask, if that is its only array, and is not empty."""
        alone = len(self.masks) == 1 and not self.integers
        return self.masks[0] if alone and self.masks[0].values.size else None

    def block(self) -> Tensor:
        """The offsets that the arrays choose, broadcast together, after a check of their bounds."""
        view, device = self.view, self.view.device
        shape, strides = view.shape, _core.strides_of(view)
        terms, bounded = [], []
        for mask, axis, _ in self.masks:
            axes = slice(axis, axis + mask.ndim)
            offsets = offsets_of(mask.shape, strides[axes], device)
            terms.append(compaction_of(mask, view).select(offsets))
        for indices, axis, source_axis in self.integers:
            bounded.append(Bounded(indices, source_axis, shape[axis]))
            terms.append(bounded[-1].positions(device) * strides[axis])
        if len(terms) > 1:
            require_broadcast([term.shape for term in terms])
        block = sum(terms[1:], terms[0]) if terms else offsets_of((), (), device)
        if block.size:
            check_bounds(bounded)
        return block

    def offsets(self, block: Tensor) -> Tensor:
        """The offset in the view of every selected element."""
        return spread(self.view, block, self.axes, self.place)

    def is_known_distinct(self) -> bool:
        """Whether no element is selected twice, as far as the host can cheaply tell."""
        if not self.integers:
            return True
        if self.masks or any(isinstance(array.values, Tensor) for array in self.integers):
            return False
        arrays = np.broadcast_arrays(*(np.asarray(array.values) for array in self.integers))
        if arrays[0].size > _HOST_SEARCH_LIMIT:
            return False
        lengths = [self.view.shape[array.axis] for array in self.integers]
        flat = np.ravel_multi_index([a.astype(np.intp) for a in arrays], lengths, mode="wrap")
        flat = np.sort(flat, axis=None)
        return bool((flat[1:] != flat[:-1]).all())


def assigned_value(value: ArrayLike, x: Tensor) -> Tensor:
    """`value` ready to be written to `x`: in its dtype, and without leading unit axes."""
    tensor = operand_like(value, x)
    while tensor.ndim and tensor.shape[0] == 1:
        tensor = tensor.reshape(tensor.shape[1:])
    return tensor


def _get_advanced(x: Tensor, key: object, /) -> Tensor:
    """`x[key]`, for a key that holds arrays."""
    selection = Selection(x, key)
    mask = selection.only_mask()
    if mask is not None and mask.values.ndim == selection.view.ndim:
        # Moving the elements themselves saves writing their offsets and reading them again.
        return compaction_of(mask.values, x).select(selection.view)
    return _core.gather(selection.view, selection.offsets(selection.block()))


def _set_advanced(x: Tensor, key: object, value: ArrayLike, /) -> None:
    """`x[key] = value`, for a key that holds arrays."""
    selection, values = Selection(x, key), assigned_value(value, x)
    view, mask = selection.view, selection.only_mask()
    if mask is not None:
        trailing = view.ndim - mask.axis - mask.values.ndim
        if values.ndim <= trailing:
            # Every selected place gets the same, so nothing needs counting and this fuses.
            condition = operand(mask.values, x.device).reshape(mask.values.shape + (1,) * trailing)
            view[...] = _core.where(condition, values, view)
            return

    block = selection.block()
    offsets = selection.offsets(block)
    if block.size <= 1 or selection.is_known_distinct():
        _core.scatter(view, offsets, values, "unique")
    elif offsets.size > block.size and values.ndim:
        # Whole rows repeat or not together: sort their indices rather than every element's.
        _core.scatter(view, selection.offsets(without_overwritten(block)), values, "unique")
    else:
        scatter_last(view, offsets, values)
