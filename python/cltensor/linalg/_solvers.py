"""Square systems: solutions, inverses and determinants, which all rest on LU with row pivoting.

`lu_factor`, `row_order`, `lu_solve` and `solve_triangular` are SciPy's, for the library's own use.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from .. import _core
from .._base.dtypes import int32
from .._base.operands import axis_tuple, conjugated
from .._base.typing import ArrayLike, HostArray
from .._core import Tensor
from .._functions.join_split import concat
from .._functions.selection import take_along_axis
from .._functions.shapes import diagonal, moveaxis
from .._functions.sorting import argsort
from .._functions.triangles import eye, tril, triu
from ._operation import Operation, Results, adjoint, floats, matrices, primitive
from ._spectral import svd

_SINGULAR = "Singular matrix"


class SlogdetResult(NamedTuple):
    """What `slogdet` returns."""

    sign: Tensor
    logabsdet: Tensor


# ---- Solutions


def _solved(operation: Operation, a: ArrayLike, b: ArrayLike, **options: bool) -> Tensor:
    """What `operation` makes of square matrices, and of one vector or a stack of matrices."""
    a, b = floats(operation.name, a, b)
    matrices(operation.name, a, square=True)
    if b.ndim == 0 or b.shape[-min(b.ndim, 2)] != a.shape[-1]:
        raise ValueError(f"linalg.{operation.name}: shapes {a.shape} and {b.shape} do not align")
    if b.ndim == 1:
        return operation(a, b[:, None], **options)[0][..., 0]
    return operation(a, b, **options)[0]


def _solve_on_device(name: str, a: Tensor, b: Tensor, **attributes: bool) -> Results:
    batch, n = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-1]
    b = _core.broadcast_to(b, batch + b.shape[-2:])
    if a.size == n * n and batch:  # one matrix is factored once, for all the columns
        columns = moveaxis(b, -2, 0)
        (x,) = _solve_on_device(name, a.reshape(n, n), columns.reshape(n, -1), **attributes)
        return (_core.asarray(moveaxis(x.reshape(columns.shape), 0, -2), None, "C"),)
    a = _core.broadcast_to(a, (*batch, n, n))
    return primitive(name, (a, b), *attributes.values(), failure=_SINGULAR)


def _solve_gradient(a: Tensor, b: Tensor, x: Tensor, g: Tensor) -> Results:
    of_b = solve(adjoint(a), g)
    return -(of_b @ adjoint(x)), of_b


_solve = Operation(
    "solve", np.linalg.solve, functools.partial(_solve_on_device, "solve"), _solve_gradient
)


def solve(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The solution of `x1 @ x == x2`, for a vector or for matrices `x2`."""
    return _solved(_solve, x1, x2)


def _substitute_on_host(a: HostArray, b: HostArray, *, lower: bool, unit: bool) -> HostArray:
    """NumPy has only the general solver, which exchanges no rows of an upper triangle."""
    way = -1 if lower else 1
    upper = np.triu(a[..., ::way, ::way])
    if unit:
        np.einsum("...ii->...i", upper)[...] = 1
    return np.ascontiguousarray(np.linalg.solve(upper, b[..., ::way, :])[..., ::way, :])


def _substitution_gradient(
    a: Tensor, b: Tensor, x: Tensor, g: Tensor, *, lower: bool, unit: bool
) -> Results:
    of_b = solve_triangular(adjoint(a), g, lower=not lower, unit_diagonal=unit)
    of_a = -(of_b @ adjoint(x))
    return tril(of_a, -unit) if lower else triu(of_a, unit), of_b


_substitute = Operation(
    "solve_triangular",
    _substitute_on_host,
    functools.partial(_solve_on_device, "solve_triangular"),
    _substitution_gradient,
    host_takes="small",
)


def solve_triangular(
    a: ArrayLike, b: ArrayLike, /, *, lower: bool = False, unit_diagonal: bool = False
) -> Tensor:
    """As `solve`, for one triangle of `a`. Nothing else is read, nor a `unit_diagonal`."""
    return _solved(_substitute, a, b, lower=bool(lower), unit=bool(unit_diagonal))


def divide_by_adjoint(x: Tensor, upper: Tensor) -> Tensor:
    """`x` times the inverse of the adjoint of an upper triangle."""
    return adjoint(solve_triangular(upper, adjoint(x)))


def tensorsolve(a: ArrayLike, b: ArrayLike, /, axes: Sequence[int] | None = None) -> Tensor:
    """The solution of `tensordot(a, x, x.ndim) == b`, after moving `axes` of `a` to the end."""
    a, b = floats("tensorsolve", a, b)
    if axes is not None:
        a = moveaxis(a, axis_tuple(tuple(axes), a.ndim), tuple(range(-len(axes), 0)))
    size = math.prod(a.shape[b.ndim :])
    if a.size != size * size:
        raise LinAlgError(f"linalg.tensorsolve: shape {a.shape} is not square after {b.ndim} axes")
    return solve(a.reshape(size, size), b.reshape(-1)).reshape(a.shape[b.ndim :])


# ---- Inverses

_inv = Operation(
    "inv",
    np.linalg.inv,
    lambda a: primitive("solve", (a,), failure=_SINGULAR),
    lambda a, x, g: -(adjoint(x) @ g @ adjoint(x)),
)


def inv(x: ArrayLike, /) -> Tensor:
    """The inverse of each matrix."""
    return _inv(matrices("inv", x, square=True))[0]


