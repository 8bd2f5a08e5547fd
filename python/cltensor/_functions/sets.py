"""Distinct elements and membership, found by sorting."""

import math
from typing import Any, NamedTuple, SupportsIndex

from .. import _core
from .._array.offsets import pick, sorted_with_order
from .._base import dtypes as _dtypes
from .._base.operands import is_inexact, operands, promoted, require_choice
from .._base.typing import ArrayLike
from .._core import Tensor
from .join_split import concat
from .shapes import moveaxis
from .sorting import lexsort, searchsorted, sort

__all__ = [
    "intersect1d",
    "isin",
    "setdiff1d",
    "setxor1d",
    "union1d",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]

# Up to this many candidates, comparing with them all is cheaper than sorting and searching.
_FEW_CANDIDATES = 32


class UniqueAllResult(NamedTuple):
    """What `unique_all` returns."""

    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    """What `unique_counts` returns."""

    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    """What `unique_inverse` returns."""

    values: Tensor
    inverse_indices: Tensor


def _run_starts(ordered: Tensor, equal_nan: bool) -> Tensor:
    """Whether each slice along the first axis differs from the one before it."""
    earlier, later = ordered[:-1], ordered[1:]
    differs = earlier != later
    if equal_nan and is_inexact(ordered) and ordered.ndim == 1:
        differs &= ~_core.isnan(earlier)
    starts = _core.full(len(ordered), True, _dtypes.bool, ordered.device)
    starts[1:] = differs.any(tuple(range(1, ordered.ndim))) if ordered.ndim > 1 else differs
    return starts


def _sorted_slices(x: Tensor) -> tuple[Tensor, Tensor]:
    """The slices along the first axis in lexicographic order, and where each came from."""
    if x.ndim == 1:
        return sorted_with_order(x)
    columns = x.reshape(len(x), math.prod(x.shape[1:])).T
    order = lexsort(columns[::-1]) if len(columns) else _core.iota(len(x), x.device)
    return pick(x, order), order


def unique(
    x: ArrayLike,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: SupportsIndex | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct elements in order, or the distinct slices along `axis`.

    On request a tuple, which adds where each first occurs, the indices that rebuild `x` from them,
    and how often each occurs. They are in order even if `sorted` does not ask for it.
    """
    x = _core.asarray(x)
    items = x.reshape(-1) if axis is None else moveaxis(x, axis, 0)
    if items.ndim == 1 and not (return_index or return_inverse):
        ordered = order = sort(items)  # nothing below reads this order
    else:
        ordered, order = _sorted_slices(items)
    is_start = _run_starts(ordered, equal_nan)
    starts = _core.true_positions(is_start)
    values = pick(ordered, starts)
    results = [values if axis is None else moveaxis(values, 0, axis)]
    if return_index:
        results.append(pick(order, starts))
    if return_inverse:
        inverse = _core.empty(len(items), _dtypes.int64, x.device)
        _core.scatter(inverse, order, is_start.cumsum() - 1, "unique")
        results.append(inverse.reshape(x.shape) if axis is None else inverse)
    if return_counts:
        results.append(concat((starts, [len(items)]))[1:] - starts)
    return tuple(results) if len(results) > 1 else results[0]


def unique_values(x: ArrayLike, /) -> Tensor:
    """The distinct elements in order. Every NaN is distinct."""
    values: Tensor = unique(x, equal_nan=False)
    return values


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """The distinct elements, and how often each occurs."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """The distinct elements, and the indices that rebuild `x` from them."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    """The distinct elements, with their first indices, inverse indices and counts."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


def isin(
    x: ArrayLike,
    candidates: ArrayLike,
    /,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Tensor:
    """Whether each element of `x` is among `candidates`. Repeats in either do no harm."""
    require_choice("isin", "kind", kind, (None, "sort", "table"))  # all give one result
    values, table = operands((x, candidates))
    table = table.reshape(-1)
    if table.size <= _FEW_CANDIDATES:
        found = (values[..., None] == table).any(-1)
    else:
        table = sort(table)
        found = pick(table, _core.minimum(searchsorted(table, values), table.size - 1)) == values
    return ~found if invert else found


def union1d(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The distinct elements that are in either, in order."""
    values: Tensor = unique(concat((a, b), None))
    return values


def intersect1d(
    a: ArrayLike, b: ArrayLike, /, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The distinct elements that are in both, in order; on request with their first indices."""
    a, b = promoted(*operands((a, b)))
    if not return_indices:
        values = sort(a, None) if assume_unique else unique_values(a)
        return values[isin(values, b)]
    (values, in_a), (others, in_b) = (unique(x, True, equal_nan=False) for x in (a, b))
    shared = _core.true_positions(isin(values, others))
    values = pick(values, shared)
    return values, pick(in_a, shared), pick(in_b, searchsorted(others, values))


def setdiff1d(a: ArrayLike, b: ArrayLike, /, assume_unique: bool = False) -> Tensor:
    """The distinct elements of `a` that are not in `b`, sorted unless `assume_unique`."""
    a, b = operands((a, b))
    values: Tensor = a.reshape(-1) if assume_unique else unique(a)
    return values[isin(values, b, invert=True)]


def setxor1d(a: ArrayLike, b: ArrayLike, /, assume_unique: bool = False) -> Tensor:
    """The distinct elements that are in only one of the two, in order."""
    both = sort(concat([x if assume_unique else unique(x) for x in operands((a, b))], None))
    is_alone = _run_starts(both, False)
    is_alone[:-1] &= both[:-1] != both[1:]
    return both[is_alone]
