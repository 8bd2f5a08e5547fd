"""The kernels of the factorisations, which here run on any device: accuracy, range and failures.

A matrix up to 32 on its shorter side takes one launch, and a larger one the blocked algorithms.
"""

import numpy as np
import pytest
import scipy.linalg

import cltensor as ct
import shim
import support
from cltensor.linalg import _solvers
from matrices import JUDGES, error_ratios, hard, wide
from support import FAITHFUL_LAYOUTS, assert_close, assert_equal, counting, pair, sample

GPU = ct.default_device().kind == "gpu"
SMALL, LARGE = 7, 75 if GPU else 40
both_sizes = pytest.mark.parametrize("n", [SMALL, LARGE])
# Small matrices of a stack share a group, and a CPU driver compiles again for each shape of that.
STACKED = SMALL if GPU else 3
both_stacked_sizes = pytest.mark.parametrize("n", [STACKED, LARGE])

# Each dtype and kernel shape takes a CPU driver many seconds to compile, so there two are run.
REAL, COMPLEX = np.dtype("f4"), support.on_device("c16")
DTYPES = [each for each in support.dtypes("fc") if each.itemsize > 2] if GPU else [REAL, COMPLEX]


@pytest.fixture(autouse=True)
def _on_the_kernels(request):
    dtype = getattr(request.node, "callspec", None) and request.node.callspec.params.get("dtype")
    is_cpu_shape = not GPU and dtype is COMPLEX
    with support.shared_device(host="never", kernels="cpu" if is_cpu_shape else "gpu"):
        yield


def results(name, a):
    """What `name` makes of the matrices `a`, as a list of arrays."""
    a = ct.asarray(a)
    found = ct.linalg.solve(a, a[..., :2]) if name == "solve" else getattr(ct.linalg, name)(a)
    return [each.numpy() for each in (found if isinstance(found, tuple) else [found])]


def definite(shape, dtype=REAL):
    """Hermitian, positive definite and well conditioned, so that every function takes them."""
    a = sample(shape, dtype)
    return a + a.conj().mT + np.eye(shape[-1], dtype=dtype) * 4 * shape[-1]


FUNCTIONS = "cholesky solve inv qr eigh eigvalsh svd svdvals".split()

# ---- Accuracy

SHAPES = [(n, n) for n in (1, 3, 20, 35, *([2, 32, 33, 75, 129, 300, 531] if GPU else []))]
OBLONG = [(9, 4), (4, 9), (60, 1), (50, 33), *[(33, 70)] * GPU]
OBLONG += [(700, 3), (1500, 150), (3000, 40), (6000, 21), (9000, 70)] * GPU


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", JUDGES)
def test_errors_are_within_ten_times_lapacks(name, dtype):
    for shape in SHAPES + OBLONG * (name in ("qr", "svd")):
        ratios = error_ratios(ct.linalg, name, shape, dtype)
        assert all(ratio <= 10 for ratio in ratios.values()), (shape, ratios)


@pytest.mark.parametrize(("name", "n"), [("cholesky", 200), ("solve", 140), ("qr", 136)])
def test_more_than_one_block(name, n):
    check_briefly(name, (n, n))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(5, 5), (9, 4), (4, 9), (60, 40), (40, 60)])
def test_qr_has_lapacks_signs(shape, dtype):
    for a in sample(shape, dtype), np.triu(sample(shape, dtype)), -np.eye(*shape, dtype=dtype):
        for mode in ("reduced", "complete"):
            for ours, theirs in zip(ct.linalg.qr(a, mode), np.linalg.qr(a, mode), strict=True):
                assert_close(ours, theirs, mode, ulps=1000)
        assert_close(ct.linalg.qr(a, "r"), np.linalg.qr(a, "r"), ulps=1000)


@pytest.mark.parametrize("shape", [(9, 4), (4, 9), (75, 40), (40, 75)])
@pytest.mark.parametrize("fill", [None, 0, 1])
def test_full_singular_vectors_are_orthonormal_at_any_rank(shape, fill):
    a, k = sample(shape) if fill is None else np.full(shape, fill, REAL), min(shape)
    u, s, vh = results("svd", a)
    assert_close(u[:, :k] * s @ vh[:k], a, ulps=4 * max(shape))
    for basis in u, vh:
        assert_close(basis.T @ basis, np.eye(len(basis), dtype=REAL), ulps=max(shape))


