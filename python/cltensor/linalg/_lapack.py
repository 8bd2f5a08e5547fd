"""The factorisations and solvers of `linalg`. They run on the host, through NumPy's LAPACK.

Each downloads its inputs and uploads its results to the same device. None has a gradient.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _core
from .._base.dtypes import complex64, float32
from .._base.operands import (
    as_result,
    common_dtype,
    fitted,
    floating,
    operands,
    promote,
    require_choice,
    widened,
)
from .._base.settings import require_constant
from .._base.typing import ArrayLike, HostArray
from .._core import Tensor

__all__ = ["polyfit"]  # the rest are in `linalg`


class EigResult(NamedTuple):
    """What `eig` and `eigh` return."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class QRResult(NamedTuple):
    """What `qr` returns."""

    Q: Tensor
    R: Tensor


class SlogdetResult(NamedTuple):
    """What `slogdet` returns."""

    sign: Tensor
    logabsdet: Tensor


class SVDResult(NamedTuple):
    """What `svd` returns."""

    U: Tensor
    S: Tensor
    Vh: Tensor


def _on_host(function: Callable[..., Any], *arrays: ArrayLike, **options: Any) -> Any:
    """Call NumPy's function, and give back its tensor or its tuple of tensors."""
    tensors = [floating(x) for x in operands(arrays)]
    device, dtype = tensors[0].device, common_dtype(tensors)
    for x in tensors:
        if x.device != device:
            raise ValueError(f"{function.__name__}: operands are on {device} and {x.device}")
    require_constant(function.__name__, *tensors)

    def uploaded(result: Any) -> Tensor:
        array = np.asarray(result)
        # LAPACK has no 16-bit floats, so those were computed as float32.
        narrow = dtype.itemsize == 2 and array.dtype == float32
        wanted = dtype if narrow else fitted(array.dtype, device)
        return as_result(_core.asarray(array, wanted, device=device))

    results = function(*(widened(x).numpy() for x in tensors), **options)
    return tuple(map(uploaded, results)) if isinstance(results, tuple) else uploaded(results)


def _one(function: Callable[..., Any], *arrays: ArrayLike, **options: Any) -> Tensor:
    result: Tensor = _on_host(function, *arrays, **options)
    return result


def _complex(x: Tensor) -> Tensor:
    return x.astype(promote((x.dtype, complex64)), copy=False)


def _host_tolerance(rtol: ArrayLike | None) -> HostArray | None:
    return None if rtol is None else _core.host_array(rtol)


def cholesky(x: ArrayLike, /, *, upper: bool = False) -> Tensor:
    """The lower or upper Cholesky factor of each Hermitian positive-definite matrix."""
    return _one(np.linalg.cholesky, x, upper=upper)


def cond(x: ArrayLike, /, p: float | Literal["fro", "nuc"] | None = None) -> Tensor:
    """The condition number of each matrix in the norm `p`, by default the 2-norm."""

    def cond(a: HostArray) -> Any:
        if p == "fro" and a.ndim >= 2 and a.size:
            # NumPy squares the elements as they are. A power of two changes no bit of the answer.
            _, exponents = np.frexp(
                np.maximum(abs(a).max((-2, -1), keepdims=True), np.finfo(a.dtype).tiny)
            )
            a = a * np.ldexp(a.real.dtype.type(1), -exponents)
        return np.linalg.cond(a, p)

    return _one(cond, x)


def det(x: ArrayLike, /) -> Tensor:
    """The determinant of each matrix."""
    return _one(np.linalg.det, x)


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """The sign of each determinant, and the logarithm of its absolute value."""
    return SlogdetResult(*_on_host(np.linalg.slogdet, x))


def eig(x: ArrayLike, /) -> EigResult:
    """The eigenvalues and right eigenvectors of each matrix, always complex."""
    return EigResult(*map(_complex, _on_host(np.linalg.eig, x)))


def eigvals(x: ArrayLike, /) -> Tensor:
    """The eigenvalues of each matrix, always complex."""
    return _complex(_one(np.linalg.eigvals, x))


def eigh(x: ArrayLike, /, UPLO: Literal["L", "U"] = "L") -> EigResult:
    """The eigenvalues, ascending, and the eigenvectors of each Hermitian matrix."""
    return EigResult(*_on_host(np.linalg.eigh, x, UPLO=UPLO))


def eigvalsh(x: ArrayLike, /, UPLO: Literal["L", "U"] = "L") -> Tensor:
    """The eigenvalues, ascending, of each Hermitian matrix."""
    return _one(np.linalg.eigvalsh, x, UPLO=UPLO)


def inv(x: ArrayLike, /) -> Tensor:
    """The inverse of each matrix."""
    return _one(np.linalg.inv, x)


def pinv(
    x: ArrayLike, /, rcond: ArrayLike | None = None, *, rtol: ArrayLike | None = None
) -> Tensor:
    """The pseudo-inverse of each matrix, with singular values up to `rtol` of the largest as 0.

    `rcond` is NumPy's older name for `rtol`.
    """
    if rcond is not None and rtol is not None:
        raise ValueError("linalg.pinv: rcond and rtol are one thing: give only one of them")
    return _one(np.linalg.pinv, x, rtol=_host_tolerance(rtol if rcond is None else rcond))


def matrix_rank(
    x: ArrayLike, /, tol: ArrayLike | None = None, *, rtol: ArrayLike | None = None
) -> Tensor:
    """How many singular values of each matrix are above `tol`, or `rtol` times the largest."""
    return _one(np.linalg.matrix_rank, x, tol=_host_tolerance(tol), rtol=_host_tolerance(rtol))


def qr(x: ArrayLike, /, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Each matrix as one with orthonormal columns times an upper triangular one."""
    require_choice("linalg.qr", "mode", mode, ("reduced", "complete"))
    return QRResult(*_on_host(np.linalg.qr, x, mode=mode))


def solve(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The solution of `x1 @ x == x2`, for a vector or for matrices `x2`."""
    return _one(np.linalg.solve, x1, x2)


def lstsq(a: ArrayLike, b: ArrayLike, /, rcond: float | None = None) -> tuple[Tensor, ...]:
    """The least-squares solution of `a @ x == b`, its residuals, the rank and singular values."""
    return tuple(_on_host(np.linalg.lstsq, a, b, rcond=rcond))


def polyfit(x: ArrayLike, y: ArrayLike, /, deg: int) -> Tensor:
    """The least-squares polynomial of degree `deg` through the points, highest power first."""
    return _one(np.polyfit, x, y, deg=deg)


def svd(x: ArrayLike, /, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """The singular value decomposition `(U, S, Vh)` of each matrix; without `compute_uv`, `S`."""
    if not compute_uv:
        return svdvals(x)
    return SVDResult(*_on_host(np.linalg.svd, x, full_matrices=full_matrices))


def svdvals(x: ArrayLike, /) -> Tensor:
    """The singular values of each matrix, descending."""
    return _one(np.linalg.svdvals, x)
