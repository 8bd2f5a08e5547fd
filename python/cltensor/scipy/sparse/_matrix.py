"""What sparse matrices of every format share: their arithmetic, on a pattern and its values."""

import importlib
import operator
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from ... import _core
from ..._array.offsets import offsets_along, pick
from ..._base.dtypes import int8, int64
from ..._base.operands import (
    axis_tuple,
    common_dtype,
    conjugated,
    floating,
    memory_order,
    operand,
    require_choice,
    written,
)
from ..._base.settings import no_grad
from ..._base.typing import DType, DTypeLike
from ..._core import Device, Tensor
from ..._functions.join_split import concat
from ..._functions.sorting import searchsorted
from ..._tools.custom_gradient import is_tracked
from ._host_members import HostMembers
from ._pattern import Pattern, Size
from ._product import taken

# The public classes, by their format and whether they are matrices rather than arrays.
CLASSES: dict[tuple[str, bool], type["Sparse"]] = {}


def is_scipys(x: object) -> bool:
    """Whether `x` is one of SciPy's sparse matrices. This does not import SciPy."""
    return any(kind.__module__ == "scipy.sparse._base" for kind in type(x).__mro__)


def _is_number(x: object) -> bool:
    if isinstance(x, Tensor | np.ndarray):
        return not x.ndim
    return isinstance(x, int | float | complex | np.generic)


def _is_dense(x: object) -> bool:
    return _is_number(x) or isinstance(x, Tensor | np.ndarray | list | tuple)


