"""The product of a sparse matrix with a dense one.

A primitive reads CSR as it is, in chunks of equal work. But on a GPU, rows that are about equally
long go faster from an ELLPACK table, as gathers and sums into which the work that follows fuses.
"""

from ... import _core
from ..._array.offsets import along, pick
from ..._base.dtypes import int64
from ..._base.operands import conjugated, widened
from ..._core import Tensor
from ..._functions.scans import ARITHMETIC
from ..._functions.sorting import searchsorted
from ..._tools.custom_gradient import is_tracked, with_gradient

_WIDEST_TABLE = 32
_MOST_SLOTS_PER_ENTRY = 1.5

# The steps in a chunk. With many columns one work-item walks it, and a GPU needs more of those.
_CHUNK, _SHORT_CHUNK, _MANY_COLUMNS = 1024, 128, 4


def taken(x: Tensor, positions: Tensor | None) -> Tensor:
    """`x` at `positions`, which are in range. None stands for all, in order."""
    return x if positions is None else pick(x, positions.astype(int64, copy=False))


def rows_of_entries(indptr: Tensor, count: int) -> Tensor:
    """The row of each of the `count` entries, as int64."""
    positions = _core.iota(count, indptr.device).astype(indptr.dtype, copy=False)
    return searchsorted(indptr[1:], positions, "right")


class Rows:
    """Entries in CSR order. Entry `i` has the matrix's value number `order[i]`, or `i`."""

    def __init__(self, indptr: Tensor, minor: Tensor, order: Tensor | None) -> None:
        self.indptr, self.minor, self.order = indptr, minor, order
        self._first_rows: dict[int, Tensor] = {}

    def arranged(self, data: Tensor) -> Tensor:
        """The matrix's values as `multiply` takes them."""
        return taken(data, self.order)

    def first_rows(self, chunk: int) -> Tensor:
        """The rows that end before each chunk. An entry is one step, and so is a row's end."""
        if chunk not in self._first_rows:
            rows, device = self.indptr.size - 1, self.indptr.device
            chunks = -(-(rows + self.minor.size) // chunk)
            ends = self.indptr[1:] + _core.iota(rows, device)
            self._first_rows[chunk] = searchsorted(ends, _core.iota(chunks + 1, device) * chunk)
        return self._first_rows[chunk]

    def multiply(self, values: Tensor, x: Tensor) -> Tensor:
        """The product with a vector or a matrix of the values' dtype, in one at least as wide."""
        if x.dtype in ARITHMETIC:
            values, x = values.astype(ARITHMETIC[x.dtype]), x.astype(ARITHMETIC[x.dtype])
        chunk = _CHUNK if x.ndim == 1 or x.shape[1] < _MANY_COLUMNS else _SHORT_CHUNK
        inputs = self.first_rows(chunk), self.indptr, self.minor, values, x
        (result,) = _core.call("sparse_product", inputs, chunk)
        if not (is_tracked(values) or is_tracked(x)):
            return result
        saved = _core.freeze(values), _core.freeze(x)
        return with_gradient("matmul", [result], saved, lambda g: self._gradients(g, *saved))[0]

    def _gradients(self, g: Tensor, values: Tensor, x: Tensor) -> tuple[Tensor | None, ...]:
        seen = pick(g, rows_of_entries(self.indptr, self.minor.size))
        of_values = of_x = None
        if values.requires_grad:
            of_values = seen * conjugated(taken(x, self.minor))
            of_values = of_values.sum(1) if x.ndim == 2 else of_values
        if x.requires_grad:
            of_x = _core.full(x.shape, 0, g.dtype, g.device)
            _core.add.at(of_x, self.minor, seen * along(conjugated(values), 0, x.ndim))
        return of_values, of_x


class Table:
    """The same entries in ELLPACK: column `i` holds those of row `i`, and then padding.

    A slot has a position among the matrix's values, and a column of the matrix; or -1 for both.
    """

    def __init__(self, indptr: Tensor, minor: Tensor, order: Tensor | None, width: int) -> None:
        positions = _core.iota(width, indptr.device)[:, None] + indptr[:-1]
        is_entry = positions < indptr[1:]
        positions = _core.where(is_entry, positions, 0)
        sources = positions if order is None else pick(order, positions)
        self.sources = _core.where(is_entry, sources, -1).astype(minor.dtype, "C")
        self.columns = _core.where(is_entry, pick(minor, positions), -1).astype(minor.dtype, "C")
        _core.realize(self.sources, self.columns)

    def arranged(self, data: Tensor) -> Tensor:
        """The matrix's values as `multiply` takes them."""
        return taken(data, _core.maximum(self.sources, 0))

    def multiply(self, values: Tensor, x: Tensor) -> Tensor:
        """As that of `Rows`. Padding is masked, not multiplied by 0, as `x` may hold infinities."""
        columns = self.columns
        terms = taken(x, _core.maximum(columns, 0))
        if x.ndim == 2:
            columns, values = columns[..., None], values[..., None]
        terms = widened(values) * widened(terms)
        if terms.dtype.kind == "b":
            return (terms & (columns >= 0)).any(0)
        return _core.where(columns >= 0, terms, 0).sum(0, terms.dtype)


def favours_tables(device: _core.Device) -> bool:
    """A CPU gathers one element at a time, so a table would only give it more to read."""
    return device.kind != "cpu"


def layout_for(indptr: Tensor, minor: Tensor, order: Tensor | None) -> Rows | Table:
    """The faster of the two for these entries, of which there are some."""
    if favours_tables(indptr.device):
        width, rows = int((indptr[1:] - indptr[:-1]).max()), indptr.size - 1
        if width <= _WIDEST_TABLE and width * rows <= _MOST_SLOTS_PER_ENTRY * minor.size:
            return Table(indptr, minor, order, width)
    return Rows(indptr, minor, order)
