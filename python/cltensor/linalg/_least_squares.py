"""What follows from the singular values that count: ranks, pseudo-inverses and least squares."""

import math
import warnings
from typing import Any, Literal

import numpy as np
from numpy.linalg import LinAlgError

from .. import _core
from .._base.dtypes import int32, int64
from .._base.operands import (
    floating,
    operand,
    operands,
    promote,
    squared_magnitude,
    widened,
)
from .._base.settings import require_constant
from .._base.typing import ArrayLike, HostArray
from .._core import Tensor
from ._norms import vector_norm
from ._operation import Operation, Results, adjoint, floats, matrices
from ._solvers import inv
from ._spectral import from_lower_triangle, inverse_where, svd

_Tolerance = float | HostArray


def _tolerance(name: str, given: ArrayLike | None, x: Tensor) -> _Tolerance:
    """The tolerance for each matrix, or by default what rounding in `x` can account for."""
    if given is None:
        return max(x.shape[-2:]) * float(np.finfo(widened(x).dtype).eps)
    require_constant(name, given)
    return _core.host_array(given)


def _exceeds(s: Tensor, tolerance: _Tolerance, unit: Tensor | int) -> Tensor:
    """Which singular values are above the `tolerance` of their matrix, times `unit`."""
    return s > _core.asarray(tolerance, s.dtype, device=s.device)[..., None] * unit


def matrix_rank(
    x: ArrayLike,
    /,
    tol: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = None,
) -> Tensor:
    """How many singular values of each matrix are above `tol`, or `rtol` times the largest."""
    if tol is not None and rtol is not None:
        raise ValueError("linalg.matrix_rank: give only one of tol and rtol")
    x = widened(floating(x).detach())
    if x.ndim < 2:
        return (x != 0).any().astype(int64)
    s: Tensor = svd(x, compute_uv=False, hermitian=hermitian)
    tolerance = _tolerance("matrix_rank", rtol if tol is None else tol, x)
    return _exceeds(s, tolerance, s[..., :1] if tol is None else 1).sum(-1)


# ---- The pseudo-inverse


def _pinv_on_device(a: Tensor, *, rtol: _Tolerance) -> Results:
    u, s, vh = svd(a, full_matrices=False)
    inverses = inverse_where(_exceeds(s, rtol, s[..., :1]), s)
    return ((adjoint(vh) * inverses[..., None, :]) @ adjoint(u),)


def _pinv_gradient(a: Tensor, p: Tensor, g: Tensor, **_: _Tolerance) -> Tensor:
    """Golub and Pereyra's, for a rank that stays as it is. No product is larger than `a`."""
    if a.shape[-2] < a.shape[-1]:
        return adjoint(_pinv_gradient(adjoint(a), adjoint(p), adjoint(g)))
    inner = p @ adjoint(g)
    outside = (adjoint(g) - a @ inner) @ (p @ adjoint(p))
    return outside + adjoint(p) @ (inner - inner @ (p @ a) - adjoint(inner))


_pinv = Operation("pinv", np.linalg.pinv, _pinv_on_device, _pinv_gradient)


def pinv(
    x: ArrayLike,
    /,
    rcond: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = None,
) -> Tensor:
    """The pseudo-inverse of each matrix, with singular values up to `rtol` of the largest as 0.

    `rcond` is NumPy's older name for `rtol`.
    """
    if rcond is not None and rtol is not None:
        raise ValueError("linalg.pinv: rcond and rtol are one thing: give only one of them")
    x = from_lower_triangle("pinv", x) if hermitian else matrices("pinv", x)
    return _pinv(x, rtol=_tolerance("pinv", rtol if rcond is None else rcond, x))[0]


# ---- Least squares


def _cutoff(a: Tensor, rcond: float | None) -> float:
    """The fraction of the largest singular value up to which the others count as 0.

    NumPy's defaults are those of float64, in which it computes. The rounding of float32 would pass
    them. Its own default, `max(a.shape) * eps`, would drop much of a tall matrix.
    """
    if rcond is not None and rcond >= 0:
        return rcond
    limits = np.finfo(a.dtype)
    if limits.bits == 32:
        return 4 * math.sqrt(min(a.shape)) * float(limits.eps)
    return float(limits.eps) * (max(a.shape) if rcond is None else 0.5)


