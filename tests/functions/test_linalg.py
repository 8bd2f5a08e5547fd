"""The factorisations and solvers behave as NumPy's, on the host's route and on the device's."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import cltensor as ct
import support
from expressions import cases, check_everywhere, lines
from support import BFLOAT16, SHAPED_LAYOUTS, assert_close, counting, new_device, sample


@pytest.fixture(params=["auto", "never"])
def route(request):
    with support.shared_device(host=request.param, kernels="gpu"):
        yield request.param


# `x` and `y` are stacks of square matrices, and `z` is one that is far from singular. The signs of
# eigenvectors and singular vectors are arbitrary.
FACTORISATIONS = cases("""
    xp.linalg.det(z / 9), xp.linalg.slogdet(z[:, ::-1]), xp.linalg.inv(z), xp.linalg.det(z[0] / 9)
    xp.linalg.solve(z, y), xp.linalg.solve(z, np.ones(3, "float32")), xp.linalg.solve(z[0], y)
    xp.linalg.solve(z[:, None], y[..., :2]), xp.linalg.solve(z[:1], y[0])
    xp.linalg.solve(z, y[0, 0])
    xp.linalg.qr(z), xp.linalg.qr(z[..., :2], "complete"), xp.linalg.qr(z[:, :2], "r")
    [abs(part) for part in xp.linalg.svd(z[..., :2] * np.int8([1, 2]))], xp.linalg.svdvals(x)
    [abs(part) for part in xp.linalg.svd(z[:, :2] * np.int8([1, 2, 3]), False)]
    xp.linalg.svd(x, compute_uv=False), xp.linalg.matrix_power(z, -2)
    xp.linalg.pinv(z), xp.linalg.pinv(x, rtol=0.5), xp.linalg.pinv(x[:, :2], np.array([0.5, 0.9]))
    xp.linalg.matrix_rank(x), xp.linalg.matrix_rank(x, rtol=0.5), xp.linalg.matrix_rank(x, 1)
    int(xp.linalg.matrix_rank(x[0, 0])), xp.linalg.matrix_rank(x[0], np.array([0.1, 1, 9]))
    [xp.linalg.cond(z, p) for p in (None, -2, 1, -1, "fro", np.inf)], xp.linalg.cond(z[0, :2])
    xp.linalg.eigh(x)[0], abs(xp.linalg.eigh(x, "u")[1]), xp.linalg.eigvalsh(x, "U")
    [part * (1 + 0j) for part in (*xp.linalg.eig(x), xp.linalg.eigvals(x))]
    xp.linalg.cholesky(z), xp.linalg.cholesky(z, upper=True)
    xp.linalg.lstsq(z.reshape(6, 3), y[:, :, 0].reshape(6)), xp.linalg.lstsq(z[0, :2], y[0, :2])
    xp.linalg.lstsq(x.reshape(6, 3), y.reshape(6, 3), 0.9), xp.linalg.lstsq(z[0], y[0], -1)
    xp.linalg.tensorsolve(z[0].reshape(3, 1, 3), y[0, 0]), xp.linalg.tensorinv(z[0][None])
    xp.linalg.tensorsolve(z[0].reshape(3, 3, 1), y[0, :, :1], (0,)), xp.linalg.tensorinv(z[0], 1)
    xp.linalg.multi_dot([x[0], y[0]]), xp.linalg.multi_dot([x[0, 0], y[0], x[1], y[1, 0]])
    xp.linalg.multi_dot((x[0, :1], y[0], x[1, :, :2])), xp.linalg.multi_dot([x[0], y[0], x[1, 0]])
""")


@pytest.mark.parametrize("code", FACTORISATIONS)
def test_against_numpy(code, route):
    code = f'z = x + 9 * np.eye(3, dtype="int8"); {code}'
    dtypes = ["float32", "complex64"] if route == "auto" else ["float32"]
    check_everywhere(code, (2, 3, 3), dtypes, layouts=SHAPED_LAYOUTS)


EMPTY = cases("""
    xp.linalg.det(x[:0]), xp.linalg.det(x[:, :0, :0]), xp.linalg.inv(x[0, :0, :0])
    xp.linalg.solve(x, y[..., :0]), xp.linalg.solve(x[0], y[:0]), xp.linalg.cholesky(x[:0])
    xp.linalg.qr(x[..., :0], "complete"), xp.linalg.svd(x[:, :0]), xp.linalg.eigh(x[:0])
    xp.linalg.pinv(x[..., :0]), xp.linalg.lstsq(x[0, :0], y[0, :0]), xp.linalg.cond(x[:0])
