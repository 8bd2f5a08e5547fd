"""Eigenvalues and singular values, with their vectors."""

from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _core
from .._base.dtypes import complex64
from .._base.host_routes import host_result
from .._base.operands import promote, require_choice, widened
from .._base.settings import require_constant
from .._base.typing import ArrayLike, HostArray
from .._core import Tensor
from .._tools.custom_gradient import is_tracked
from ._operation import Operation, Results, adjoint, matrices, primitive


class EigResult(NamedTuple):
    """What `eig` and `eigh` return."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class SVDResult(NamedTuple):
    """What `svd` returns."""

    U: Tensor
    S: Tensor
    Vh: Tensor


def inverse_where(is_kept: Tensor, x: Tensor) -> Tensor:
    """The reciprocals of the elements that are kept, and 0 elsewhere, in the gradient too."""
    return _core.where(is_kept, 1 / _core.where(is_kept, x, 1), 0)


def _over(x: Tensor, divisor: Tensor) -> Tensor:
    """`x / divisor`, but 0 for a divisor of 0: vectors that are not unique pass no gradient."""
    return x * inverse_where(divisor != 0, divisor)


def _turning(vectors: Tensor, g: Tensor) -> Tensor:
    """The part of the gradient of orthonormal `vectors` that turns them into each other."""
    overlap = adjoint(vectors) @ g
    return (overlap - adjoint(overlap)) / 2


def without_completion(basis: Tensor, g: Tensor, k: int) -> Results:
    """The first `k` columns of `basis`, and their gradient with that of the others passed on.

    Of the others, only the space that they span is determined, by being orthogonal to the first.
    """
    own, others = basis[..., :k], basis[..., k:]
    if not others.size:
        return basis, g
    return own, g[..., :k] - others @ (adjoint(g[..., k:]) @ own)


# ---- General matrices, on the host


def _complex_result(name: str, array: HostArray, like: Tensor) -> Tensor:
    wide = array.astype(promote((like.dtype, complex64)), copy=False)
    return host_result(f"linalg.{name}", wide, like.device)


def _square_on_host(name: str, value: ArrayLike) -> Tensor:
    x = widened(matrices(name, value, square=True))
    require_constant(name, x)
    return x


def eig(x: ArrayLike, /) -> EigResult:
    """The eigenvalues and right eigenvectors of each matrix, always complex. Runs on the host."""
    x = _square_on_host("eig", x)
    return EigResult(*(_complex_result("eig", part, x) for part in np.linalg.eig(np.asarray(x))))


def eigvals(x: ArrayLike, /) -> Tensor:
    """The eigenvalues of each matrix, always complex. Runs on the host."""
    x = _square_on_host("eigvals", x)
    return _complex_result("eigvals", np.linalg.eigvals(np.asarray(x)), x)


# ---- Hermitian matrices


def _eigh_on_host(a: HostArray, *, wants_vectors: bool, is_upper: bool) -> Any:
    return (np.linalg.eigh if wants_vectors else np.linalg.eigvalsh)(a, "U" if is_upper else "L")


def _eigh_on_device(a: Tensor, *, wants_vectors: bool, is_upper: bool) -> Results:
    failure = "Eigenvalues did not converge: the matrix is not finite"
    results = primitive("eigh", (adjoint(a) if is_upper else a,), wants_vectors, failure=failure)
    return results if wants_vectors else results[:1]


def _eigh_gradient(
    a: Tensor, w: Tensor, v: Tensor, of_w: Tensor, of_v: Tensor, **_: bool
) -> Tensor:
    inner = _over(_turning(v, of_v), w[..., None, :] - w[..., None])
    return (v @ inner + v * of_w[..., None, :]) @ adjoint(v)


_eigh = Operation("eigh", _eigh_on_host, _eigh_on_device, _eigh_gradient)


def _hermitian(name: str, value: ArrayLike, triangle: str, wants_vectors: bool) -> Results:
    require_choice(f"linalg.{name}", "UPLO", triangle.upper(), "LU")
    x = matrices(name, value, square=True)
    return _eigh(x, wants_vectors=wants_vectors or is_tracked(x), is_upper=triangle in "Uu")


def eigh(x: ArrayLike, /, UPLO: Literal["L", "U"] = "L") -> EigResult:
    """The eigenvalues, ascending, and the eigenvectors of each Hermitian matrix."""
    return EigResult(*_hermitian("eigh", x, UPLO, wants_vectors=True))


def eigvalsh(x: ArrayLike, /, UPLO: Literal["L", "U"] = "L") -> Tensor:
    """The eigenvalues, ascending, of each Hermitian matrix."""
    return _hermitian("eigvalsh", x, UPLO, wants_vectors=False)[0]


# ---- Singular values


def _svd_on_device(a: Tensor, *, full_matrices: bool, compute_uv: bool) -> Results:
    is_wide = a.shape[-2] < a.shape[-1]
    tall = a.mT if is_wide else a
    columns = tall.shape[-2 if full_matrices else -1] if compute_uv else 0
    failure = "SVD did not converge: the matrix is not finite"
    u, s, vh = primitive("svd", (tall,), columns, failure=failure)
    if not compute_uv:
        return (s,)
    if is_wide:
        u, vh = (_core.asarray(x.mT, None, "C") for x in (vh, u))
    return u, s, vh


def _svd_gradient(
    a: Tensor,
    u: Tensor,
    s: Tensor,
    vh: Tensor,
    of_u: Tensor,
    of_s: Tensor,
    of_vh: Tensor,
    **_: bool,
) -> Tensor:
    if a.shape[-2] < a.shape[-1]:
        turned = (adjoint(vh), s, adjoint(u), adjoint(of_vh), of_s, adjoint(of_u))
        return adjoint(_svd_gradient(adjoint(a), *turned))
    u, of_u = without_completion(u, of_u, s.shape[-1])
    left, right = _turning(u, of_u), _turning(adjoint(vh), adjoint(of_vh))
    across, down = s[..., None, :], s[..., None]
    inner = _over(left + right, across - down) + _over(left - right, across + down)
    result = u @ inner + u * of_s[..., None, :]
    if a.shape[-2] > a.shape[-1]:
        result = result + _over(of_u - u @ (adjoint(u) @ of_u), across)
    return result @ vh


_svd = Operation("svd", np.linalg.svd, _svd_on_device, _svd_gradient)


def from_lower_triangle(name: str, x: ArrayLike) -> Tensor:
    """The Hermitian matrices whose lower triangles are those of `x`."""
    x = matrices(name, x)
    if x.shape[-2] != x.shape[-1]:
        raise np.linalg.LinAlgError(f"linalg.{name}: a Hermitian matrix is square, not {x.shape}")
    index, above = _core.iota(x.shape[-1], x.device), x.mT.conj()
    mirrored = _core.where(index[:, None] > index, x, above)
    return _core.where(index[:, None] == index, x.real, mirrored)


def svd(
    x: ArrayLike, /, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """The singular value decomposition `(U, S, Vh)` of each matrix; without `compute_uv`, `S`.

    Of a `hermitian` matrix, only the lower triangle is read.
    """
    x = from_lower_triangle("svd", x) if hermitian else x
    if not compute_uv:
        return svdvals(x)
    return SVDResult(*_svd(matrices("svd", x), full_matrices=full_matrices, compute_uv=True))


def svdvals(x: ArrayLike, /) -> Tensor:
    """The singular values of each matrix, descending."""
    x = matrices("svdvals", x)
    if is_tracked(x):
        return _svd(x, full_matrices=False, compute_uv=True)[1]
    return _svd(x, full_matrices=False, compute_uv=False)[0]
