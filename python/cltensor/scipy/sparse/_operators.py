"""Linear operators: matrices that are known only by their products with tensors."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import _core
from ..._base.dtypes import int8
from ..._base.operands import conjugated, operand, promote
from ..._base.typing import ArrayLike, DTypeLike
from ..._core import Tensor
from ..._functions.join_split import stack
from ._formats import uploaded
from ._matrix import Sparse, is_scipys
from ._pattern import size_of

Product = Callable[[Tensor], Any]


class LinearOperator:
    """A matrix given by functions of tensors. A subclass defines `_matvec` or `_matmat` instead."""

    ndim = 2
    __array_ufunc__ = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        setup = self._from_functions if type(self) is LinearOperator else self._from_subclass
        setup(*args, **kwargs)

    def _from_subclass(self, dtype: DTypeLike | None, shape: Any) -> None:
        self.dtype: Any = None if dtype is None else np.dtype(dtype)
        self.shape = size_of(shape)

    def _from_functions(
        self,
        shape: Any,
        matvec: Product | None,
        rmatvec: Product | None = None,
        matmat: Product | None = None,
        dtype: DTypeLike | None = None,
        rmatmat: Product | None = None,
    ) -> None:
        self._from_subclass(dtype, shape)
        given = dict(_matvec=matvec, _rmatvec=rmatvec, _matmat=matmat, _rmatmat=rmatmat)
        vars(self).update({name: each for name, each in given.items() if each is not None})
        if dtype is None:
            self.dtype = self.matvec(_core.full(self.shape[1], 0, int8)).dtype

    def _apply(self, name: str, value: ArrayLike) -> Tensor:
        """The product `name`, through the function for the other rank if it has none itself."""
        x, is_vector = _core.asarray(value), name.endswith("vec")
        rows, columns = self.shape[::-1] if name.startswith("r") else self.shape
        allowed = [(columns,), (columns, 1)] if is_vector else [(columns, *x.shape[-1:])]
        if x.shape not in allowed:
            raise ValueError(f"{name}: shapes {(rows, columns)} and {x.shape} do not align")
        other = getattr(self, f"_{name[:-3]}{'mat' if is_vector else 'vec'}", None)
        if own := getattr(self, f"_{name}", None):
            y = own(x)
        elif other and is_vector:
            y = other(x.reshape(columns, 1))
        elif other:
            y = stack([operand(other(column), x.device).reshape(rows) for column in x.T], 1)
        elif name.startswith("r") and hasattr(self, "_adjoint"):
            y = self._adjoint()._apply(name[1:], x)
        else:
            raise NotImplementedError(f"this LinearOperator has no {name}")
        return operand(y, x.device).reshape(rows, *x.shape[1:])

    def matvec(self, x: ArrayLike) -> Tensor:
        """The product with a vector."""
        return self._apply("matvec", x)

    def rmatvec(self, x: ArrayLike) -> Tensor:
        """The product of the adjoint with a vector."""
        return self._apply("rmatvec", x)

    def matmat(self, X: ArrayLike) -> Tensor:
        """The product with a matrix."""
        return self._apply("matmat", X)

    def rmatmat(self, X: ArrayLike) -> Tensor:
        """The product of the adjoint with a matrix."""
        return self._apply("rmatmat", X)

    def adjoint(self) -> "LinearOperator":
        """The conjugate transpose."""
        return LinearOperator(
            self.shape[::-1], self.rmatvec, self.matvec, self.rmatmat, self.dtype, self.matmat
        )

    def transpose(self) -> "LinearOperator":
        """The transpose."""
        return LinearOperator(
            self.shape[::-1],
            lambda x: conjugated(self.rmatvec(conjugated(x))),
            lambda x: conjugated(self.matvec(conjugated(x))),
            dtype=self.dtype,
        )

    H = property(adjoint)
    T = property(transpose)

    def dot(self, x: Any) -> Any:
        """The product with a number, a vector, a matrix or another operator."""
        if isinstance(x, LinearOperator | Sparse):
            right = aslinearoperator(x)
            if self.shape[1] != right.shape[0]:
                raise ValueError(f"dot: shapes {self.shape} and {right.shape} do not align")
            return LinearOperator(
                (self.shape[0], right.shape[1]),
                lambda v: self.matvec(right.matvec(v)),
                lambda v: right.rmatvec(self.rmatvec(v)),
                dtype=promote([self.dtype, right.dtype]),
            )
        if np.isscalar(x):
            number: Any = x
            return LinearOperator(
                self.shape,
                lambda v: self.matvec(v) * number,
                lambda v: self.rmatvec(v) * number.conjugate(),
                dtype=np.result_type(self.dtype, number),
            )
        x = _core.asarray(x)
        return self.matvec(x) if x.ndim == 1 else self.matmat(x)

    __call__ = __mul__ = dot

    def __matmul__(self, x: Any) -> Any:
        if np.isscalar(x):
            raise ValueError("matmul: an operand is a number: use *")
        return self.dot(x)

    def __rmatmul__(self, x: Any) -> Any:
        if isinstance(x, Sparse):
            return aslinearoperator(x).dot(self)
        return self.transpose().dot(_core.asarray(x).T).T

    def __rmul__(self, x: Any) -> Any:
        return self.dot(x) if np.isscalar(x) else self.__rmatmul__(x)

    def __truediv__(self, x: Any) -> Any:
        return self.dot(1 / x) if np.ndim(x) == 0 else NotImplemented

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, LinearOperator):
            return NotImplemented
        if self.shape != other.shape:
            raise ValueError(f"cannot add operators of shapes {self.shape} and {other.shape}")
        return LinearOperator(
            self.shape,
            lambda v: self.matvec(v) + other.matvec(v),
            lambda v: self.rmatvec(v) + other.rmatvec(v),
            dtype=promote([self.dtype, other.dtype]),
        )

    def __pow__(self, n: Any) -> Any:
        if self.shape[0] != self.shape[1] or operator.index(n) < 0:
            raise ValueError(f"an operator of shape {self.shape} has no power {n}")

        def repeated(product: Product) -> Product:
            return lambda v: functools.reduce(lambda x, _: product(x), range(n), v.copy())

        return LinearOperator(
            self.shape, repeated(self.matvec), repeated(self.rmatvec), dtype=self.dtype
        )

    def __neg__(self) -> Any:
        return self.dot(-1)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.dtype} with shape {self.shape}>"


def aslinearoperator(A: Any) -> LinearOperator:
    """A dense or sparse matrix, or anything with `shape` and `matvec`, as a `LinearOperator`."""
    if isinstance(A, LinearOperator):
        return A
    if hasattr(A, "matvec") and hasattr(A, "shape"):
        rmatvec, dtype = getattr(A, "rmatvec", None), getattr(A, "dtype", None)
        return LinearOperator(A.shape, A.matvec, rmatvec, dtype=dtype)
    matrix: Any = uploaded(A) if is_scipys(A) else A if isinstance(A, Sparse) else _core.asarray(A)

    def forward(x: Tensor) -> Any:
        return matrix @ x

    def backward(x: Tensor) -> Any:
        return conjugated(conjugated(x).T @ matrix).T

    return LinearOperator(matrix.shape, forward, backward, forward, matrix.dtype, backward)