def wilkinson(n):
    """Tridiagonal, with pairs of eigenvalues that agree to every digit."""
    return np.diag(abs(np.arange(n) - n // 2)) + np.eye(n, k=1) + np.eye(n, k=-1)


@both_sizes
@pytest.mark.parametrize(
    "make",
    [
        wilkinson,
        np.eye,
        lambda n: np.zeros((n, n)),
        lambda n: np.ones((n, n)),
        lambda n: np.eye(n, k=1) + np.eye(n, k=-1),
        lambda n: np.eye(n)[::-1],
        lambda n: np.kron(np.eye(n // 5 + 1), wilkinson(5))[:n, :n] + 1e-6,
        scipy.linalg.hilbert,
    ],
)
def test_eigenvectors_of_structured_matrices(make, n):
    a = make(n).astype(REAL)
    (w, v), scale = results("eigh", a), np.linalg.norm(a, 2) * 1e-6
    for values in w, *results("eigvalsh", a):
        assert_close(values, np.linalg.eigvalsh(a), rtol=0, atol=2 * scale)
    assert_close(a @ v, v * w, rtol=0, atol=2 * scale)
    assert_close(v.T @ v, np.eye(n, dtype=REAL), ulps=32)


@both_sizes
def test_a_diagonal_is_its_own_spectrum(n):
    values = np.geomspace(1, 1e-25, n, dtype=REAL)
    assert_equal(ct.linalg.svdvals(np.diag(values)), values)
    assert_equal(ct.linalg.eigvalsh(np.diag(values)), values[::-1])


@both_sizes
@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("exponent", [-100, 100])
def test_no_square_leaves_the_range(name, exponent, n):
    a = definite((n, n))
    powers = {"cholesky": [0.5], "solve": [0], "inv": [-1], "qr": [0, 1], "svd": [0, 1, 0]}
    scaled = results(name, np.ldexp(a, exponent))
    for plain, far, power in zip(results(name, a), scaled, powers.get(name, [1, 0]), strict=False):
        assert_close(np.ldexp(far, -int(power * exponent)), plain)


def test_subnormal_pivots():
    if (ct.asarray([2.0**-134, 0], REAL) * 2).numpy()[0] == 0:
        pytest.skip("the device flushes subnormal numbers")
    a = np.eye(LARGE, dtype=REAL)
    a[:2, :2] = np.ldexp([[4, 2], [2, 2]], -134)
    assert_close(ct.linalg.slogdet(a).logabsdet, np.linalg.slogdet(a).logabsdet)
    assert_close(ct.linalg.cholesky(a), np.linalg.cholesky(a), atol=0)


@both_sizes
def test_qr_scales_each_column_on_its_own(n):
    a, exponents = sample((n, n)), np.linspace(100, -100, n).astype(int)
    (q, r), (same_q, scaled_r) = results("qr", a), results("qr", np.ldexp(a, exponents))
    assert_equal(same_q, q)
    assert_equal(scaled_r, np.ldexp(r, exponents))


@pytest.mark.parametrize("shape", [(9, 4), (4, 9), (LARGE, LARGE), (9000, 8)])
def test_least_squares_finds_the_rank_and_the_shortest_solution(shape):
    a, b = sample(shape) + 1, sample(shape[0], seed=1)
    a[:, 0] *= 1e-3 if len(a) > LARGE else 1
    a[:, -1], a[-1] = a[:, -2], 0
    x, residuals, rank, _ = ct.linalg.lstsq(a, b)
    expected = np.linalg.lstsq(a, b)
    assert (rank.item(), residuals.size) == (expected[2], 0)
    assert_close(x, expected[0], atol=1e-2 * abs(expected[0]).max())


# ---- LU and triangles, as SciPy has them


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape",
    [(6, 6), (9, 4), (4, 9), (50, 50), (60, 40), (40, 90)]
    + [(1000, 135), (2000, 35), (4000, 35), (8000, 35), (8000, 3), (9000, 35)] * GPU,
)
def test_lu_has_lapacks_pivots(shape, dtype):
    a = sample(shape, dtype)
    a[:, 2] = 0
    both, pivots = _solvers.lu_factor(a)
    expected, expected_pivots, _ = scipy.linalg.get_lapack_funcs("getrf", [a])(a)
    assert_equal(pivots, expected_pivots)
    assert_close(both, expected, ulps=2000)
    order = _solvers.row_order(pivots, len(a)).numpy()
    assert_equal(order.argsort(), scipy.linalg.lu(a, p_indices=True)[0].astype(int))


@both_stacked_sizes
def test_lu_solves_again(n):
    a, b = sample((2, n, n)), sample((n, 3), seed=1)
    for right in b, b[:, 0]:
        x = _solvers.lu_solve(*_solvers.lu_factor(a), ct.asarray(right))
        assert_close(x, np.linalg.solve(a, right), rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("n", [SMALL, 75])
@pytest.mark.parametrize("host", ["auto", "never"])
@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("unit_diagonal", [False, True])
def test_a_triangular_solve_reads_only_its_triangle(n, host, lower, unit_diagonal):
    a, b = definite((n, n)) / n, sample((n, 300), seed=1)
    options = {"lower": lower, "unit_diagonal": unit_diagonal}
    expected = scipy.linalg.solve_triangular(a, b, **options)
    unread = np.tri(n, k=unit_diagonal - 1, dtype=bool)
    a[unread.T if lower else unread] = np.nan
    with support.shared_device(host=host, kernels="gpu"):
        assert_close(_solvers.solve_triangular(a, b, **options), expected)


# ---- Stacks and layouts


@both_stacked_sizes
@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_layout_and_every_run_gives_the_same_bits(name, n):
    a = definite((2, n, n))
    expected = results(name, a)
    for layout in FAITHFUL_LAYOUTS:
        _, tensor = pair(a, layout)
        for found, wanted in zip(results(name, tensor), expected, strict=True):
            assert_equal(found, wanted, layout)
        assert_equal(tensor, a)


# Five large matrices are too many for strips, which then factor each alone.
@pytest.mark.parametrize("shape", [(3, 67, STACKED, STACKED), (5, LARGE, LARGE)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_matrix_of_a_stack_is_on_its_own(name, shape):
    a = definite(shape)
    a *= np.geomspace(1e-20, 1e20, len(a), dtype=REAL).reshape(-1, *[1] * (a.ndim - 1))
    together = results(name, a)
    for index in (0,) * (a.ndim - 2), (1,) * (a.ndim - 2), (-1,) * (a.ndim - 2):
        for whole, alone in zip(together, results(name, a[index]), strict=True):
            assert_close(whole[index], alone, atol=1e-4 * abs(alone).max())


@pytest.mark.parametrize("shape", [(200, STACKED, STACKED), (200 if GPU else 1, 32, 32)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_small_matrices_take_one_launch_and_stay_on_the_device(name, shape):
    a = ct.asarray(definite(shape))
    inputs = (a, a) if name == "solve" else (a,)
    with counting() as change:
        found = getattr(ct.linalg, name)(*inputs)
        ct.realize(*(found if isinstance(found, tuple) else [found]))
    assert change.launches == 1
    assert change.bytes_to_host <= 4


@pytest.mark.parametrize(
    ("name", "shape"),
    [(name, (LARGE, LARGE)) for name in FUNCTIONS]
    + [(name, (250, 40)) for name in ("qr", "svdvals")],
)
def test_scratch_is_at_most_three_times_the_operands_and_results(name, shape):
    a = definite(shape) if shape[0] == shape[1] else sample(shape)
    with support.new_device(host="never", kernels="gpu"):
        sizes = [each.nbytes for each in (a, *results(name, a))]
        assert ct.stats()["peak_bytes"] <= 4 * sum(sizes)


@pytest.mark.skipif(not GPU, reason="slow")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_more_matrices_than_a_grid_is_tall(name):
    a = ct.broadcast_to(ct.asarray(definite((33, 33))), (70_000, 33, 33))
    found = ct.linalg.solve(a, a[..., :1]) if name == "solve" else getattr(ct.linalg, name)(a)
    for each in found if isinstance(found, tuple) else [found]:
        assert (each == each[0]).all()


# ---- What must not be read, and what has no answer


@both_sizes
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_other_triangle_is_not_read(n, dtype):
    a = definite((n, n), dtype)
    lower = np.where(np.tri(n, dtype=bool), a, np.nan)
    if dtype.kind == "c":
        lower += 5j * np.eye(n)
    upper = lower.conj().T
    assert_close(ct.linalg.cholesky(lower), np.linalg.cholesky(a), ulps=64)
    assert_close(ct.linalg.cholesky(upper, upper=True), np.linalg.cholesky(a, upper=True), ulps=64)
    for given, triangle in (lower, "L"), (upper, "U"):
        w, v = map(wide, ct.linalg.eigh(given, triangle))
        assert_close((v * w @ v.conj().T).astype(dtype), a, ulps=100 * n)
        assert_close(ct.linalg.eigvalsh(given, triangle), np.linalg.eigvalsh(a), ulps=64)


@both_stacked_sizes
@pytest.mark.parametrize("place", [0, -1])
@pytest.mark.parametrize("name", ["cholesky", "solve", "inv"])
def test_the_first_bad_matrix_of_a_stack_is_named(name, place, n):
    a = definite((2, 3, n, n))
    a[1, 1:, :, place] = a[1, 1:, place] = 0
    words = "not positive definite" if name == "cholesky" else "Singular matrix"
    with pytest.raises(ct.linalg.LinAlgError, match=rf"{words}, at index \(1, 1\)"):
        results(name, a)


@both_stacked_sizes
def test_singular_matrices_have_determinants_and_condition_numbers(n):
    a = np.stack([np.zeros((n, n)), np.ones((n, n)), np.eye(n)[::-1]]).astype(REAL)
    assert_equal(ct.linalg.det(a), np.linalg.det(a))
    assert_equal(ct.linalg.slogdet(a).sign, np.linalg.slogdet(a).sign)
    assert_equal(ct.linalg.slogdet(a).logabsdet, np.array([-np.inf, -np.inf, 0], REAL))
    assert_equal(ct.linalg.cond(a, 1), np.array([np.inf, np.inf, 1], REAL))
    assert ct.linalg.matrix_rank(a).tolist() == [0, 1, n]


@both_stacked_sizes
@pytest.mark.parametrize("place", [(0, 0), (-1, 0), (-1, -2), (-1, -1)])
def test_nan_neither_vanishes_nor_spreads_to_other_matrices(n, place):
    a = np.stack([np.eye(n, dtype=REAL)] * 2)
    a[(0, *place)] = np.nan
    for name in "cholesky", "solve", "inv", "qr", "det":
        last = results(name, a)[-1]
        assert np.isnan(last[0]).any(), name
        assert np.isfinite(last[1]).all(), name


@both_stacked_sizes
@pytest.mark.parametrize("place", [(0, 0), (-1, 0), (-1, -2), (-1, -1)])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_spectra_refuse_what_is_not_finite(n, place, value):
    a = np.stack([np.eye(n, dtype=REAL)] * 2)
    a[(1, *place)] = value
    for name in "eigh", "eigvalsh", "svd", "svdvals":
        with pytest.raises(ct.linalg.LinAlgError, match=r"did not converge.*\(1,\)"):
            results(name, a)
    with pytest.raises(ct.linalg.LinAlgError, match="did not converge"):
        ct.linalg.svdvals(a.reshape(-1, n))


# ---- Other devices


def check_briefly(name, shape, dtype=REAL):
    judge, options = JUDGES[name]
    errors = judge(ct.linalg, hard("clustered", shape, dtype, **options))
    assert max(errors.values()) < 20 * np.finfo(dtype).eps, errors


# These two take the CPU's small groups, as Oclgrind would need minutes for large ones.
@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [COMPLEX])
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        *((name, (5, 5)) for name in JUDGES),
        ("cholesky", (33, 33)),
        ("qr", (130, 5)),
        ("svd", (300, 3)),
    ],
)
def test_each_kernel_briefly(name, shape, dtype):
    check_briefly(name, shape, dtype)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [COMPLEX])
@pytest.mark.parametrize("shape", [(130, 5), (300, 3)], ids=["in strips", "too tall for them"])
def test_each_lu_panel_briefly(shape, dtype):
    a = sample(shape, dtype)
    assert_close(_solvers.lu_factor(a)[0], scipy.linalg.lu_factor(a)[0], ulps=64)


@pytest.mark.kernels
@pytest.mark.quick
@pytest.mark.parametrize("name", ["cholesky", "inv", "qr", "eigh"])
def test_teams_share_a_group(name):
    a = definite((ct.default_device()._info["compute_units"] + 3, 3, 3))
    found, expected = results(name, a), getattr(np.linalg, name)(a)
    assert_close(found[0], expected[0] if isinstance(expected, tuple) else expected)


def check_blocked_algorithms():
    for name in "cholesky", "solve", "qr":
        check_briefly(name, (21, 21))
    with counting() as change:
        ct.linalg.cholesky(definite((21, 21)))
    assert change.launches > 1, "the matrix should not fit in local memory"


@pytest.mark.skipif(GPU, reason="only PoCL's groups can be made smaller")
def test_a_device_with_tiny_groups_little_local_memory_and_no_float64(monkeypatch):
    monkeypatch.setenv("POCL_MAX_WORK_GROUP_SIZE", "2")
    monkeypatch.setenv("SHIM_LOCAL_BYTES", "1024")
    monkeypatch.setenv("PYTHONPATH", str(shim.TESTS / "ops"), prepend=":")
    shim.run(check_blocked_algorithms, host="never", disable="fp64")
