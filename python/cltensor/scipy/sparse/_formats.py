"""The public classes, and the forms of argument from which they are built."""

from typing import Any

import numpy as np

from ... import _core
from ..._array.offsets import pick
from ..._base.dtypes import int32
from ..._base.operands import device_among, fitted, is_several
from ..._base.typing import DTypeLike
from ..._core import Device, Tensor
from ._matrix import CLASSES, Sparse, is_scipys
from ._pattern import (
    Pattern,
    Size,
    index_vector,
    require_in_range,
    require_pointers,
    size_of,
)
from ._product import taken


def _values(data: Any, dtype: DTypeLike | None, *indices: Any) -> Tensor:
    """`data` as a tensor: on the device of the `indices`, unless it is on one already."""
    if isinstance(data, Tensor):
        return data.astype(dtype or data.dtype, copy=False)
    return _core.asarray(data, dtype, device=device_among(*indices))


def _require_one_each(data: Tensor, *indices: Tensor) -> None:
    if any(each.shape != data.shape for each in indices):
        shapes = ", ".join(str(each.shape) for each in (data, *indices))
        raise ValueError(f"sparse: data and indices must be vectors of one length, not {shapes}")


def _inferred_length(indices: Tensor) -> int:
    if not indices.size:
        raise ValueError("sparse: cannot infer the shape of a matrix without entries")
    return max(int(indices.max()) + 1, 0)


def _from_coordinates(data: Tensor, coords: Any, shape: Size | None) -> tuple[Pattern, Tensor]:
    rows = index_vector("row", coords[0], data.device)
    columns = index_vector("col", coords[1], data.device)
    _require_one_each(data, rows, columns)
    shape = shape or (_inferred_length(rows), _inferred_length(columns))
    require_in_range("row", rows, shape[0])
    require_in_range("col", columns, shape[1])
    return Pattern(shape, rows, columns), data


def _from_compressed(
    data: Tensor, indices: Any, indptr: Any, shape: Size | None
) -> tuple[Pattern, Tensor]:
    """`shape` has the major axis first."""
    minor = index_vector("indices", indices, data.device)
    pointers = index_vector("indptr", indptr, data.device)
    _require_one_each(data, minor)
    shape = shape or (max(pointers.size - 1, 0), _inferred_length(minor))
    count = require_pointers(pointers, shape[0], data.size)
    require_in_range("indices", minor[:count], shape[1])
    return Pattern(shape, None, minor[:count], pointers), data[:count]


