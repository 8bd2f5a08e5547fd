"""The product of a sparse matrix with a dense one, from gathers and sums that fuse.

CSR's rows start anywhere, so neighbouring work-items would read far apart. The entries are
therefore copied into two ELLPACK tables, in which a column holds a row's entries and padding:

- The head has the first `width` entries of every row.
- The tail has the rest of the longer rows, cut into pieces of one length. A segmented reduction
  adds up the pieces of each row, so the time does not depend on how uneven the rows are.

A matrix whose rows are about equally long has no tail, and its product is one kernel.
"""

from typing import NamedTuple

import numpy as np

from ... import _core
from ..._array.offsets import along, pick
from ..._base.dtypes import int64
from ..._base.operands import widened
from ..._core import Tensor
from ..._functions.segments import reduce_segments
from ..._functions.sorting import searchsorted

PIECE = 8
WIDEST_HEAD = 32
# In units of one slot of a table: a piece's sum is stored and read again, and so is a long row's.
PIECE_COST, LONG_ROW_COST = PIECE + 2, 4


class Table(NamedTuple):
    """For each slot, a position among the matrix's values and a column; -1 in the padding."""

    sources: Tensor
    columns: Tensor


def _picked(x: Tensor, positions: Tensor) -> Tensor:
    """The rows of `x` at `positions`, and its first for the padding."""
    return pick(x, _core.maximum(positions, 0).astype(int64, copy=False))


def _count_pieces(lengths: Tensor, width: Tensor | int) -> Tensor:
    return (_core.maximum(lengths - width, 0) + (PIECE - 1)) // PIECE


def _best_width(lengths: Tensor) -> int:
    """The width of the head that moves the fewest bytes."""
    widths = _core.iota(WIDEST_HEAD + 1, lengths.device)[:, None]
    tails = (_count_pieces(lengths, widths) * PIECE_COST + (lengths > widths) * LONG_ROW_COST).sum(
        1
    )
    costs = tails.numpy()
    # With any tail, every row also looks up its total.
    return int(np.argmin(costs + (np.arange(costs.size) + (costs > 0)) * lengths.size))


def _table(starts: Tensor, ends: Tensor, width: int, minor: Tensor, order: Tensor | None) -> Table:
    positions = _core.iota(width, starts.device)[:, None] + starts
    is_entry = positions < ends
    positions = _core.where(is_entry, positions, 0)
    sources = positions if order is None else pick(order, positions)
    table = Table(
        _core.where(is_entry, sources, -1).astype(minor.dtype, "C"),
        _core.where(is_entry, pick(minor, positions), -1).astype(minor.dtype, "C"),
    )
    _core.realize(*table)
    return table


def _sums(table: Table, values: Tensor, x: Tensor) -> Tensor:
    """The padding is masked, not multiplied by zero, as `x` may hold infinities."""
    columns = table.columns
    terms = _picked(x, columns)
    if x.ndim == 2:
        columns, values = columns[..., None], values[..., None]
    terms = widened(values) * widened(terms)
    if terms.dtype.kind == "b":
        return (terms & (columns >= 0)).any(0)
    return _core.where(columns >= 0, terms, 0).sum(0, terms.dtype)


class Layout:
    """The tables for entries in CSR order. Entry `i` has value number `order[i]`, or `i`."""

    def __init__(self, indptr: Tensor, minor: Tensor, order: Tensor | None) -> None:
        starts, ends = indptr[:-1].astype(int64), indptr[1:].astype(int64)
        width = _best_width(ends - starts)
        self.head = _table(starts, ends, width, minor, order)
        self.tables = [self.head]

        pieces = _count_pieces(ends - starts, width)
        long_rows = _core.true_positions(pieces > 0)
        if not long_rows.size:
            return
        counts = pick(pieces, long_rows)
        limits = counts.cumsum()
        self.first_pieces = limits - counts
        self.ranks = _core.where(pieces > 0, (pieces > 0).cumsum() - 1, -1).astype(minor.dtype)
        _core.realize(self.first_pieces, self.ranks)

        numbers = _core.iota(int(limits[-1]), indptr.device)
        owners = searchsorted(limits, numbers, "right")
        rows, skipped = pick(long_rows, owners), (numbers - pick(self.first_pieces, owners)) * PIECE
        firsts = pick(starts, rows) + width + skipped
        self.tables.append(_table(firsts, pick(ends, rows), PIECE, minor, order))

    def arranged(self, data: Tensor) -> list[Tensor]:
        """The matrix's values in the slots of each table."""
        return [_picked(data, table.sources) for table in self.tables]

    def multiply(self, values: list[Tensor], x: Tensor) -> Tensor:
        """The product with a vector or a matrix, given the `arranged` values."""
        result = _sums(self.head, values[0], x)
        if len(self.tables) == 1:
            return result
        pieces = _sums(self.tables[1], values[1], x)
        totals = reduce_segments(_core.add, pieces, self.first_pieces, 0, pieces.dtype)
        is_long = along(self.ranks >= 0, 0, x.ndim)
        return _core.where(is_long, result + _picked(totals, self.ranks), result)