def _lstsq_on_device(a: Tensor, b: Tensor, *, rcond: float | None) -> Results:
    """Applying the factors in turn leaves a smaller residual than the pseudo-inverse would."""
    u, s, vh = svd(a, full_matrices=False)
    counts = _exceeds(s, _cutoff(a, rcond), s[:1])
    x = adjoint(vh) @ (inverse_where(counts, s)[:, None] * (adjoint(u) @ b))
    rank = counts.sum(dtype=int32)
    has_residuals = a.shape[0] > a.shape[1] and rank.item() == a.shape[1]
    return x, squared_magnitude(b - a @ x).sum(0) if has_residuals else s[:0].copy(), rank, s


def _lstsq_gradient(a: Tensor, b: Tensor, *results: Tensor, rcond: float | None) -> Results:
    x, residuals, _, _, of_x, of_residuals, _, of_s = results
    p, misfit = pinv(a, _cutoff(a, rcond)), b - a @ x
    of_b = adjoint(p) @ of_x
    of_a = misfit @ adjoint(p @ of_b) + adjoint(p) @ x @ adjoint(of_x - p @ (a @ of_x))
    if residuals.size:
        of_b = of_b + 2 * misfit * of_residuals
    u, _, vh = svd(a, full_matrices=False)
    return of_a - of_b @ adjoint(x) + (u * of_s) @ vh, of_b


_lstsq = Operation("lstsq", np.linalg.lstsq, _lstsq_on_device, _lstsq_gradient)


def lstsq(a: ArrayLike, b: ArrayLike, /, rcond: float | None = None) -> tuple[Tensor, ...]:
    """The least-squares solution of `a @ x == b`, its residuals, the rank and singular values."""
    a, b = floats("lstsq", a, b)
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise LinAlgError(f"linalg.lstsq: incompatible dimensions, {a.shape} and {b.shape}")
    rcond = None if rcond is None else float(rcond)
    x, *others = _lstsq(a, b[:, None] if b.ndim == 1 else b, rcond=rcond)
    return x[:, 0] if b.ndim == 1 else x, *others


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    /,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike | None = None,
    cov: bool | Literal["unscaled"] = False,
) -> Any:
    """The least-squares polynomial of degree `deg` through the points, highest power first.

    `w` weights the misfits. `full` adds the other results of `lstsq` and `rcond`; failing that,
    `cov` adds the covariance of the coefficients.
    """
    x, y = (widened(floating(each)) for each in operands((x, y)))
    terms = int(deg) + 1
    if terms < 1:
        raise ValueError(f"polyfit: the degree must not be negative, but is {deg}")
    if x.ndim != 1 or not x.size or y.ndim not in (1, 2) or len(x) != len(y):
        raise TypeError(f"polyfit: shapes {x.shape} and {y.shape} are not those of some points")
    wide = x.astype(promote((x.dtype, x.device._default_float)))
    powers = wide[:, None] ** (terms - 1 - _core.iota(terms, x.device)).astype(wide.dtype)
    if w is not None:
        if (w := operand(w, x.device)).shape != x.shape:
            raise TypeError(f"polyfit: weights of shape {w.shape} do not fit {len(x)} points")
        powers, y = powers * w[:, None], (y.T * w).T
    rcond = len(x) * float(np.finfo(x.dtype).eps) if rcond is None else rcond
    lengths = vector_norm(powers, axis=0)
    powers = powers / lengths
    scaled, residuals, rank, s = lstsq(powers, y, rcond)
    coefficients = (scaled.T / lengths).T
    if full:
        return coefficients, residuals, rank, s, rcond
    if rank.item() < terms:
        warnings.warn("Polyfit may be poorly conditioned", np.exceptions.RankWarning, stacklevel=2)
    if not cov:
        return coefficients
    if cov != "unscaled" and len(x) <= terms:
        raise ValueError(f"polyfit: scaling the covariance needs more than {terms} points")
    covariance = inv(powers.T @ powers) / (lengths[:, None] * lengths)
    scale = 1 if cov == "unscaled" else residuals / (len(x) - terms)
    return coefficients, (covariance if y.ndim == 1 else covariance[..., None]) * scale