def tensorinv(a: ArrayLike, /, ind: int = 2) -> Tensor:
    """The inverse of `a` under `tensordot` over `ind` axes. Its first `ind` axes come last."""
    a = _core.asarray(a)
    if ind <= 0:
        raise ValueError(f"linalg.tensorinv: ind must be positive, not {ind}")
    square = a.reshape(math.prod(a.shape[:ind]), math.prod(a.shape[ind:]))
    return inv(square).reshape(a.shape[ind:] + a.shape[:ind])


# ---- LU


def _lu_gradient(a: Tensor, both: Tensor, pivots: Tensor, g: Tensor, _: None) -> Tensor:
    """The rows or columns beyond the leading square are triangular solutions, which come first."""
    k = pivots.shape[-1]
    square, beside, under = both[..., :k, :k], both[..., :k, k:], both[..., k:, :k]
    lower, upper = tril(square, -1) + eye(k, dtype=a.dtype, device=a.device), triu(square)
    of_beside = solve_triangular(adjoint(lower), g[..., :k, k:])
    of_under = divide_by_adjoint(g[..., k:, :k], upper)
    of_lower = g[..., :k, :k] - of_beside @ adjoint(beside)
    of_upper = g[..., :k, :k] - adjoint(under) @ of_under
    inner = tril(adjoint(lower) @ of_lower, -1) + triu(of_upper @ adjoint(upper))
    of_square = divide_by_adjoint(solve_triangular(adjoint(lower), inner), upper)
    rows = a.shape[-2]
    whole = concat([of_square, of_under], -2) if rows > k else concat([of_square, of_beside], -1)
    return take_along_axis(whole, argsort(row_order(pivots, rows))[..., None], -2)


_lu = Operation(
    "lu_factor",
    lambda a: (a.copy(), np.empty((*a.shape[:-2], min(a.shape[-2:])), int32)),
    lambda a: primitive("lu", (a,)),
    _lu_gradient,
    host_takes="nothing",
)


def lu_factor(a: ArrayLike, /) -> Results:
    """L, without its unit diagonal, and U in one matrix; and the row that each step exchanged.

    A singular matrix is no error: U then has a zero on its diagonal.
    """
    return _lu(matrices("lu_factor", a))


def row_order(pivots: Tensor, rows: int) -> Tensor:
    """The permutation that `pivots` make: row `i` of `L @ U` is row `order[i]` of the matrix."""
    *batch, steps = pivots.shape
    (order,) = _core.call(
        "row_order", (pivots.astype(int32).reshape(math.prod(batch), steps),), rows
    )
    return order.reshape(*batch, rows)


def lu_solve(both: Tensor, pivots: Tensor, b: Tensor, /) -> Tensor:
    """As `solve`, given what `lu_factor` returned."""
    order = row_order(pivots, both.shape[-2])[..., None]
    columns = b[:, None] if b.ndim == 1 else b
    order, columns = (
        x[(None,) * (max(order.ndim, columns.ndim) - x.ndim)] for x in (order, columns)
    )
    y = solve_triangular(both, take_along_axis(columns, order, -2), lower=True, unit_diagonal=True)
    x = solve_triangular(both, y)
    return x[..., 0] if b.ndim == 1 else x


# ---- Determinants


def _slogdet_on_device(a: Tensor) -> Results:
    both, pivots = primitive("lu", (a,))
    factors = diagonal(both, 0, -2, -1)
    signs = _core.sign(factors)
    signs = _core.where(pivots == _core.iota(a.shape[-1], a.device), signs, -signs)
    # Adding 0 makes a zero positive, and the last `sign` takes out a complex product's drift.
    return _core.sign(signs.prod(-1) + 0), _core.log(abs(factors)).sum(-1)


def _slogdet_gradient(a: Tensor, sign: Tensor, _: Tensor, of_sign: Tensor, g: Tensor) -> Tensor:
    if a.dtype.kind == "c":
        g = g + 1j * _core.imag(of_sign * conjugated(sign))
    return g[..., None, None] * adjoint(inv(a))


def _det_on_device(a: Tensor) -> Results:
    sign, logarithm = _slogdet_on_device(a)
    return (sign * _core.exp(logarithm),)


def _cofactors(a: Tensor) -> Tensor:
    """The conjugates of the cofactors, which a singular matrix has too."""
    u, s, vh = svd(a)
    is_own = eye(s.shape[-1], dtype=bool, device=a.device)
    others = _core.where(is_own, 1, s[..., None, :]).prod(-1)
    return conjugated(det(u @ vh))[..., None, None] * _core.matmul(u * others[..., None, :], vh)


def _det_gradient(a: Tensor, determinant: Tensor, g: Tensor) -> Tensor:
    try:
        return (g * conjugated(determinant))[..., None, None] * adjoint(inv(a))
    except LinAlgError:
        return g[..., None, None] * _cofactors(a)


_slogdet = Operation("slogdet", np.linalg.slogdet, _slogdet_on_device, _slogdet_gradient)
_det = Operation("det", np.linalg.det, _det_on_device, _det_gradient)


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """The sign of each determinant, and the logarithm of its absolute value."""
    return SlogdetResult(*_slogdet(matrices("slogdet", x, square=True)))


def det(x: ArrayLike, /) -> Tensor:
    """The determinant of each matrix."""
    return _det(matrices("det", x, square=True))[0]
