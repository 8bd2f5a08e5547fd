"""The factorisations and solvers, which run on the host."""

import numpy as np
import pytest

import cltensor as ct
from expressions import cases, check_everywhere
from support import BFLOAT16, FAITHFUL_LAYOUTS, assert_close, new_device, sample

# `x` and `y` are stacks of square matrices.
FACTORISATIONS = cases("""
    xp.linalg.det(x), xp.linalg.slogdet(x), xp.linalg.inv(x), xp.linalg.matrix_rank(x)
    xp.linalg.solve(x, y), xp.linalg.solve(x, np.ones(3, "float32"))
    xp.linalg.qr(x), xp.linalg.qr(x[..., :2], "complete")
    xp.linalg.svd(x[..., :2]), xp.linalg.svd(x[..., :2], False), xp.linalg.svdvals(x)
    xp.linalg.svd(x, compute_uv=False), xp.linalg.matrix_power(x, -1)
    xp.linalg.pinv(x), xp.linalg.pinv(x, rtol=0.5), xp.linalg.matrix_rank(x, rtol=0.5)
    xp.linalg.pinv(x, 0.5), xp.linalg.matrix_rank(x, 1), xp.linalg.cond(x), xp.linalg.cond(x, 1)
    xp.linalg.eigh(x), xp.linalg.eigvalsh(x, "U")
    [z * (1 + 0j) for z in (*xp.linalg.eig(x), xp.linalg.eigvals(x))]
    z = x + 999 * np.eye(3, dtype="int16"); xp.linalg.cholesky(z), xp.linalg.cholesky(z, upper=True)
    xp.linalg.lstsq(xp.vstack((x[..., 0], y[..., 0])), np.arange(4, dtype="float32"))
""")


@pytest.mark.parametrize("code", FACTORISATIONS)
def test_against_numpy(code):
    layouts = [*FAITHFUL_LAYOUTS, "broadcast"]
    check_everywhere(code, (2, 3, 3), ["float32", "complex64"], layouts=layouts)


@pytest.mark.parametrize("dtype", ["float16", BFLOAT16, "int32"])
def test_dtypes_that_lapack_lacks(dtype):
    inverse = ct.linalg.inv(ct.asarray([[2, 0], [1, 4]], dtype))
    expected = np.array([[0.5, 0], [-0.125, 0.25]], "float64" if dtype == "int32" else dtype)
    assert_close(inverse, expected)


def test_polyfit_finds_a_polynomial_again():
    x = ct.linspace(-1, 1, 9, dtype="float32")
    coefficients = ct.polyfit(x, 3 * x * x - 2, 2)
    assert coefficients.tolist() == pytest.approx([3, 0, -2], abs=1e-5)


def test_eigenvalues_are_complex_even_when_real():
    values, vectors = ct.linalg.eig(ct.identity(2, "float32"))
    assert values.dtype == vectors.dtype == ct.linalg.eigvals(vectors).dtype == ct.complex64


def test_empty_stacks_and_singular_matrices():
    assert ct.linalg.det(ct.zeros((0, 3, 3))).shape == (0,)
    with pytest.raises(ct.linalg.LinAlgError, match="Singular"):
        ct.linalg.inv(ct.zeros((3, 3)))
    with pytest.raises(ct.linalg.LinAlgError, match="0-dimensional"):
        ct.linalg.inv(ct.zeros(()))


def test_results_stay_on_their_device():
    device = new_device()
    x = ct.asarray(sample((3, 3)), device=device)
    assert all(part.device == device for part in ct.linalg.svd(x))
    with pytest.raises(ValueError, match="operands are on"):
        ct.linalg.solve(x, ct.ones(3))


@pytest.mark.parametrize("name", ["det", "eigh", "inv", "pinv", "qr", "slogdet", "svd", "svdvals"])
def test_the_host_never_cuts_a_gradient_silently(name):
    function, x = getattr(ct.linalg, name), ct.asarray(sample((3, 3)), requires_grad=True)
    with pytest.raises(RuntimeError, match=f"{name} runs on the host"):
        function(x * 2)
    function(x.detach())
    with ct.no_grad():
        function(x)


def test_norms_of_16_bit_floats_do_not_overflow():
    x = ct.full(4, 300, "float16")
    assert (ct.linalg.norm(x).item(), ct.linalg.norm(x).dtype) == (600, ct.float16)
