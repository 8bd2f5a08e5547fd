"""Sorting, and searching what is sorted. The order is NumPy's, with NaN last, and always stable."""

import operator
from collections.abc import Iterable
from typing import Literal, NamedTuple, SupportsIndex

import numpy as np

from .. import _core
from .._array.offsets import offsets_along
from .._base.dtypes import float64, int64, uint8, uint64
from .._base.operands import (
    as_result,
    axis_index,
    beside,
    common_dtype,
    integers,
    is_inexact,
    operand,
    operands,
    require_cast,
    require_choice,
    require_ndim,
    sliced,
    with_axis,
)
from .._base.typing import ArrayLike, DType, ShapeLike
from .._core import Tensor
from .._tools.custom_gradient import is_tracked
from .scans import ARITHMETIC
from .selection import take

__all__ = [
    "argpartition",
    "argsort",
    "digitize",
    "lexsort",
    "partition",
    "searchsorted",
    "sort",
    "topk",
]

# One stable sort meets the promise of each.
_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")

# A selection gives a row a whole work-group for each rank, where a sort packs short rows together.
_SHORTEST_GPU_ROW = 512
_MOST_RANKS = 12

# The dtypes that a search converts as it reads them.
_READABLE = frozenset(map(np.dtype, "i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()))


def _by_rows(primitive: str, x: Tensor, axis: int, result: int, *attributes: int) -> Tensor:
    """The values, or with `result` 1 the indices, that `primitive` gives along `axis`."""
    if axis == x.ndim - 1:
        return _core.call(primitive, (x.detach(),), *attributes)[result]
    order = list(range(x.ndim))
    order[axis], order[-1] = order[-1], order[axis]
    rows = _core.permute_dims(x.detach(), order)
    return _core.permute_dims(_core.call(primitive, (rows,), *attributes)[result], order)


def _sorted(x: Tensor, axis: int, descending: bool, result: int) -> Tensor:
    return _by_rows("sort", x, axis, result, bool(descending), 0)


def selection_pays(x: Tensor, length: int, ranks: int) -> bool:
    """Whether to find so many ranks in each row of this `length` one by one, rather than sort."""
    shortest = 1 if x.device.kind == "cpu" else _SHORTEST_GPU_ROW
    return shortest <= length < 2**31 and ranks <= _MOST_RANKS and x.dtype.kind != "c"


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


def _partitioned(name: str, x: Tensor, kth: ShapeLike, axis: int, result: int) -> Tensor:
    """The values, or with `result` 1 the indices, of a partition along `axis`."""
    ranks, length = integers(kth), x.shape[axis]
    if x.size and any(not -length <= rank < length for rank in ranks):
        raise ValueError(f"{name}: kth {kth} is out of bounds for axis {axis} of {x.shape}")
    if len(ranks) == 1 and selection_pays(x, length, 1):
        return _by_rows("partition", x, axis, result, ranks[0] % length)
    return _sorted(x, axis, False, result)


def partition(
    x: ArrayLike,
    /,
    kth: ShapeLike,
    axis: SupportsIndex | None = -1,
    kind: Literal["introselect"] = "introselect",
) -> Tensor:
    """A copy with element `kth` in its sorted place, and no larger one before it."""
    require_choice("partition", "kind", kind, ("introselect",))
    x, axis = with_axis(x, axis)
    if is_tracked(x):
        return _core.gather(x, offsets_along(x, {axis: _partitioned("partition", x, kth, axis, 1)}))
    return _partitioned("partition", x, kth, axis, 0)


def _partition_in_place(
    x: Tensor,
    /,
    kth: ShapeLike,
    axis: SupportsIndex = -1,
    kind: Literal["introselect"] = "introselect",
) -> None:
    """Partition in place along `axis`."""
    x[...] = partition(x, kth, axis_index(axis, x.ndim), kind)


def argpartition(
    x: ArrayLike,
    /,
    kth: ShapeLike,
    axis: SupportsIndex | None = -1,
    kind: Literal["introselect"] = "introselect",
) -> Tensor:
    """The indices that `partition` would take."""
    require_choice("argpartition", "kind", kind, ("introselect",))
    x, axis = with_axis(x, axis)
    return _partitioned("argpartition", x, kth, axis, 1)


class TopKResult(NamedTuple):
    """Elements, and their indices along the axis that they were taken from."""

    values: Tensor
    indices: Tensor


def _top_indices(x: Tensor, k: int, axis: int, largest: bool) -> Tensor:
    length = x.shape[axis]
    if not k or 2 * k > length or not selection_pays(x, length, 1):
        return sliced(_sorted(x, axis, largest, 1), axis, 0, k).copy()
    # A partition keeps equal elements in order, and the first of them must be among those taken.
    backwards = (slice(None),) * axis + (slice(None, None, -1),)
    if largest:
        order = _by_rows("partition", x[backwards], axis, 1, length - k)
        chosen = length - 1 - sliced(order[backwards], axis, 0, k)
    else:
        chosen = sliced(_by_rows("partition", x, axis, 1, k - 1), axis, 0, k)
    ranking = _sorted(_core.gather(x, offsets_along(x, {axis: chosen})), axis, largest, 1)
    return _core.gather(chosen, offsets_along(chosen, {axis: ranking}))


def topk(
    x: ArrayLike,
    /,
    k: SupportsIndex,
    dim: SupportsIndex = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    axis: SupportsIndex | None = None,
) -> TopKResult:
    """The `k` largest or smallest elements along `dim`, or its alias `axis`, and their indices.

    They come in order, whatever `sorted` says. NaN is the largest, and the first of equals leads.
    """
    if axis is not None and dim != -1:
        raise TypeError("topk: dim and axis mean the same, so give only one")
    x = _core.asarray(x)
    if x.dtype.kind == "c":
        raise TypeError(f"topk: the input must be real, not {x.dtype}")
    k, axis = operator.index(k), axis_index(dim if axis is None else axis, x.ndim)
    if not 0 <= k <= x.shape[axis]:
        raise ValueError(f"topk: cannot take {k} elements along axis {axis} of {x.shape}")
    indices = _top_indices(x.detach(), k, axis, bool(largest))
    return TopKResult(_core.gather(x, offsets_along(x, {axis: indices})), indices)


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


def readable(values: Tensor, dtype: DType) -> Tensor:
    """`values` such that a search can read them as `dtype`: as they are, if they can be."""
    if values.dtype == dtype or (values.dtype in _READABLE and dtype.kind != "c"):
        return values
    return values.astype(uint8 if values.dtype.kind == "b" and dtype.kind != "c" else dtype)


def _places(table: Tensor, values: Tensor, is_right: bool) -> Tensor:
    """How many entries of `table`, which has some, come before each of `values`."""
    dtype = table.dtype if table.dtype == values.dtype else common_dtype((table, values))
    if dtype.kind == "f" and not is_inexact(table) and not is_inexact(values):
        # Integers compare exactly, where uint64 and a signed one would promote to a float.
        if table.dtype.kind == "u":
            return _core.where(values < 0, 0, _places(table, values.astype(uint64), is_right))
        signed = values.astype(int64)
        return _core.where(signed < 0, table.size, _places(table, signed, is_right))
    dtype = ARITHMETIC.get(dtype, dtype)
    inputs = table.astype(dtype, copy=False), readable(values, dtype)
    return _core.call("search", inputs, is_right)[0]


def searchsorted(
    x: ArrayLike,
    v: ArrayLike,
    /,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike | None = None,
) -> Tensor:
    """Where in the sorted vector `x` each of `v` belongs: before its equals, or after them."""
    require_choice("searchsorted", "side", side, ("left", "right"))
    table = beside(x, v, sorter)
    values = operand(v, table.device)
    require_ndim("searchsorted", table, 1, 1)
    if sorter is not None:
        order = operand(sorter, table.device)
        if order.shape != table.shape:
            raise ValueError(f"searchsorted: sorter of shape {order.shape} is not {table.shape}")
        table = take(table, order)
    if not table.size:
        return _core.full(values.shape, 0, int64, table.device)
    return as_result(_places(table, values, side == "right"))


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
