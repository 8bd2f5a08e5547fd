"""LU, Cholesky and triangular solutions, under SciPy's signatures.

The `overwrite_` arguments only permit an operand to be destroyed, and none ever is.
"""

import importlib
import warnings
from typing import Any

from ... import _core
from ..._base.dtypes import float32
from ..._base.operands import conjugated, floating, operand, operands, require_choice
from ..._base.typing import ArrayLike
from ..._core import Tensor
from ..._functions.selection import take_along_axis
from ..._functions.shapes import diagonal, with_ndim
from ..._functions.sorting import argsort
from ...linalg import _factorisations, _solvers
from ...linalg._operation import adjoint


def _checked(name: str, check_finite: bool, *values: ArrayLike) -> list[Tensor]:
    # As in SciPy, float32 holds every dtype of up to 16 bits.
    tensors = [x.astype(float32) if x.itemsize <= 2 else floating(x) for x in operands(values)]
    if check_finite and not all(_core.isfinite(x).all() for x in tensors):
        raise ValueError(f"{name}: array must not contain infs or NaNs")
    return tensors


def _require_square(name: str, a: Tensor) -> None:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"{name}: expected a square matrix, not the shape {a.shape}")


def _require_system(name: str, a: Tensor, b: Tensor) -> None:
    _require_square(name, a)
    if not b.ndim or b.shape[-min(b.ndim, 2)] != a.shape[-1]:
        raise ValueError(f"{name}: shapes {a.shape} and {b.shape} do not align")


def _columns(b: Tensor) -> Tensor:
    return b[:, None] if b.ndim == 1 else b


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Solve with one triangle of `a`, or with its transpose ("T" or 1) or adjoint ("C" or 2)."""
    require_choice("solve_triangular", "trans", trans, (0, 1, 2, "N", "T", "C"))
    a, b = _checked("solve_triangular", check_finite, a, b)
    _require_system("solve_triangular", a, b)
    if trans not in (0, "N"):
        a, lower = a.mT if trans in (1, "T") else adjoint(a), not lower
    return _solvers.solve_triangular(a, b, lower=lower, unit_diagonal=unit_diagonal)


def _warn_of_singularity() -> None:
    try:
        category = importlib.import_module("scipy.linalg").LinAlgWarning
    except ImportError:
        category = RuntimeWarning  # its base
    warnings.warn("lu_factor: a pivot is exactly zero. Singular matrix.", category, stacklevel=3)


def lu_factor(
    a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Tensor, Tensor]:
    """L, without its unit diagonal, and U in one matrix; and the row that each step exchanged."""
    both, pivots = _solvers.lu_factor(*_checked("lu_factor", check_finite, a))
    if (diagonal(both, 0, -2, -1) == 0).any():
        _warn_of_singularity()
    return both, pivots


def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Solve with what `lu_factor` gave, or with the matrix's transpose (1) or adjoint (2)."""
    require_choice("lu_solve", "trans", trans, (0, 1, 2))
    both, b = operands((lu_and_piv[0], b))
    (both,), (b,) = _checked("lu_solve", False, both), _checked("lu_solve", check_finite, b)
    _require_system("lu_solve", both, b)
    pivots, n = operand(lu_and_piv[1], both.device), both.shape[-1]
    fits = pivots.dtype.kind in "iu" and pivots.shape == both.shape[:-1]
    if not fits or not _core.are_within((pivots, 0, max(n - 1, 0))):
        raise ValueError(f"lu_solve: the pivots are not those of a matrix of shape {both.shape}")
    if not trans:
        return _solvers.lu_solve(both, pivots, b)
    both = both.mT if trans == 1 else conjugated(both.mT)
    y = _solvers.solve_triangular(both, _columns(b), lower=True)
    y = _solvers.solve_triangular(both, y, unit_diagonal=True)
    order = argsort(_solvers.row_order(pivots, n))[..., None]
    x = take_along_axis(y, order[(None,) * (y.ndim - order.ndim)], -2)
    return x[..., 0] if b.ndim == 1 else x


def cholesky(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Tensor:
    """The upper or `lower` Cholesky factor, from that triangle of `a`."""
    a = with_ndim(_checked("cholesky", check_finite, a)[0], 2)
    _require_square("cholesky", a)
    return _factorisations.cholesky(a, upper=not lower)


def cho_factor(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Tensor, bool]:
    """The Cholesky factor and `lower`, for `cho_solve`."""
    return cholesky(a, lower, overwrite_a, check_finite), lower


def cho_solve(
    c_and_lower: tuple[ArrayLike, Any],
    b: ArrayLike,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Solve with what `cho_factor` gave."""
    factor, b = _checked("cho_solve", check_finite, c_and_lower[0], b)
    _require_system("cho_solve", factor, b)
    lower = factor if c_and_lower[1] else adjoint(factor)
    y = _solvers.solve_triangular(lower, _columns(b), lower=True)
    x = _solvers.solve_triangular(adjoint(lower), y)
    return x[..., 0] if b.ndim == 1 else x
