"""Sorting, and searching what is sorted. The order is NumPy's, with NaN last, and always stable."""

from collections.abc import Iterable
from typing import Literal, SupportsIndex

from .. import _core
from .._array.offsets import offsets_along
from .._base.dtypes import float64, int64
from .._base.operands import (
    axis_index,
    beside,
    integers,
    is_inexact,
    operand,
    operands,
    promoted,
    require_cast,
    require_choice,
    require_ndim,
    with_axis,
)
from .._base.typing import ArrayLike, ShapeLike
from .._core import Tensor
from .._tools.custom_gradient import is_tracked
from .selection import take

__all__ = ["argpartition", "argsort", "digitize", "lexsort", "partition", "searchsorted", "sort"]

# One stable sort meets the promise of each.
_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


def _sorted(x: Tensor, axis: SupportsIndex, descending: bool, result: int) -> Tensor:
    """The values, or with `result` 1 the indices, of a stable sort along `axis`."""
    order = list(range(x.ndim))
    axis = axis_index(axis, x.ndim)
    order[axis], order[-1] = order[-1], order[axis]
    rows = _core.permute_dims(x.detach(), order)
    return _core.permute_dims(_core.call("sort", (rows,), bool(descending), 0)[result], order)


def sort(
    x: ArrayLike,
    /,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Tensor:
    """A sorted copy along `axis`, or flattened if that is None."""
    require_choice("sort", "kind", kind, _KINDS)
    x = _core.reshape(x, -1) if axis is None else _core.asarray(x)
    axis = axis_index(-1 if axis is None else axis, x.ndim)
    if is_tracked(x):
        return _core.gather(x, offsets_along(x, {axis: _sorted(x, axis, descending, 1)}))
    return _sorted(x, axis, descending, 0)


def _sort_in_place(
    x: Tensor, /, axis: SupportsIndex = -1, kind: str | None = None, *, stable: bool | None = True
) -> None:
    """Sort in place along `axis`."""
    x[...] = sort(x, axis_index(axis, x.ndim), kind, stable=stable)


def argsort(
    x: ArrayLike,
    /,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Tensor:
    """The indices that sort `x` along `axis`, with equal elements in their first order."""
    require_choice("argsort", "kind", kind, _KINDS)
    return _sorted(*with_axis(x, axis), descending, 1)


def _require_ranks(name: str, x: Tensor, axis: int, ranks: ShapeLike) -> None:
    if any(not -x.shape[axis] <= rank < x.shape[axis] for rank in integers(ranks)) and x.size:
        raise ValueError(f"{name}: kth {ranks} is out of bounds for axis {axis} of {x.shape}")


def partition(x: ArrayLike, /, kth: ShapeLike, axis: SupportsIndex | None = -1) -> Tensor:
    """A copy with element `kth` in its sorted place and no larger one before it. It sorts all."""
    x, axis = with_axis(x, axis)
    _require_ranks("partition", x, axis, kth)
    return sort(x, axis)


def _partition_in_place(x: Tensor, /, kth: ShapeLike, axis: SupportsIndex = -1) -> None:
    """Partition in place along `axis`."""
    x[...] = partition(x, kth, axis_index(axis, x.ndim))


def argpartition(x: ArrayLike, /, kth: ShapeLike, axis: SupportsIndex | None = -1) -> Tensor:
    """The indices that `partition` would take."""
    x, axis = with_axis(x, axis)
    _require_ranks("argpartition", x, axis, kth)
    return argsort(x, axis)


def lexsort(keys: Iterable[ArrayLike], /, axis: SupportsIndex = -1) -> Tensor:
    """The indices that sort by the last of `keys`, then by the one before it, and so on."""
    tensors = operands(keys)
    if len({key.shape for key in tensors}) != 1:
        shapes = [key.shape for key in tensors]
        raise ValueError(f"lexsort: there must be keys, all of one shape, not {shapes}")
    axis = axis_index(axis, tensors[0].ndim)
    order = argsort(tensors[0], axis)
    for key in tensors[1:]:
        refined = argsort(_core.gather(key, offsets_along(key, {axis: order})), axis)
        order = _core.gather(order, offsets_along(order, {axis: refined}))
    return order


def searchsorted(
    x: ArrayLike,
    v: ArrayLike,
    /,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike | None = None,
) -> Tensor:
    """Where in the sorted vector `x` each of `v` belongs: before its equals, or after them."""
    require_choice("searchsorted", "side", side, ("left", "right"))
    table, values = operands((beside(x, v, sorter), v))
    # Integers compare exactly as they are, where uint64 and a signed one would promote to a float.
    if table.dtype != values.dtype and (is_inexact(table) or is_inexact(values)):
        table, values = promoted(table, values)
    require_ndim("searchsorted", table, 1, 1)
    if sorter is not None:
        order = operand(sorter, table.device)
        if order.shape != table.shape:
            raise ValueError(f"searchsorted: sorter of shape {order.shape} is not {table.shape}")
        table = take(table, order)
    table, values = _core.asarray(table.detach(), None, "C"), values.detach()
    missing = _core.isnan(values) if is_inexact(values) else None

    def precedes(position: Tensor) -> Tensor:
        entry = _core.gather(table, position)
        before = entry < values if side == "left" else entry <= values
        if missing is None:
            return before
        # NaN comes after every number, and equals itself.
        return before | (missing & (entry == entry) if side == "left" else missing)

    # A bisection with no branches: every answer is within `remaining` places above `low`.
    low, remaining = _core.full(values.shape, 0, int64, table.device), table.size
    while remaining > 1:
        middle = low + remaining // 2
        low = _core.where(precedes(middle), middle, low)
        remaining -= remaining // 2
    return low + precedes(low) if remaining else low


def digitize(x: ArrayLike, /, bins: ArrayLike, right: bool = False) -> Tensor:
    """The index of the bin of each element, for edges `bins` that rise or fall."""
    values, edges = operands((x, bins))
    require_ndim("digitize", edges, 1, 1)
    for each in values, edges:
        require_cast("digitize", each.dtype, float64)
    side: Literal["left", "right"] = "left" if right else "right"
    earlier, later = edges[:-1], edges[1:]
    # As in a sort, NaN is above every number.
    if ((earlier <= later) | (later != later)).all():
        return searchsorted(edges, values, side)
    if ((earlier >= later) | (earlier != earlier)).all():
        return edges.size - searchsorted(edges[::-1], values, side)
    raise ValueError(f"digitize: bins must only rise or only fall, but are {edges}")
