"""The Cholesky and QR factorisations."""

from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _core
from .._base.operands import require_choice
from .._base.typing import ArrayLike
from .._core import Tensor
from .._functions.join_split import concat
from .._functions.triangles import tril, triu
from .._tools.custom_gradient import is_tracked
from ._operation import Operation, Results, adjoint, matrices, primitive
from ._solvers import divide_by_adjoint, solve_triangular
from ._spectral import without_completion


class QRResult(NamedTuple):
    """What `qr` returns."""

    Q: Tensor
    R: Tensor


def _mirrored(x: Tensor) -> Tensor:
    """The Hermitian matrix that has the lower triangle of `x`."""
    lower = tril(x) + tril(x, -1)
    return (lower + adjoint(lower)) / 2


# ---- Cholesky


def _cholesky_gradient(a: Tensor, factor: Tensor, g: Tensor) -> Tensor:
    upper = adjoint(factor)
    return divide_by_adjoint(solve_triangular(upper, _mirrored(upper @ g) / 2), upper)


_cholesky = Operation(
    "cholesky",
    np.linalg.cholesky,
    lambda a: primitive("cholesky", (a,), failure="Matrix is not positive definite"),
    _cholesky_gradient,
)


def cholesky(x: ArrayLike, /, *, upper: bool = False) -> Tensor:
    """The lower or upper Cholesky factor of each Hermitian positive-definite matrix."""
    x = matrices("cholesky", x, square=True)
    return _core.asarray(_cholesky(x.mT)[0].mT, None, "C") if upper else _cholesky(x)[0]


# ---- QR


def _qr_on_device(a: Tensor, *, mode: str) -> Results:
    columns = {"r": 0, "reduced": min(a.shape[-2:]), "complete": a.shape[-2]}[mode]
    q, r = primitive("qr", (a,), columns)
    return (r,) if mode == "r" else (q, r)


def _qr_gradient(a: Tensor, q: Tensor, r: Tensor, of_q: Tensor, of_r: Tensor, **_: str) -> Tensor:
    """The columns beyond the first `k` are Q times their part of R."""
    k = min(a.shape[-2:])
    q, of_q = without_completion(q, of_q, k)
    square, of_square, of_beside = r[..., :k, :k], triu(of_r[..., :k, :k]), of_r[..., :k, k:]
    of_q = of_q + a[..., k:] @ adjoint(of_beside)
    inner = _mirrored(square @ adjoint(of_square) - adjoint(of_q) @ q)
    return concat([divide_by_adjoint(of_q + q @ inner, square), q @ of_beside], -1)


_qr = Operation("qr", np.linalg.qr, _qr_on_device, _qr_gradient)


def qr(x: ArrayLike, /, mode: Literal["reduced", "complete", "r"] = "reduced") -> Any:
    """Each matrix as `(Q, R)`: orthonormal columns times an upper triangle. Mode "r" gives `R`."""
    require_choice("linalg.qr", "mode", mode, ("reduced", "complete", "r"))
    x = matrices("qr", x)
    if mode == "r":
        return _qr(x, mode="reduced" if is_tracked(x) else mode)[-1]
    return QRResult(*_qr(x, mode=mode))