class Sparse(HostMembers):
    """A pattern, and a value for each of its entries."""

    format: ClassVar[str]
    ndim: ClassVar[int] = 2
    _is_matrix: ClassVar[bool]
    __array_ufunc__ = None  # so that an ndarray leaves its operators to ours
    __array_priority__ = 10.1

    def __init__(self, source: Any) -> None:
        raise NotImplementedError

    def _set(self, pattern: Pattern, data: Tensor) -> Self:
        """Take `data`, of which nobody else has a view."""
        self._pattern, self._data = pattern, data
        self._arranged: dict[bool, Tensor] = {}  # for products, by `is_transposed`
        return self

    def _new(self, pattern: Pattern, data: Tensor, format: str | None = None) -> Any:
        kind = CLASSES[format or self.format, self._is_matrix]
        return kind.__new__(kind)._set(pattern, data.copy())

    def _like(self, data: Tensor) -> Self:
        result: Self = self._new(self._pattern, data)
        return result

    def __getstate__(self) -> tuple[Pattern, Tensor]:
        return self._pattern, self._data

    def __setstate__(self, state: tuple[Pattern, Tensor]) -> None:
        self._set(state[0], state[1].copy())

    # ---- Attributes

    @property
    def data(self) -> Tensor:
        """The stored values, which may be written to."""
        self._arranged.clear()
        return self._data[...]

    @data.setter
    def data(self, value: Any) -> None:
        data = self._dense(value)
        if data.shape != self._data.shape:
            raise ValueError(f"sparse: data must have shape {self._data.shape}, not {data.shape}")
        is_own = data._storage_id == self._data._storage_id and data.strides == self._data.strides
        if not (is_own and data.dtype == self.dtype):  # `data *= 2` assigns what it has written
            self._set(self._pattern, data.copy())

    @property
    def shape(self) -> Size:
        """The numbers of rows and columns."""
        major, minor = self._pattern.shape
        return (minor, major) if self.format == "csc" else (major, minor)

    @property
    def dtype(self) -> DType:
        """That of the values."""
        return self._data.dtype

    @property
    def device(self) -> Device:
        """Where the matrix is."""
        return self._data.device

    @property
    def nnz(self) -> int:
        """The number of stored values, with any that are zero."""
        return self._data.size

    size = nnz

    @property
    def has_canonical_format(self) -> bool:
        """Whether the entries are sorted, and no two share a place."""
        return self._pattern.is_canonical

    def __repr__(self) -> str:
        name = type(self).__name__
        return f"<{name} of {self.dtype} with {self.nnz} stored elements and shape {self.shape}>"

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        raise TypeError("a sparse matrix is no array: use toarray(), or get() for SciPy's matrix")

    def _by(self, format: str) -> Pattern:
        """The pattern whose major index is that of `format`."""
        is_same = (format == "csc") == (self.format == "csc")
        return self._pattern if is_same else self._pattern.swapped

    def _dense(self, value: Any) -> Tensor:
        x = operand(np.asarray(value) if isinstance(value, np.matrix) else value, self.device)
        if x.device != self.device:
            raise ValueError(f"sparse: operands are on {self.device} and {x.device}")
        return x

    def _sparse(self, other: Any) -> "Sparse | None":
        if is_scipys(other):
            with self.device:
                other = CLASSES["csr", self._is_matrix](other)
        if isinstance(other, Sparse) and other.device != self.device:
            raise ValueError(f"sparse: operands are on {self.device} and {other.device}")
        return other if isinstance(other, Sparse) else None

    # ---- Conversions

    def asformat(self, format: str | None, copy: bool = False) -> Any:
        """The matrix as "csr", "csc" or "coo". A compressed result has no duplicates."""
        if format in (None, self.format):
            return self.copy() if copy else self
        if format in ("bsr", "dia", "dok", "lil"):
            return getattr(self, f"to{format}")()  # SciPy's, on the host
        require_choice("asformat", "format", format, ("csr", "csc", "coo"))
        assert format is not None
        pattern = self._by(format)
        if format == "coo":
            return self._new(Pattern(self.shape, pattern.major, pattern.minor), self._data, format)
        return self._new(*pattern.merged(self._data), format)

    def tocsr(self, copy: bool = False) -> Any:
        """The matrix in compressed rows."""
        return self.asformat("csr", copy)

    def tocsc(self, copy: bool = False) -> Any:
        """The matrix in compressed columns."""
        return self.asformat("csc", copy)

    def tocoo(self, copy: bool = False) -> Any:
        """The matrix as coordinates."""
        return self.asformat("coo", copy)

    def toarray(self, order: str | None = None, out: Tensor | None = None) -> Tensor:
        """The dense tensor."""
        if order is not None and out is not None:
            raise ValueError("toarray: give order or out, not both")
        entries, (rows, columns) = self._by("coo"), self.shape
        flat = _core.full(rows * columns, 0, self.dtype, self.device)
        if self.nnz:
            _core.add.at(flat, entries.major.astype(int64) * columns + entries.minor, self._data)
        order = memory_order("toarray", order, "FC" if self.format == "csc" else "CF")
        return written("toarray", _core.asarray(flat.reshape(rows, columns), None, order), out)

    todense = toarray

    def get(self) -> Any:
        """A copy on the host, as SciPy's class of the same name."""
        module = importlib.import_module("scipy.sparse")
        pattern, data = self._pattern, self._data.numpy()
        kind = getattr(module, f"{self.format}_{'matrix' if self._is_matrix else 'array'}")
        if pattern.indptr is None:
            return kind((data, (pattern.major.numpy(), pattern.minor.numpy())), self.shape)
        return kind((data, pattern.minor.numpy(), pattern.indptr.numpy()), self.shape)

    def copy(self) -> Self:
        """A matrix with its own values."""
        return self._like(self._data)

    def astype(self, dtype: DTypeLike, casting: Any = "unsafe", copy: bool = True) -> Self:
        """The matrix with values of `dtype`."""
        if not np.can_cast(self.dtype, dtype, casting):
            raise TypeError(f"astype: cannot cast {self.dtype} to {dtype} by the rule {casting!r}")
        if np.dtype(dtype) == self.dtype:
            return self.copy() if copy else self
        return self._mapped(lambda data: data.astype(dtype))

    def transpose(self, axes: object = None, copy: bool = False) -> Any:
        """The transpose, which has its own values. That of CSR is CSC, and the reverse."""
        if axes not in (None, (1, 0)):
            raise ValueError(f"transpose: axes must be None or (1, 0), not {axes}")
        if self.format == "coo":
            return self._new(self._pattern.swapped, self._data)
        return self._new(self._pattern, self._data, "csr" if self.format == "csc" else "csc")

    @property
    def T(self) -> Any:
        """The transpose."""
        return self.transpose()

    def sum_duplicates(self) -> None:
        """Sort the entries, and add up those that share a place."""
        if not self._pattern.is_canonical:
            pattern, data = self._pattern.merged(self._data)
            is_coo = self.format == "coo"
            self._set(
                Pattern(self.shape, pattern.major, pattern.minor) if is_coo else pattern, data
            )

    def eliminate_zeros(self) -> None:
        """Drop the entries that are zero."""
        kept = _core.true_positions(self._data != 0)
        if kept.size < self.nnz:
            self._set(self._pattern.subset(kept), pick(self._data, kept))

    def nonzero(self) -> tuple[Tensor, Tensor]:
        """The rows and columns of the entries that are not zero."""
        entries, kept = self._by("coo"), _core.true_positions(self._data != 0)
        return pick(entries.major, kept), pick(entries.minor, kept)

    # ---- Functions of each value

    def _mapped(self, function: Callable[[Tensor], Tensor]) -> Self:
        """For a function that is not linear, and so must see each place's total."""
        result = self.copy()
        result.sum_duplicates()
        return result._like(function(result._data))

    def conjugate(self, copy: bool = True) -> Self:
        """The complex conjugate."""
        return self._like(conjugated(self._data)) if copy or self.dtype.kind == "c" else self

    conj = conjugate

    @property
    def real(self) -> Self:
        """The real parts."""
        return self._like(self._data.real)

    @property
    def imag(self) -> Self:
        """The imaginary parts."""
        return self._like(self._data.imag)

    def power(self, n: Any, dtype: DTypeLike | None = None) -> Self:
        """Each stored value to the power of a number."""
        if not _is_number(n) or n == 0:
            raise NotImplementedError(f"power: the exponent must be a number other than 0, not {n}")
        return self._mapped(lambda data: (data if dtype is None else data.astype(dtype)) ** n)

    def __pow__(self, n: Any) -> Any:
        if not self._is_matrix:
            return self.power(n)
        if self.shape[0] != self.shape[1] or operator.index(n) < 0:
            raise ValueError(f"sparse: a matrix of shape {self.shape} has no power {n}")
        places = _core.iota(self.shape[0], self.device)
        ones = _core.full(places.shape, 1, self.dtype, self.device)
        result = self._assembled(self.shape, places, places, ones)
        for digit in f"{n:b}":
            result = result @ result @ self if digit == "1" else result @ result
        return result

    def __bool__(self) -> bool:
        if self.shape != (1, 1):
            raise ValueError(f"the truth of a sparse matrix of shape {self.shape} is ambiguous")
        return self.nnz != 0

    def __abs__(self) -> Self:
        return self._mapped(abs)

    def __neg__(self) -> Self:
        return self._like(-self._data)

    def __truediv__(self, other: Any) -> Any:
        if _is_number(other):
            return self._like(self._data / other)
        return self._with_dense(operator.truediv, other) if _is_dense(other) else NotImplemented

    def __imul__(self, other: Any) -> Any:
        if not _is_number(other):
            return NotImplemented
        self.data *= other
        return self

    def __itruediv__(self, other: Any) -> Any:
        if not _is_number(other):
            return NotImplemented
        self.data /= other
        return self

    # ---- Reductions

    def diagonal(self, k: int = 0) -> Tensor:
        """The diagonal that is `k` above the main one."""
        entries, (rows, columns) = self._by("coo"), self.shape
        length = max(min(rows + min(k, 0), columns - max(k, 0)), 0)
        result = _core.full(length, 0, self.dtype, self.device)
        if length and (kept := _core.true_positions(entries.minor - entries.major == k)).size:
            places = pick(entries.major if k >= 0 else entries.minor, kept)
            _core.add.at(result, places, pick(self._data, kept))
        return result

    def trace(self, offset: int = 0) -> Tensor:
        """The sum of a diagonal."""
        return self.diagonal(offset).sum()

    def sum(
        self, axis: Any = None, dtype: DTypeLike | None = None, out: Tensor | None = None
    ) -> Tensor:
        """The sum of all elements, or along `axis`, which a `_matrix` keeps with length 1."""
        axes, wide = axis_tuple(axis, 2), self._data[:0].sum().dtype
        if len(axes) == 2:
            result = self._data.sum()
        else:
            (axis,) = axes
            ones = _core.full(self.shape[axis], 1, wide, self.device)
            result = self._times(ones, is_transposed=axis == 0)
            if self._is_matrix:
                result = result[:, None] if axis else result[None]
        return written("sum", result if dtype is None else result.astype(dtype), out)

    def mean(
        self, axis: Any = None, dtype: DTypeLike | None = None, out: Tensor | None = None
    ) -> Tensor:
        """The mean of all elements, or along `axis`, with the zeros."""
        count = float(np.prod([float(self.shape[each]) for each in axis_tuple(axis, 2)]))
        result = self._like(floating(self._data)).sum(axis) / count
        return written("mean", result if dtype is None else result.astype(dtype), out)

    # ---- Sums and elementwise products

    def _assembled(self, shape: Size, rows: Tensor, columns: Tensor, data: Tensor) -> Any:
        """The compressed sum of these entries, without zeros."""
        result = self._new(Pattern(shape, rows, columns), data, "coo")
        result = result.asformat("csc" if self.format == "csc" else "csr")
        result.eliminate_zeros()
        return result

    def _joined(self, other: "Sparse") -> tuple[Pattern, Tensor]:
        """The entries of both matrices, with at most one from each in any place."""
        if other.shape != self.shape:
            raise ValueError(f"sparse: the shapes {self.shape} and {other.shape} differ")
        (a, x), (b, y) = (each._by("csr").merged(each._data) for each in (self, other))
        rows, columns = concat([a.major, b.major]), concat([a.minor, b.minor])
        return Pattern(self.shape, rows, columns), concat([x, y])

    def __add__(self, other: Any) -> Any:
        if _is_number(other):
            if other != 0:
                raise NotImplementedError("sparse: cannot add a number other than 0")
            return self.copy()
        if (sparse := self._sparse(other)) is None:
            return self.toarray() + self._dense(other) if _is_dense(other) else NotImplemented
        both, data = self._joined(sparse)
        return self._assembled(self.shape, both.major, both.minor, data)

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        if _is_number(other):
            return self + other
        if (sparse := self._sparse(other)) is None:
            return self.toarray() - self._dense(other) if _is_dense(other) else NotImplemented
        dtype = common_dtype([self._data, sparse._data])
        if dtype.kind == "b":  # As in SciPy, the result is true where the two differ.
            return (self.astype(int8) - sparse.astype(int8)).astype(dtype)
        return self + sparse._mapped(lambda data: -data.astype(dtype))

    def __rsub__(self, other: Any) -> Any:
        if _is_number(other):
            return -self + other
        if (sparse := self._sparse(other)) is None:
            return self._dense(other) - self.toarray() if _is_dense(other) else NotImplemented
        return sparse - self

    def _with_dense(self, function: Callable[[Tensor, Tensor], Tensor], other: Any) -> Any:
        dense, result = _core.broadcast_to(self._dense(other), self.shape), self.tocsr().tocoo()
        entries = result._pattern
        places = {0: entries.major.astype(int64), 1: entries.minor.astype(int64)}
        offsets = offsets_along(dense, places).reshape(-1)
        return result._like(function(result._data, _core.gather(dense, offsets)))

    def multiply(self, other: Any) -> Any:
        """The elementwise product with a number, a dense operand that broadcasts, or a matrix."""
        if _is_number(other):
            return self._like(self._data * other)
        if (sparse := self._sparse(other)) is None:
            return self._with_dense(operator.mul, other)
        joined, data = self._joined(sparse)
        both, order = joined.ordered  # in which the entries that share a place are neighbours
        data = taken(data, order)
        rows, columns = both.major, both.minor
        is_paired = (rows[1:] == rows[:-1]) & (columns[1:] == columns[:-1])
        # A lone entry meets a zero, which leaves NaN of an infinity. A pair's second is dropped.
        product = data * False
        product[:-1] = _core.where(is_paired, data[:-1] * data[1:], product[:-1])
        product[1:] = _core.where(is_paired, False, product[1:])
        kept = _core.true_positions(product != 0)
        return self._assembled(self.shape, *(pick(x, kept) for x in (rows, columns, product)))

    # ---- Matrix products

    def _times(self, x: Tensor, *, is_transposed: bool = False) -> Tensor:
        """This matrix or its transpose, times a vector or a matrix that fits."""
        dtype = common_dtype([self._data, x])
        if not (self.nnz and x.size):
            return _core.full((self.shape[is_transposed], *x.shape[1:]), 0, dtype, self.device)
        layout = self._by("csc" if is_transposed else "csr").layout
        if is_tracked(self._data) or _core.count_views(self._data) > 1:
            values = layout.arranged(self._data)  # whoever holds `data` may write to it any time
        elif is_transposed in self._arranged:
            values = self._arranged[is_transposed]
        else:
            with no_grad():
                values = self._arranged[is_transposed] = layout.arranged(self._data)
            _core.realize(values)
        product = layout.multiply(values.astype(dtype, copy=False), x.astype(dtype, copy=False))
        return product.astype(dtype, copy=False)

    def _times_sparse(self, other: "Sparse") -> Any:
        """List the product of each entry with each of the row that it meets, and add them up."""
        a, b = self._by("coo"), other.tocsr()
        shape, indptr = (self.shape[0], other.shape[1]), b._pattern.indptr.astype(int64)
        inner = a.minor.astype(int64)
        ends = pick(indptr, inner + 1)
        limits = (ends - pick(indptr, inner)).cumsum()
        terms = _core.iota(int(limits[-1]) if self.nnz else 0, self.device)
        left = searchsorted(limits, terms, "right")
        right = terms + pick(ends - limits, left)
        data = pick(self._data, left) * pick(b._data, right)
        return self._assembled(shape, pick(a.major, left), pick(b._pattern.minor, right), data)

    def __matmul__(self, other: Any) -> Any:
        x = other if type(other) is Tensor else self._sparse(other)
        if not isinstance(x, Sparse):
            if not _is_dense(other):
                return NotImplemented
            x = self._dense(other)
        if x.ndim not in (1, 2) or x.shape[0] != self.shape[1]:
            raise ValueError(f"matmul: shapes {self.shape} and {x.shape} do not align")
        return self._times_sparse(x) if isinstance(x, Sparse) else self._times(x)

    def __rmatmul__(self, other: Any) -> Any:
        if (sparse := self._sparse(other)) is not None:
            return sparse @ self
        if not _is_dense(other):
            return NotImplemented
        x = self._dense(other)
        if x.ndim not in (1, 2) or x.shape[-1] != self.shape[0]:
            raise ValueError(f"matmul: shapes {x.shape} and {self.shape} do not align")
        return self._times(x.T, is_transposed=True).T

    def dot(self, other: Any) -> Any:
        """The matrix product, or the product with a number."""
        return self.multiply(other) if _is_number(other) else self @ other

    def __mul__(self, other: Any) -> Any:
        if not (_is_dense(other) or isinstance(other, Sparse) or is_scipys(other)):
            return NotImplemented
        return self.dot(other) if self._is_matrix else self.multiply(other)

    def __rmul__(self, other: Any) -> Any:
        is_product = self._is_matrix and not _is_number(other)
        return self.__rmatmul__(other) if is_product else self.__mul__(other)