""")


@pytest.mark.parametrize("code", EMPTY)
def test_empty_operands(code, route):
    check_everywhere(code, (2, 3, 3), ["float32"], layouts=["contiguous"])


@pytest.mark.parametrize(
    "line",
    lines("""
    inv(x[0, 0]) | LinAlgError | 0-dimensional
    qr(x[0]) | LinAlgError | 1-dimensional
    det(x[:2]) | LinAlgError | must be square
    cond(x[:2], 1) | LinAlgError | must be square
    cond(x[:0]) | LinAlgError | empty
    inv(0 * x) | LinAlgError | Singular
    cholesky(-x) | LinAlgError | not positive definite
    svd(x * np.nan) | LinAlgError | did not converge
    solve(x, x[:2]) | ValueError | do not align
    solve(x, 1) | ValueError | do not align
    solve(x[None][[0, 0]], x[None][[0, 0, 0]]) | ValueError | broadcast
    eigh(x, "X") | ValueError | UPLO
    lstsq(x, x[:2]) | LinAlgError | incompatible
    matrix_rank(x, 1, rtol=1) | ValueError | only one
    tensorsolve(x[:2], x[0]) | LinAlgError | not square
    tensorinv(x, 0) | ValueError | positive
    multi_dot([x]) | ValueError | at least two
    multi_dot([x, x[0], x]) | LinAlgError | not a chain
    """),
)
def test_errors_are_numpys(line, route):
    code, kind, words = line.split(" | ")
    error = eval(kind, {"LinAlgError": np.linalg.LinAlgError})
    with pytest.raises(error):
        eval(code, vars(np.linalg) | {"np": np, "x": np.eye(3, dtype="float32")})
    with pytest.raises(error, match=words):
        eval(code, vars(ct.linalg) | {"np": np, "x": ct.eye(3, dtype="float32")})


@pytest.mark.parametrize("dtype", ["float16", BFLOAT16, "int32"])
def test_dtypes_that_lapack_lacks(dtype):
    inverse = ct.linalg.inv(ct.asarray([[2, 0], [1, 4]], dtype))
    expected = np.array([[0.5, 0], [-0.125, 0.25]], "float64" if dtype == "int32" else dtype)
    assert_close(inverse, expected)


def test_polyfit_is_numpys():
    x, y = np.linspace(-1, 3, 9, dtype="float32"), sample((9, 2))
    for values in y, y[:, 0]:
        assert_close(ct.polyfit(x, values, 2), np.polyfit(x, values, 2), rtol=1e-5, atol=1e-5)
    with pytest.warns(np.exceptions.RankWarning):
        ct.polyfit(x[:2], y[:2], 2)


def test_multi_dot_takes_the_cheapest_order():
    tall, wide = ct.ones((3000, 2), "float32"), ct.ones((2, 3000), "float32")
    with new_device() as device:
        product = ct.linalg.multi_dot(
            [x.to_device(device) for x in (tall, wide, tall, wide[:, :1])]
        )
        assert (product == 12000).all()
        assert ct.stats()["peak_bytes"] < 3000 * 3000


def test_eigenvalues_are_complex_even_when_real():
    values, vectors = ct.linalg.eig(ct.identity(2, "float32"))
    assert values.dtype == vectors.dtype == ct.linalg.eigvals(vectors).dtype == ct.complex64


def test_results_stay_on_their_device():
    device = new_device()
    x = ct.asarray(sample((3, 3)), device=device)
    assert all(part.device == device for part in ct.linalg.svd(x))
    with pytest.raises(ValueError, match="operands are on"):
        ct.linalg.solve(x, ct.ones(3))


@pytest.mark.parametrize("n", [8, 200])
def test_the_host_takes_small_problems_and_all_on_a_cpu(n):
    with support.shared_device(host="auto"), counting() as change:
        x = ct.asarray(sample((n, n)))
        ct.realize(ct.linalg.inv(x))
    assert (change.launches == 0) == (n == 8 or x.device.kind == "cpu")


def test_numpys_functions_reach_ours():
    x = ct.asarray(sample((2, 2)))
    for result in np.linalg.multi_dot([x, x, x]), np.linalg.tensorinv(x, 1), np.linalg.qr(x, "r"):
        assert isinstance(result, ct.Tensor)


def test_norms_of_16_bit_floats_do_not_overflow():
    x = ct.full(4, 300, "float16")
    assert (ct.linalg.norm(x).item(), ct.linalg.norm(x).dtype) == (600, ct.float16)


@support.needs_double
def test_the_steps_of_a_gaussian_process_read_only_whether_they_failed():
    program = Path(__file__).parents[2] / "benchmarks/programs/gaussian_process.py"
    run = runpy.run_path(str(program))["run"]
    with support.shared_device(host="never"), counting() as change:
        results = run(ct, 2, 8)
        ct.realize(*results)
    assert change.bytes_to_host == 4 * (2 * 2 + 1)
    for ours, theirs in zip(results, run(np, 2, 8), strict=True):
        assert_close(ours, theirs, rtol=1e-9)
