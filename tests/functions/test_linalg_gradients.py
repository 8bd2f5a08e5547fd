"""First and second derivatives of the factorisations and solvers, against finite differences."""

import types

import numpy as np
import pytest
import scipy.linalg

import cltensor as ct
import support
from cltensor.linalg import _solvers
from expressions import lines
from finite_differences import check_gradients, leaf, spaced
from support import assert_close, needs_double

SCIPY = types.SimpleNamespace(
    lu_factor=scipy.linalg.lu_factor,
    solve_triangular=scipy.linalg.solve_triangular,
    lu_solve=lambda both, pivots, b: scipy.linalg.lu_solve((both, pivots), b),
)

# `a` is square, `h` Hermitian and definite, and `b` tall. Where vectors have an arbitrary phase, or
# complete a basis, the result does not depend on that.
CASES = lines("""
    y = la.solve(a, b)
    y = la.solve(xp.stack([a, h]), b[:, 0])
    y = la.inv(a)
    y = la.det(a)
    sign, size = la.slogdet(a); y = sign + size
    y = la.cholesky(h)
    y = la.cholesky(h, upper=True)
    q, r = la.qr(b); y = xp.concat([q, r])
    q, r = la.qr(b.T); y = xp.concat([q, r], axis=1)
    q, r = la.qr(b, "complete"); y = abs(q[:, 2:]) + r
    y = la.qr(a, "r")
    w, v = la.eigh(h); y = (v * w**0.5) @ v.conj().T + abs(v)
    y = la.eigvalsh(h, "U")
    u, s, vh = la.svd(a); y = (u * s**2) @ vh + abs(u)
    u, s, vh = la.svd(b.T, False); y = u @ vh + abs(vh)
    u, s, vh = la.svd(b); y = abs(u)
    y = la.svdvals(b)
    y = la.pinv(b)
    y = la.pinv(b.T)
    y = la.pinv(b @ b.T, 1e-6)
    x, residuals, _, s = la.lstsq(b, a); y = x + residuals + s[:, None]
    y = la.lstsq(b.T, a[0, :2])[0]
    y = la.cond(a) + la.cond(a, "fro") + la.norm(b, "nuc") + la.norm(b, 2)
    y = xp.polyfit(a[0], b, 1)
    y = la.tensorinv(a[None]) + la.matrix_power(a, -2)[..., None, :]
    y = scipy.solve_triangular(a, b)
    y = scipy.solve_triangular(a, b, lower=True, unit_diagonal=True)
""")
LU_CASES = lines("""
    y = scipy.lu_factor(a[::-1])[0]
    y = scipy.lu_factor(b)[0] + scipy.lu_factor(b.T)[0].T
    y = scipy.lu_solve(*scipy.lu_factor(a[::-1]), b)
""")


def check(statements, is_complex):
    def function(xp, a, b):
        names = {"xp": xp, "la": xp.linalg, "scipy": SCIPY if xp is np else _solvers}
        names |= {"a": a, "b": b, "h": a @ a.conj().T}
        exec(statements, names)
        return names["y"]

    a, b = spaced((3, 3), -1, 1) + np.diag([2, -3, 4]), spaced((3, 2), seed=1)
    if is_complex:
        a, b = a + 1j * spaced((3, 3), -1, 1, seed=2), b + 1j * spaced((3, 2), seed=3)
    check_gradients(function, a, b)


@needs_double
@pytest.mark.parametrize("is_complex", [False, True], ids=["real", "complex"])
@pytest.mark.parametrize("statements", CASES + LU_CASES)
def test_against_finite_differences(statements, is_complex):
    check(statements, is_complex)


@pytest.mark.parametrize("name", "cholesky det eigvalsh inv pinv svdvals".split())
def test_both_routes_give_one_gradient(name):
    a, gradients = spaced((2, 3, 3), -1, 1) + 4 * np.eye(3), []
    for host in "auto", "never":
        with support.shared_device(host=host, kernels="gpu"):
            x = leaf(a, "float32")
            gradients += ct.grad((getattr(ct.linalg, name)(x) ** 2).sum(), [x])
    assert_close(gradients[1], gradients[0].numpy(), rtol=1e-4, atol=1e-5)


def test_a_singular_matrix_has_the_gradient_of_its_determinant():
    x = leaf([[1, 2], [2, 4]])
    (gradient,) = ct.grad(ct.linalg.det(x), [x])
    assert_close(gradient, np.array([[4.0, -2], [-2, 1]]))


@pytest.mark.parametrize("name", ["eigvalsh", "svdvals"])
def test_repeated_values_have_a_gradient(name):
    x = leaf(np.eye(3))
    assert_close(ct.grad(getattr(ct.linalg, name)(x).sum(), [x])[0], np.eye(3))


def test_a_write_after_the_call_changes_no_gradient():
    x = leaf([[2, 0], [0, 4]])
    y = x * 1
    inverse = ct.linalg.inv(y)
    loss = inverse.sum()
    y[...], inverse[...] = 9, 9
    assert ct.grad(loss, [x])[0].tolist() == [[-1 / 4, -1 / 8], [-1 / 8, -1 / 16]]


@pytest.mark.parametrize("name", ["eig", "eigvals"])
def test_the_host_never_cuts_a_gradient_silently(name):
    function, x = getattr(ct.linalg, name), leaf(spaced((3, 3)))
    with pytest.raises(RuntimeError, match=f"{name} runs on the host"):
        function(x * 2)
    function(x.detach())
    with ct.no_grad():
        function(x)