def _from_dense(x: Tensor) -> tuple[Pattern, Tensor]:
    shape, flat = size_of(x.shape), x.reshape(-1)
    places, width = _core.true_positions(flat != 0), max(shape[1], 1)
    return Pattern(shape, places // width, places % width), pick(flat, places)


def _read_only(indices: Tensor | None) -> Tensor:
    assert indices is not None
    return _core.broadcast_to(_core.freeze(indices), indices.shape)


class _Built(Sparse):
    def __init__(
        self,
        arg1: Any,
        shape: Any = None,
        dtype: DTypeLike | None = None,
        copy: bool = False,
    ) -> None:
        shape = None if shape is None else size_of(shape)
        source = self._source(arg1, shape, dtype).asformat(self.format)
        if shape not in (None, source.shape):
            raise ValueError(f"sparse: the shape is {source.shape}, not {shape}")
        self._set(source._pattern, source._data.astype(dtype or source.dtype))

    def _source(self, given: Any, shape: Size | None, dtype: DTypeLike | None) -> Sparse:
        """`given` as a matrix in whichever format is nearest."""
        format = self.format
        if isinstance(given, Sparse):
            return given
        if is_scipys(given):
            shape, format = size_of(given.shape), given.format
            dtype = dtype or fitted(given.dtype, Device(None))
            if format in ("csr", "csc"):
                given = given.data, given.indices, given.indptr
            else:
                entries = given.tocoo()
                given = entries.data, (entries.row, entries.col)
        if not isinstance(given, tuple):
            dense = np.asarray(given) if isinstance(given, np.matrix) else given
            x = _values(dense, dtype)
            parts, format = (
                _from_dense(x.reshape(1, -1) if self._is_matrix and x.ndim < 2 else x),
                "coo",
            )
        elif not any(map(is_several, given)):
            none = _core.empty(0, int32)
            parts, format = (Pattern(size_of(given), none, none), _core.empty(0, dtype)), "coo"
        elif len(given) == 2:
            data, coords = given
            if not is_several(coords) or len(coords) != 2:
                raise ValueError("sparse: the coordinates must be a pair, of rows and columns")
            parts, format = _from_coordinates(_values(data, dtype, *coords), coords, shape), "coo"
        elif len(given) == 3 and format != "coo":
            size = (shape[1], shape[0]) if shape and format == "csc" else shape
            parts = _from_compressed(_values(given[0], dtype, *given), given[1], given[2], size)
        else:
            raise TypeError(f"{type(self).__name__}: cannot build from a tuple of {len(given)}")
        result: Sparse = self._new(*parts, format)
        return result


class _Compressed(_Built):
    @property
    def indices(self) -> Tensor:
        """The column of each entry, or in CSC its row. It is read-only."""
        return _read_only(self._pattern.minor)

    @property
    def indptr(self) -> Tensor:
        """Where each row's entries start, or in CSC each column's. It is read-only."""
        return _read_only(self._pattern.indptr)

    def sort_indices(self) -> None:
        """Sort the entries of each row, or in CSC of each column."""
        if not self._pattern.is_canonical:
            pattern, order = self._pattern.ordered
            self._set(pattern, taken(self._data, order))


class _Coordinates(_Built):
    format = "coo"

    @property
    def row(self) -> Tensor:
        """The row of each entry. It is read-only."""
        return _read_only(self._pattern.major)

    @property
    def col(self) -> Tensor:
        """The column of each entry. It is read-only."""
        return _read_only(self._pattern.minor)

    @property
    def coords(self) -> tuple[Tensor, Tensor]:
        """`row` and `col`."""
        return self.row, self.col


class sparray:
    """The base of the classes for which `*` is the elementwise product."""


class spmatrix:
    """The base of the classes for which `*` is the matrix product."""


class csr_array(_Compressed, sparray):
    """Compressed rows, from a dense or sparse matrix, a shape, or a tuple.

    The tuple is `(data, (row, col))` or `(data, indices, indptr)`. The matrix has its own copies.
    """

    format, _is_matrix = "csr", False


class csc_array(_Compressed, sparray):
    """Compressed columns, built as `csr_array` is."""

    format, _is_matrix = "csc", False


class coo_array(_Coordinates, sparray):
    """Coordinates, from a dense or sparse matrix, a shape, or `(data, (row, col))`."""

    _is_matrix = False


class csr_matrix(_Compressed, spmatrix):
    """As `csr_array`, but `*` is the matrix product."""

    format, _is_matrix = "csr", True


class csc_matrix(_Compressed, spmatrix):
    """As `csc_array`, but `*` is the matrix product."""

    format, _is_matrix = "csc", True


class coo_matrix(_Coordinates, spmatrix):
    """As `coo_array`, but `*` is the matrix product."""

    _is_matrix = True


for _kind in csr_array, csc_array, coo_array, csr_matrix, csc_matrix, coo_matrix:
    CLASSES[_kind.format, _kind._is_matrix] = _kind


def issparse(x: object) -> bool:
    """Whether `x` is a sparse array or matrix, ours or SciPy's."""
    return isinstance(x, Sparse) or is_scipys(x)


def isspmatrix(x: object) -> bool:
    """Whether `x` is of a sparse `_matrix` class, ours or SciPy's."""
    return issparse(x) and any(kind.__name__ == "spmatrix" for kind in type(x).__mro__)


def isspmatrix_csr(x: Any) -> bool:
    """Whether `x` is a `csr_matrix`."""
    return isspmatrix(x) and x.format == "csr"


def isspmatrix_csc(x: Any) -> bool:
    """Whether `x` is a `csc_matrix`."""
    return isspmatrix(x) and x.format == "csc"


def isspmatrix_coo(x: Any) -> bool:
    """Whether `x` is a `coo_matrix`."""
    return isspmatrix(x) and x.format == "coo"


def uploaded(x: Any) -> Sparse:
    """One of SciPy's matrices as ours: in the same format if we have it, and else as CSR."""
    return CLASSES[x.format if x.format in ("csc", "coo") else "csr", isspmatrix(x)](x)
