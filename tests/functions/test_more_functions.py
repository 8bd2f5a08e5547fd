"""The less common functions and arguments against NumPy, in the manner of test_language.py.

`x` and `y` have shape (3, 4).
"""

import pickle

import numpy as np
import pytest

import cltensor as ct
from expressions import cases, check_everywhere, evaluate, lines
from support import (
    FAITHFUL_LAYOUTS,
    SHAPED_LAYOUTS,
    assert_close,
    assert_equal,
    assert_same_bits,
    counting,
    dtypes,
    new_device,
    sample,
    special_values,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on empty and NaN

SOME = ("float32", "bool", "int8", "uint64", "bfloat16", "complex64")
FEW = ("float32", "int64")

MOVES = cases("""
    xp.extract(x != y, y), xp.extract([0, 1, 1], x)
    z = x.copy(); xp.putmask(z.T, x.T == y.T, y.T); xp.putmask(z, x != y, y[0, :3]); z
    z = x.copy(); xp.putmask(z, (x != y).ravel(), y[0, 0]); xp.putmask(z, x == x, y[:0]); z
    z = x.copy(); xp.place(z, x != y, y[0, 0]); xp.place(z, x != x, y[:0]); z
    xp.choose([2, 0, 1, 0], [x, y, y[:, :1]]), xp.choose([[1], [0]], x), xp.choose(1, x[0])
    xp.choose(x == y, (x, y)), xp.choose([0] * 4, [x])
    xp.choose([-3, 9, 1, 0], [x, y], mode="wrap"), xp.choose([-3, 9, 1, 0], x, mode="clip")
    z = x.copy(); (xp.choose([0, 1, 1, 0], [x, y], z) is z, z)[:]
    xp.block([[x, y], [y[:1], x[:1]]]), xp.block([x[0], y[0, 0]]), xp.block(x)
    xp.block([[[x]], [[y]]]), xp.block([x[None], y[None]])
    xp.resize(x, (5, 3)), xp.resize(x, 7), xp.resize(x, (2, 0)), xp.resize(x, ())
    [xp.rollaxis(x[None], a, s) for a in (0, 1, -1) for s in (0, 2, 3, -1)]
    xp.diagflat(x), xp.diagflat(x[0], -2), xp.isreal(x), xp.iscomplex(x)
    z = x.copy(); xp.put(z, [-1, 14], y[0, :2], "wrap"); z.put([-5, 99], y[1, :2], mode="clip"); z
    z = x.copy(); xp.fill_diagonal(z, y[0, :2]); xp.fill_diagonal(z[:, 1:], y); z
    z = xp.tile(x.T, (2, 1)); xp.fill_diagonal(z, y[0], True); z
    z = xp.stack([x[:, :3]] * 3); xp.fill_diagonal(z, y[0, :3]); z
    xp.r_["1", x, y], xp.r_["0,2", x[0], y], xp.r_["1,2,0", x[:, 0], y], xp.r_["0,3,-2", x, y]
    xp.c_["0", x[0], y[0]], xp.pad(x, 2, "empty")[2:-2, 2:-2]
""")

CONSTRUCTORS = cases("""
    [f(n) for f in (xp.bartlett, xp.blackman, xp.hamming, xp.hanning) for n in (-1, 0, 1, 2, 9)]
    [xp.kaiser(n, beta) for n in (0, 1, 8) for beta in (0, -3, 14)], xp.kaiser(9, 60)
    xp.eye(2, 3, 1, "int8", "F").strides, xp.eye(2, 3, order="F")
    xp.indices((2, 3), "int8", True), xp.indices((), sparse=True)
    xp.unravel_index([0, 7, 23], (2, 3, 4), "F")
    xp.ravel_multi_index((1, [2, 0]), (2, 3), order="F")
    xp.ravel_multi_index(([-1, 5], [7, -2]), (2, 3), ("wrap", "clip"))
    xp.logspace([0, 1], 2, 3, axis=1), xp.logspace(0, 2, 3, base=[2.0, 3.0], axis=-1)
    xp.logspace([0, 1], 2, 3, base=[[2.0], [3.0]])
    xp.geomspace([1, -2], [[4, -8]], 3, axis=1), xp.geomspace(1j, 4j, 3)
    xp.geomspace(1, -1 + 0j, 3)
""")

# With NaN and infinities among the floats.
FORMULAS = cases("""
    fraction, exponent = xp.frexp(x); (fraction, exponent * xp.isfinite(x))[:]
    xp.ldexp(x, 3), xp.ldexp(x, [-2, 0, 1, 5]), xp.float_power(abs(x), y > 0)
    xp.float_power(2, x % 9), xp.logaddexp2(x, y), xp.logaddexp2(x, x), xp.logaddexp2(x, 1.5)
    xp.fmod(x, 7, dtype="float32"), xp.fabs(x, dtype="float32")
    z = x.copy(); (xp.fmax(x, y, z, where=y > 0) is z, z)[:]
    z = xp.zeros((2, *x.shape), "float32"); xp.modf(x, z[0, ...], z[1, ...]); z
    xp.ediff1d(x), xp.ediff1d(x, y, y.ravel()[:2])
    xp.piecewise(x, [x > 0, y > 0], [1, lambda v: v // 2, 3]), xp.piecewise(x, [x > 0], [abs])
    xp.piecewise(x.ravel(), x.ravel() > 0, [abs, 2])
    xp.piecewise(x, [x > 0], [lambda v, a, b: v * 0 + len(v) + a + b], 1, b=2)
    xp.nansum(x, 0, None, None, True, 2, y > 0), xp.nanprod(x, 0, initial=0, where=y > 0)
    xp.nanmax(x, 0, initial=1, where=y > 0), xp.nanmin(y, 0, initial=5)
    xp.nanmean(x, 0, where=[[True], [False], [True]]), xp.nanvar(x, 0, correction=1)
    xp.nanstd(x, 1, where=[True, True, False, True])
    xp.nanvar(x, 0, mean=(y[:1] > 0) + x[:1] * 0.5)
""")

INTEGERS = cases("""
    xp.gcd(x, y), xp.lcm(x, y), xp.gcd(x, 12), xp.lcm(0, x), xp.bitwise_count(x)
    xp.packbits(x % 3), xp.packbits(x > 0, 0), xp.packbits(xp.tile(x % 2, 5), -1, "little")
    z = x.astype("uint8"); xp.unpackbits(z), xp.unpackbits(z, 0, 11), xp.unpackbits(z, -1, -3)
    z = x.astype("uint8"); xp.unpackbits(z, 1, 40, "little")
""")

NUMERICAL = cases("""
    xp.vander(x[0]), xp.vander(x[0], 6, True), xp.vander(x[0], 0), xp.vander(x[0], 1)
    xp.unwrap(x * 3), xp.unwrap(x * 3, 4, 0), xp.unwrap(x, period=2), xp.unwrap(x, period=7)
    xp.unwrap(x * 0 + xp.asarray([0, 2, 0, 6], x.dtype), period=4)
    xp.matvec(x, y[0]), xp.matvec(x, y), xp.vecmat(y[:, 0], x), xp.vecmat(y.T, x[None])
    xp.gradient(x, edge_order=2), xp.gradient(x, 2, [0, 1, 3, 7])
    xp.gradient(x, [0, 0.5, 2], xp.asarray([7, 3, 1, 0]), edge_order=2)
    xp.gradient(x[:2], [1, 3], axis=0), xp.gradient(xp.where(y > 0, x, np.nan), [0, 2, 4], axis=0)
    [xp.pad(x, ((2, 0), (1, 3)), mode) for mode in ("maximum", "mean", "median", "minimum")]
    xp.pad(x, 1, "mean", stat_length=2), xp.pad(x, 2, "maximum", stat_length=((1, 2), (9, 3)))
    xp.pad(x, (3, 2), "linear_ramp")
    xp.pad(x, ((0, 5), (7, 1)), "linear_ramp", end_values=(4, -9))
    [xp.pad(x, ((1, 7), (11, 0)), m, reflect_type="odd") for m in ("reflect", "symmetric")]
    xp.pad(x[:1], 3, "reflect", reflect_type="odd"), xp.pad(x, 1, "reflect", reflect_type="even")
    xp.pad(x, (1, 2), lambda v, w, axis, kw: v[: w[0]].fill(kw["k"] + axis), k=5)
    xp.cross(x, y.T[:, None], 0, 2, 0), xp.cross(x[:, :3], y[:, :3], axis=None)
    xp.einsum(x, [0, 1], y, [2, 1]), xp.einsum(x, [30, ...], y, [3, ...], [..., 30])
    xp.cov(x, fweights=[1, 2, 0, 3]), xp.cov(x, aweights=abs(y[0]) + 1, ddof=0)
    xp.cov(x, y, False, False, None, [2, 1, 2], [0.5, 1, 3])
    xp.interp(x, [3, -1, 9.5], [1, 2, 4], period=-4)
    z = x.copy(); xp.place(z.T, y.T > 0, y[0, :3]); z
""")

ORDERED = cases("""
    xp.setxor1d(x, xp.concat((x[:1], y))), xp.setxor1d(x[0], x[0, 1:], True)
    xp.intersect1d(xp.tile(x, 2), x[::-1, 1:], return_indices=True)
    xp.intersect1d(x[0], x[0], True)
    xp.setdiff1d(x[0], x[0, :1], True), xp.isin(x, y, kind="sort")
    xp.partition(x, 1, kind="introselect")[:, 1], xp.median(x.copy(), 0, None, True, True)
    xp.quantile(x, [0, 0.2, 0.5, 1], 1, method="inverted_cdf", weights=[0, 1, 3, 4])
    xp.percentile(x, 40, method="inverted_cdf", weights=abs(y), keepdims=True)
    z = xp.where(y > 0, x, np.nan); xp.nanquantile(z, 0.6, method="inverted_cdf", weights=abs(y))
    z = xp.where(y > 0, x, np.nan); xp.quantile(z, 0.6, 0, method="inverted_cdf", weights=abs(y))
    xp.histogram2d(x.ravel(), y.ravel()), xp.histogram2d(x[0], y[0], [-50, 0, 1, 50], weights=y[1])
    xp.histogram2d(x.ravel(), y.ravel(), (2, [-99, 0, 99]), [(-1, 50), None], True)
    xp.histogramdd(x.T, (2, 3, 1)), xp.histogramdd([x[0], y[0]], 3, density=True)
    xp.histogramdd(x[0], [xp.asarray([-1, 0, 70])]), xp.histogramdd(x.T[:0], 2)
    [xp.histogram(x, rule) for rule in ("doane", "fd", "rice", "scott", "sqrt", "sturges")]
    xp.histogram(x, "fd", (-1, 60)), xp.histogram(x * 0, "auto")
""")

# Arguments that NumPy gained after 2.0, and the release that has each.
NEWER = [
    ("xp.unique(x, sorted=True)", "2.3.0"),
    ("xp.histogram(x * x * x, 'auto')", "2.3.0"),
    ("xp.pad(x, {-1: (1, 2)}), xp.pad(x, {0: 1}, 'edge')", "2.4.0"),
    ("xp.array([[1, 2]], ndmax=2)", "2.4.0"),
]

METHODS = lines("""
    inverted_cdf
    averaged_inverted_cdf
    closest_observation
    interpolated_inverted_cdf
    hazen
    weibull
    median_unbiased
    normal_unbiased
""")


def require_numpy(release):
    if np.lib.NumpyVersion(np.__version__) < release:
        pytest.skip(f"needs NumPy {release}")


@pytest.mark.parametrize("code", MOVES)
def test_moving_elements(code):
    check_everywhere(code, (3, 4), SOME, layouts=SHAPED_LAYOUTS, exact=True)


@pytest.mark.quick
@pytest.mark.parametrize("code", CONSTRUCTORS)
def test_constructors(code):
    if "kaiser" in code:  # a small error in the exponent's argument is a larger one in the result
        for ours, theirs in zip(*(evaluate(code, xp, 0, 0) for xp in (ct, np)), strict=True):
            assert_close(ours, theirs, ulps=64)
    else:
        check_everywhere(code, (1,), ["int8"], layouts=["contiguous"])


@pytest.mark.parametrize("code", FORMULAS)
def test_formulas(code):
    check_everywhere(code, (3, 4), ["float32", "float16", "uint8"], special=True)


@pytest.mark.parametrize("code", INTEGERS)
def test_integers(code):
    check_everywhere(code, (3, 4), ["int32", "int8", "uint16", "uint64"], layouts=SHAPED_LAYOUTS)


@pytest.mark.parametrize("code", NUMERICAL + ORDERED)
def test_numerical(code):
    if "vec" in code:
        require_numpy("2.2.0")
    check_everywhere(code, (3, 4), FEW, layouts=FAITHFUL_LAYOUTS)


@pytest.mark.parametrize(("code", "release"), NEWER)
def test_newer_arguments(code, release):
    require_numpy(release)
    check_everywhere(code, (3, 4), FEW, layouts=FAITHFUL_LAYOUTS)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_of_quantiles(method):
    require_numpy("2.1.0")  # which mended "closest_observation"
    code = f"""
        q = np.arange(17) / 16; z = xp.where(y > -0.5, x, np.nan)
        xp.quantile(x, q, 1, method="{method}"), xp.nanquantile(z, q, method="{method}")
    """
    check_everywhere("; ".join(lines(code)), (3, 4), FEW, layouts=["permuted"])


def test_vecmat_conjugates_the_vector():
    a = sample((3, 4), "complex64")
    assert_close(ct.vecmat(a[:, 0], a), a[:, 0].conj() @ a)


@pytest.mark.parametrize(
    "code",
    cases("""
        xp.polyfit(x.ravel(), y.ravel(), 2, w=abs(y).ravel() + 1)
        xp.polyfit(x[0], y.T, 1, cov=True)
        xp.polyfit(x[0], y[0], 1, cov="unscaled"), xp.polyfit(x[0], y[0], 2, 0.5, True)
        xp.linalg.svd(x[:, :3], compute_uv=False, hermitian=True)
        xp.linalg.pinv(x[:, :3], hermitian=True)
        xp.linalg.matrix_rank(xp.triu(x[:, :3], 1), None, True)
    """),
)
def test_fits_and_hermitian_matrices(code):
    check_everywhere(code, (3, 4), ["float32"], layouts=["contiguous"])


@pytest.mark.parametrize("dtype", [each for each in dtypes("f") if each.kind == "f"])
def test_exponents_are_exact_over_the_whole_range(dtype):
    limits = np.finfo(dtype)
    exponents = np.arange(limits.minexp + 1, limits.maxexp)
    a = np.ldexp(np.random.default_rng(0).uniform(0.5, 1, exponents.size), exponents).astype(dtype)
    powers = np.ldexp(dtype.type(1), exponents)
    a = np.concatenate([a, -a, powers, np.nextafter(powers, 0), special_values(dtype)])
    fraction, exponent = np.frexp(a)
    exponent[~np.isfinite(a)] = 0  # C leaves it open, and on Windows it is -1
    for ours, theirs in zip(ct.frexp(a), (fraction, exponent), strict=True):
        assert_same_bits(ours, theirs)
    shifts = np.stack([-exponent, -2 * exponent, *np.full((2, a.size), [[9999], [-9999]])])
    expected = np.ldexp(a, shifts)
    # A device that flushes may do so before it would round up to the smallest normal number.
    is_kept = ~(abs(np.ldexp(a.astype(np.longdouble), shifts)) < limits.smallest_normal)
    is_kept |= expected == 0
    assert_same_bits(ct.ldexp(a, shifts).numpy()[is_kept], expected[is_kept])
    assert ct.ldexp(dtype.type(1), [2**40, -(2**40)]).tolist() == [np.inf, 0]


@pytest.mark.parametrize("dtype", [each for each in dtypes("f") if each.kind == "f"])
def test_exponents_of_subnormal_numbers(dtype):
    limits = np.finfo(dtype)
    a = np.array([1, 3, -77], dtype) * limits.smallest_subnormal
    if not (ct.asarray(a) * 2).all():
        pytest.skip("the device flushes subnormal numbers")
    for ours, theirs in zip(ct.frexp(a), np.frexp(a), strict=True):
        assert_same_bits(ours, theirs)
    b, shifts = sample((50, 1), dtype), limits.minexp - np.arange(limits.nmant + 3)
    assert_same_bits(ct.ldexp(b, shifts), np.ldexp(b, shifts))


@pytest.mark.parametrize("dtype", dtypes("iu"))
def test_integers_of_every_size(dtype):
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    pell = [1, 2]  # the slowest pairs for remainders nearest to 0
    while 2 * pell[-1] + pell[-2] <= limits.max:
        pell.append(2 * pell[-1] + pell[-2])
    drawn = rng.integers(limits.min, limits.max, 30, dtype)
    a = np.concatenate([special_values(dtype), np.array(pell[-2:], dtype), drawn])
    assert_equal(ct.gcd.outer(a, a), np.gcd.outer(a, a))
    assert_equal(ct.lcm.outer(a, a), np.lcm.outer(a, a))
    assert_equal(ct.bitwise_count(a), np.bitwise_count(a))


@pytest.mark.quick
def test_as_strided_views_any_part_of_the_storage():
    array = sample(12, "int16")
    x = ct.asarray(array)
    for start, arguments in (0, ((5, 3), (4, 2))), (6, ((3, 2), (-4, 6))), (0, ((2, 5),)), (3, ()):
        expected = np.lib.stride_tricks.as_strided(array[start:], *arguments)
        assert_equal(ct.lib.stride_tricks.as_strided(x[start:], *arguments), expected)
    ct.as_strided(x, (3,), (8,))[...] = array[::4] = 7
    assert_equal(x, array)


@pytest.mark.parametrize(
    "row",
    lines("""
        xp.as_strided(x, (13,), (4,)) | ValueError | outside
        xp.as_strided(x, (2,), (-4,)) | ValueError | outside
        xp.as_strided(x, (3,), (2**62,)) | ValueError | outside
        xp.as_strided(x, (2,), (3,)) | ValueError | whole elements
        xp.as_strided(x, (2, 2), (4,)) | ValueError | 1 strides
        xp.as_strided(x, (2, 2), (4, 4)).fill(0) | ValueError | read-only
        xp.as_strided(x, writeable=False).fill(0) | ValueError | read-only
        xp.array([[1]], ndmax=1) | ValueError | ndmax
        xp.place(x, x > 0, []) | ValueError | no values
        xp.putmask(x, [True], 1) | ValueError | size 12
        xp.putmask(np.ones(1), [True], 1) | TypeError | ndarray
        xp.choose([2], [1, 2]) | ValueError | 2 choices
        xp.choose([-1], x) | ValueError | 3 choices
        xp.choose(x, [1]) | TypeError | integers
        xp.choose([0], []) | ValueError | no choices
        xp.piecewise(x, [x > 0], [1, 2, 3]) | ValueError | 3 functions
        xp.block([[x], x]) | ValueError | depths
        xp.block([(x, x)]) | TypeError | tuple
        xp.block([[]]) | ValueError | empty
        xp.resize(x, -1) | ValueError | negative
        xp.rollaxis(x, 0, 3) | ValueError | out of bounds
        xp.unwrap(x.astype("uint8"), period=4) | TypeError | uint8
        xp.vander(x) | ValueError | axes
        xp.ediff1d([1], 0.5) | TypeError | same_kind
        xp.gradient(x, [1, 2], axis=0) | ValueError | do not fit
        xp.gradient(x[:2], edge_order=2) | ValueError | at least 3
        xp.gradient(x, edge_order=3) | ValueError | edge_order
        xp.histogramdd(x, (1, 2)) | ValueError | 4 dimensions
        xp.histogram2d(x[0], x[:, 0]) | ValueError | one length
        xp.histogram(x * np.nan, "fd") | ValueError | not finite
        xp.ldexp(x, x) | TypeError | integer
        xp.gcd(x, 2) | TypeError | float32
        xp.fmax(x, 0, dtype="int8") | TypeError | same_kind
        xp.fabs([1], dtype="int8") | TypeError | cannot give
        xp.packbits(x) | TypeError | float32
        xp.unpackbits([1]) | TypeError | uint8
        xp.unpackbits(np.ones(1, "u1"), count=-9) | ValueError | 9 of 8
        xp.matvec(x[0], x[0]) | ValueError | axes
        xp.pad(x, 1, "maximum", stat_length=0) | ValueError | stat_length
        xp.pad(x, 1, "wrap", reflect_type="odd") | ValueError | takes no reflect_type
        xp.pad(x[:0], 1, "mean") | ValueError | empty axis
        xp.fill_diagonal(x[None], 1) | ValueError | equally long
        xp.quantile(x, 0.5, weights=abs(x)) | ValueError | inverted_cdf
        xp.quantile(x, 0.5, method="inverted_cdf", weights=x) | ValueError | negative
        xp.cov(x, fweights=[0.5] * 4) | TypeError | whole
        xp.cov(x, aweights=[-1] * 4) | ValueError | negative
        xp.interp(x, [0], [0], period=0) | ValueError | period
        xp.nanvar(x, ddof=1, correction=1) | ValueError | only one
        xp.einsum(x, [0, 52]) | ValueError | 0 to 51
    """),
)
def test_refusals(row):
    code, error, message = row.split(" | ")
    x = ct.asarray(sample((3, 4)))
    with pytest.raises(eval(error), match=message):
        evaluate(code, ct, x, x)
    assert_equal(x, sample((3, 4)))


@pytest.mark.parametrize(
    "code",
    lines("""
        xp.ldexp(*xp.frexp(x)) + xp.logaddexp2(x, y)
        xp.bitwise_count(x.astype("int32")) + xp.gcd(x.astype("int8"), 6)
        x * xp.hanning(4) * xp.kaiser(4, 5)
        xp.choose(x.astype("int8"), [x, y, 1], mode="wrap")
        xp.resize(x, (4, 4)) + xp.vander(y[0])
        xp.block([[x, y], [y, x]]) * 2
        xp.packbits(x > 0, 1)
        xp.unpackbits(np.ones((2, 3), "uint8"), 1) + 1
        xp.putmask(x, y > 0, y * 2); x
    """),
)
def test_one_launch_and_no_wait(code):
    x, y = ct.asarray(sample((3, 4))), ct.asarray(sample((3, 4), seed=1))
    with counting() as change:
        ct.realize(evaluate(code, ct, x, y))
    assert (change.runs, change.bytes_to_host) == (1, 0)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("ct.ldexp(x, 3)", [8, 8, 8]),
        ("ct.frexp(x)[0]", [0.5, 0.25, 0.125]),
        ("ct.logaddexp2(x, 2)", [1 / 3, 1 / 2, 4 / 5]),
        ("ct.vander(x)", [3, 5, 9]),
        ("ct.unwrap(x, period=1.5)", [1, 1, 1]),
        ("ct.choose([1, 0, 1], [x, 2 * x])", [2, 1, 2]),
        ("ct.piecewise(x, [x > 1], [ct.square, 0])", [0, 4, 8]),
        ("ct.pad(x, 3, 'mean')", [3, 3, 3]),
        ("ct.histogram2d([0, 1, 5], [0, 1, 1], 2, [(0, 1), None], weights=x)[0]", [1, 1, 0]),
        ("ct.hypot.reduce(x) ** 2", [2, 4, 8]),
    ],
)
def test_gradients(code, expected):
    x = ct.asarray([1, 2, 4], "float32", requires_grad=True)
    assert_close(ct.grad(eval(code).sum(), [x])[0], np.array(expected, "float32"))


def test_results_are_on_the_operands_device():
    code = """
        xp.choose([0] * 4, [1, x]), xp.block([[1], [x[0, 0]]]), xp.ldexp(1.0, (x > 0) * 1),
        xp.extract(x[0] > 0, [1] * 4), xp.histogram2d(x[0], [1] * 4)[0], xp.ediff1d([1.0], x),
        xp.gradient([1] * 4, x[0]), xp.pad(x, 1, "linear_ramp"), xp.float_power(2, x),
        xp.piecewise([1] * 4, [x[0] > 0], [2]), xp.geomspace(abs(x), 9), xp.setxor1d([1], x),
        xp.hypot.reduceat(x, [0, 2]), xp.hanning(3, device=x.device)
    """
    x = ct.asarray(sample((3, 4)), device=new_device())
    assert {each.device for each in evaluate(" ".join(lines(code)), ct, x, x)} == {x.device}


def test_a_formula_and_its_methods_pickle():
    assert pickle.loads(pickle.dumps(ct.gcd)) is ct.gcd
    assert pickle.loads(pickle.dumps(ct.gcd.reduce))([12, 18]) == 6
