"""Hard matrices, and the errors by which a factorisation of one is judged.

Each `*_errors` function takes a library with NumPy's `linalg` functions, which is `LAPACK` for the
same precision as the input: NumPy itself computes float32 in float64.
"""

import types

import numpy as np
import scipy.linalg

from support import host, sample

KINDS = ("random", "ill-conditioned", "graded", "rank-deficient", "clustered")

LAPACK = types.SimpleNamespace(
    cholesky=lambda a: scipy.linalg.cholesky(a, lower=True),
    solve=lambda a, b: scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b),
    qr=lambda a: scipy.linalg.qr(a, mode="economic"),
    eigh=lambda a: scipy.linalg.eigh(a, driver="evd"),
    eigvalsh=lambda a: scipy.linalg.eigvalsh(a, driver="evd"),
    svd=scipy.linalg.svd,
)


def wide(x):
    x = host(x)
    return x.astype(np.result_type(x.dtype, np.float64))


def _orthonormal(rows, columns, dtype, seed):
    return np.linalg.qr(wide(sample((rows, columns), dtype, seed)))[0]


def hard(kind, shape, dtype, *, hermitian=False, definite=False):
    """A matrix of one of the KINDS. A `definite` one has no rank to lose."""
    (m, n), k, eps = shape, min(shape), np.finfo(dtype).eps
    hermitian |= definite
    least = 100 * k * eps if definite else eps
    values = {
        "ill-conditioned": np.geomspace(1, least, k),
        "rank-deficient": np.where(np.arange(k) < k / 2, 1 + np.arange(k) / k, definite * least),
        "clustered": 1 + np.arange(k) % 3 + 10 * eps * np.arange(k) / k,
    }.get(kind, 0.1 + abs(sample(k, "f8")))
    if hermitian and not definite:
        values[::4] *= -1
    left = _orthonormal(m, k, dtype, 1)
    a = left * values @ (left if hermitian else _orthonormal(n, k, dtype, 2)).conj().T
    if kind == "graded":
        a = np.geomspace(1, eps, m)[:, None] * a * np.geomspace(1, eps, n)
    return ((a + a.conj().T) / 2 if hermitian else a).astype(dtype)


def _relative(difference, size):
    return np.linalg.norm(difference) / size


def _orthogonality(q):
    return _relative(q.conj().T @ q - np.eye(q.shape[1]), np.sqrt(q.shape[1]))


def cholesky_errors(linalg, a):
    lower = wide(linalg.cholesky(a))
    assert not np.triu(lower, 1).any()
    return {"residual": _relative(lower @ lower.conj().T - a, np.linalg.norm(wide(a)))}


def solve_errors(linalg, a):
    b = sample((len(a), 3), a.dtype, 3)
    x = wide(linalg.solve(a, b))
    return {"residual": _relative(a @ x - b, np.linalg.norm(wide(a)) * np.linalg.norm(x))}


def qr_errors(linalg, a):
    q, r = map(wide, linalg.qr(a))
    assert not np.tril(r, -1).any()
    return {"residual": _relative(q @ r - a, np.linalg.norm(wide(a))), "Q": _orthogonality(q)}


def eigh_errors(linalg, a):
    (w, v), alone = map(wide, linalg.eigh(a)), wide(linalg.eigvalsh(a))
    assert (np.diff([w, alone]) >= 0).all()
    size = np.linalg.norm(wide(a))
    return {
        "residual": _relative(a @ v - v * w, size),
        "V": _orthogonality(v),
        "values": _relative(a @ v - v * alone, size),
    }


def svd_errors(linalg, a):
    u, s, vh = map(wide, linalg.svd(a, full_matrices=False))
    assert (np.diff(s, append=0) <= 0).all()
    return {
        "residual": _relative(u * s @ vh - a, np.linalg.norm(wide(a))),
        "U": _orthogonality(u),
        "V": _orthogonality(vh.conj().T),
    }


# Each function's errors, and the matrices that it takes.
JUDGES = {
    "cholesky": (cholesky_errors, {"definite": True}),
    "solve": (solve_errors, {}),
    "qr": (qr_errors, {}),
    "eigh": (eigh_errors, {"hermitian": True}),
    "svd": (svd_errors, {}),
}


def error_ratios(linalg, name, shape, dtype):
    """Each error on each kind of matrix, over LAPACK's, which counts as half an epsilon or more."""
    judge, options = JUDGES[name]
    ratios = {}
    for kind in KINDS:
        if name == "solve" and kind == "rank-deficient":
            continue
        a = hard(kind, shape, dtype, **options)
        ours, theirs = judge(linalg, a), judge(LAPACK, a)
        for what, error in ours.items():
            ratios[kind, what] = error / max(theirs[what], np.finfo(dtype).eps / 2)
    return ratios
