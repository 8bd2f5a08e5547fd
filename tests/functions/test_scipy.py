"""`cltensor.scipy` itself, and its `signal`, `linalg` and `fft`, against SciPy."""

import importlib
import inspect
import itertools
import pickle
from pathlib import Path

import numpy as np
import pytest

import cltensor as ct
import cltensor.scipy as ours
from support import (
    DEFAULT_FLOAT,
    FAITHFUL_LAYOUTS,
    assert_close,
    assert_equal,
    host,
    needs_double,
    needs_long_double,
    pair,
    run_python,
    sample,
    shared_device,
)

scipy = pytest.importorskip("scipy")

MODULES = ["fft", "linalg", "signal", "sparse", "sparse.linalg"]
MODES = ["full", "same", "valid"]
FLOAT = DEFAULT_FLOAT.name


@pytest.fixture
def few_compiles():
    """For sweeps that need many kernels, each of which takes a CPU seconds: it uses the host."""
    with shared_device(**({"host": "auto"} if ct.default_device().kind == "cpu" else {})):
        yield


def assert_near(result, expected, message="", ulps=200):
    """Within so many epsilons of the largest element."""
    if isinstance(expected, tuple | list):
        for each in zip(result, expected, strict=True):
            assert_near(*each, message, ulps)
        return
    assert isinstance(result, ct.Tensor), message
    epsilon = np.finfo(result.dtype).eps if result.dtype.kind in "fc" else 0
    atol = ulps * epsilon * np.abs(expected).max(initial=0)
    assert_close(result, expected, message, rtol=0, atol=atol)


def compare(path, *args, layout="contiguous", ulps=200, **options):
    """Call the function at `path` in both libraries, with tensors for the arrays in ours."""
    module, name = path.split(".")
    tensors = [pair(x, layout)[1] if isinstance(x, np.ndarray) else x for x in args]
    expected = getattr(getattr(scipy, module), name)(*args, **options)
    result = getattr(getattr(ours, module), name)(*tensors, **options)
    assert_near(result, expected, f"{path}, {[np.shape(x) for x in args]}, {options}", ulps)


# ---- The package


@pytest.mark.parametrize("name", MODULES)
def test_a_module_shows_its_own_names_documented_and_with_scipys_signatures(name):
    module, theirs = (importlib.import_module(f"{p}scipy.{name}") for p in ("cltensor.", ""))
    page = (Path(__file__).parents[2] / "docs/scipy.md").read_text("utf-8")
    names = {each for each, value in vars(module).items() if not inspect.ismodule(value)}
    assert {each for each in names if not each.startswith("_")} == {*module.__all__} - {"linalg"}
    for each in module.__all__:
        value = getattr(module, each)
        assert f"`{each}`" in page
        assert inspect.getdoc(value), each
        if inspect.isfunction(value) and "shift" not in each and "freq" not in each:
            assert pickle.loads(pickle.dumps(value)) is value
            signatures = (inspect.signature(f) for f in (value, getattr(theirs, each)))
            assert list(next(signatures).parameters) == list(next(signatures).parameters), each


def test_our_functions_need_no_scipy_and_modules_load_when_used():
    run_python(
        """
        import sys
        sys.modules["scipy"] = None
        import cltensor
        assert "cltensor.scipy" not in sys.modules
        import cltensor.scipy as sp
        assert "cltensor.scipy.signal" not in sys.modules
        assert sp.signal.welch([1.0] * 300)[1].shape == (129,)
        assert sp.sparse.linalg.cg(sp.sparse.eye(2), [1.0, 2.0])[0].tolist() == [1, 2]
    """,
        host="auto",
    )


def test_what_we_lack_is_scipys():
    from cltensor.scipy.spatial.distance import pdist

    x = sample((3, 2))
    with pytest.warns(ct.HostFallbackWarning, match="pdist"):
        assert_near(pdist(ct.asarray(x)), scipy.spatial.distance.pdist(x))
    with pytest.warns(ct.HostFallbackWarning, match="pinv"):
        compare("linalg.pinv", x)
    assert ours.constants.pi == np.pi
    assert not hasattr(ours, "nonsense")
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("cltensor.scipy.nonsense")


# ---- fft


@pytest.mark.parametrize("name", ["dct", "dst", "idct", "idst"])
@pytest.mark.parametrize("type", [1, 2, 3, 4])
@pytest.mark.usefixtures("few_compiles")
def test_cosine_and_sine_transforms(name, type):
    x, path = sample((2, 5)), f"fft.{name}"
    for norm, orthogonalize in (None, None), ("ortho", None), ("forward", True), ("ortho", False):
        compare(path, x, type, norm=norm, orthogonalize=orthogonalize)
    compare(path, sample((5, 2), "complex64"), type, 4, 0, layout="reversed")
    compare(f"{path}n", x, type, s=(4, -1), norm="ortho", layout="permuted")
    if type > 1:
        compare(path, x[:, :1], type)


@needs_double
@pytest.mark.usefixtures("few_compiles")
def test_transforms_have_scipys_dtypes():
    for dtype in "bool", "int16", "float16", "float64":
        compare("fft.dct", sample(4, dtype))
        compare("fft.irfft", sample(3, dtype))


@pytest.mark.usefixtures("few_compiles")
def test_the_gradient_of_an_orthogonal_transform_is_its_inverse():
    for type in range(1, 5):
        x, weights = ct.asarray(sample((2, 5)), requires_grad=True), sample((2, 5), seed=1)
        (ours.fft.dst(x, type, norm="ortho") * weights).sum().backward()
        assert_near(x.grad, scipy.fft.idst(weights, type, norm="ortho"))


@pytest.mark.usefixtures("few_compiles")
def test_fourier_transforms():
    x = sample((2, 4, 4))
    for name in "fft", "ifft", "rfft", "irfft", "hfft", "ihfft":
        compare(f"fft.{name}", x, 4, 1, "ortho", True, -1)
    for name in map("".join, itertools.product(("fft", "ifft", "rfft", "irfft"), "2n")):
        compare(f"fft.{name}", x)
        compare(f"fft.{name}", x, s=(-1, 2))
    compare("fft.fftn", x, 4, 0)


def test_next_fast_len():
    for target, real in itertools.product([*range(300), 93059, 2**31 + 1], (False, True)):
        assert ours.fft.next_fast_len(target, real) == scipy.fft.next_fast_len(target, real)


# ---- linalg


@pytest.mark.parametrize("dtype", [pytest.param("float32", marks=pytest.mark.quick), "complex64"])
@pytest.mark.parametrize("shapes", [((5, 5), (5,)), ((2, 5, 5), (2, 5, 3))])
def test_factors_and_solutions(dtype, shapes):
    a, b = sample(shapes[0], dtype), sample(shapes[1], dtype, 1)
    heavy = a + 5 * np.eye(5, dtype=dtype)
    for trans, lower, unit in itertools.product("NTC", (False, True), (False, True)):
        compare("linalg.solve_triangular", heavy, b, trans, lower, unit, layout="permuted")
    compare("linalg.lu_factor", a)
    for trans in range(3):
        x = ours.linalg.lu_solve(ours.linalg.lu_factor(a), b, trans)
        assert_near(x, scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b, trans), ulps=2000)
    positive = heavy @ heavy.mT.conj()
    for lower, triangle in (False, np.triu), (True, np.tril):
        compare("linalg.cholesky", triangle(positive), lower)
        x = ours.linalg.cho_solve(ours.linalg.cho_factor(triangle(positive), lower), b)
        assert_near(x, np.linalg.solve(positive, b))


@pytest.mark.usefixtures("few_compiles")
def test_expm_has_a_gradient():
    a, weights = 3 * sample((5, 5), FLOAT), sample((5, 5), FLOAT, 1)
    tensor = ct.asarray(a, requires_grad=True)
    (ours.linalg.expm(tensor) * weights).sum().backward()
    assert_near(tensor.grad, scipy.linalg.expm_frechet(a.T, weights)[1], ulps=1000)


def test_a_singular_lu_warns():
    with pytest.warns(scipy.linalg.LinAlgWarning):
        ours.linalg.lu_factor(np.ones((2, 2), "float32"))


@pytest.mark.parametrize("dtype", [FLOAT, "complex64"])
@pytest.mark.usefixtures("few_compiles")
def test_expm(dtype):
    scales = np.array([0, 1e-9, 0.1, 1, 8], dtype)[:, None, None]
    stack = sample((5, 5, 5), dtype) * scales
    for result, matrix in zip(ours.linalg.expm(stack), stack, strict=True):
        assert_near(result, scipy.linalg.expm(matrix), ulps=1000)
    compare("linalg.expm", stack[:0])
    compare("linalg.expm", stack[:, :1, :1])
    stack[1, 0, 0] = np.inf
    assert ct.isnan(ours.linalg.expm(stack)).all((1, 2)).tolist() == [0, 1, 0, 0, 0]


@needs_double
@pytest.mark.usefixtures("few_compiles")
def test_expm_does_not_overscale():
    expected = [[np.e, 1e9 * np.sinh(1)], [0, 1 / np.e]]
    assert_close(ours.linalg.expm([[1, 1e9], [0, -1]]), np.array(expected), ulps=64)


# ---- signal

SHAPES = [((9,), (4,)), ((3,), (8,)), ((6, 7), (3, 2)), ((2, 3), (5, 4)), ((7, 8), (6, 6))]
SHAPES += [((2, 50), (1, 40)), ((4, 3, 5), (2, 1, 3)), ((), ())]


@pytest.mark.parametrize("name", ["convolve", "correlate"])
@pytest.mark.parametrize("dtype", ["float32", "complex64", "int32"])
def test_convolutions(name, dtype):
    for (first, second), mode in itertools.product(SHAPES, MODES):
        a, b = sample(first, dtype), sample(second, dtype, 1)
        expected = getattr(scipy.signal, name)(a, b, mode, "direct")
        assert_near(getattr(ours.signal, name)(a, b, mode), expected, (first, second, mode))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.usefixtures("few_compiles")
def test_convolutions_by_transform(mode):
    for first, second in SHAPES[:3]:
        compare("signal.fftconvolve", sample(first), sample(second, seed=1), mode)
    compare("signal.fftconvolve", sample((1, 6), "complex64"), sample((4, 3)), mode, 1)
    compare("signal.fftconvolve", sample((4, 1)), sample((1, 3)), mode)
    compare("signal.convolve", sample(9, "int32"), sample(4, "int32"), mode, "fft")
    compare("signal.correlate", sample(300), sample(260), mode)


@pytest.mark.parametrize("name", ["convolve2d", "correlate2d"])
@pytest.mark.usefixtures("few_compiles")
def test_two_dimensional_convolutions(name):
    for shapes, mode, boundary in itertools.product(SHAPES[2:5], MODES, ("fill", "wrap", "symm")):
        compare(f"signal.{name}", *map(sample, shapes), mode, boundary, 2)
    for layout, dtype in zip(FAITHFUL_LAYOUTS, ("c8", "i1", "u1", "i4", FLOAT), strict=True):
        compare(f"signal.{name}", sample((5, 4), dtype), sample((2, 2), dtype), layout=layout)


FILTERS = {
    "moving sum": ([1, 2, 3], [2]),
    "gain": ([3], [2]),
    "one pole": ([0.1], [1, -0.9]),
    "integrator": ([1], [1, -1]),
    "double pole": ([1, 0, 0, 0.5], [1, -1, 0.25]),
    "fifth order": scipy.signal.butter(5, 0.4),
    "comb": ([1], [1, *[0] * 22, -0.7]),
    "long": (np.hanning(40), [1, 0.5]),
}


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.usefixtures("few_compiles")
def test_lfilter(name):
    b, a = (np.array(each, FLOAT) for each in FILTERS[name])
    order = max(a.size, b.size) - 1
    compare("signal.lfilter", b, a, sample(1100, FLOAT), ulps=2000)
    for length in 2, 70:
        x, zi = sample((length, 2), FLOAT), sample((order, 1), FLOAT, 1)
        compare("signal.lfilter", b, a, x, 0, zi, layout="stepped", ulps=2000)


@pytest.mark.quick
def test_sosfilt():
    sos = scipy.signal.ellip(5, 1, 40, 0.3, output="sos").astype("float32")
    compare("signal.sosfilt", sos, sample(1100))
    compare("signal.sosfilt", sos, sample((2, 70, 3)), 1, sample((3, 2, 2, 3)), layout="permuted")


@pytest.mark.usefixtures("few_compiles")
def test_complex_and_integer_filters():
    a = np.poly([0.5j, 0.3 - 0.6j, -0.8]).astype("complex64")
    compare("signal.lfilter", a[::-1], a, sample(70), -1, sample(3, "complex64"))
    compare("signal.lfilter", [1.0, 1], [2, -1], sample(70, "int32"))


@needs_double
@needs_long_double
@pytest.mark.usefixtures("few_compiles")
def test_narrow_filters_are_about_as_accurate_as_a_loop():
    x, (b, a) = sample(5000, "float64"), scipy.signal.butter(8, 0.05)
    sos = scipy.signal.butter(4, 0.002, output="sos").astype("float32")
    for name, arguments in ("lfilter", (b, a, x)), ("sosfilt", (sos, x.astype("float32"))):
        theirs = getattr(scipy.signal, name)
        exact = theirs(*(each.astype(np.longdouble) for each in arguments))
        error = abs(host(getattr(ours.signal, name)(*arguments)) - exact).max()
        assert error <= 100 * abs(theirs(*arguments) - exact).max()


def test_a_filter_is_causal_whatever_comes_later():
    x, a = sample(1100), np.float32([1, -0.5])
    clean = ours.signal.lfilter(a[:1], a, x)
    x[1000] = np.nan
    y = ours.signal.lfilter(a[:1], a, x)
    assert_equal(y[:1000], clean[:1000])
    assert ct.isnan(y[1000:]).all()
    unstable = a[:1], np.float32([1, -1.2]), x
    assert_near(
        ours.signal.lfilter(*unstable)[:400], scipy.signal.lfilter(*unstable)[:400], ulps=2000
    )


def test_a_filter_has_a_gradient():
    b, a = (each.astype("float32") for each in scipy.signal.butter(2, 0.4))
    x, weights = ct.asarray(sample(70), requires_grad=True), sample(70, seed=1)
    (ours.signal.lfilter(b, a, x) * weights).sum().backward()
    assert_near(x.grad, scipy.signal.lfilter(b, a, weights[::-1])[::-1])


def test_a_filter_with_very_many_poles_runs_on_the_host():
    with pytest.warns(ct.HostFallbackWarning, match="lfilter"):
        compare("signal.lfilter", [1], [1, *[0] * 99, -0.5], sample(300, FLOAT))


SEGMENTS = [
    dict(),
    dict(fs=8.0, noverlap=3, window="hamming", detrend="linear", axis=0),
    dict(nperseg=5, nfft=16, window=("kaiser", 4.0), return_onesided=False),
    dict(window=np.arange(16.0), detrend=lambda x: x * 2),
]


@pytest.mark.filterwarnings("ignore:Input data is complex")
@pytest.mark.parametrize("options", SEGMENTS)
@pytest.mark.usefixtures("few_compiles")
def test_spectra(options):
    x, options = sample((41, 41)), dict(nperseg=16) | options
    for boundary in "zeros", "even", "odd", "constant", None:
        compare("signal.stft", x, boundary=boundary, padded=boundary != "even", **options)
    compare("signal.stft", sample(41, "complex64"), scaling="psd", **options)
    compare("signal.welch", x, layout="permuted", **options)
    compare("signal.welch", sample(41, "int16"), scaling="spectrum", average="median", **options)
    compare("signal.csd", sample(41), sample(30, seed=1), average="median", **options)


@pytest.mark.usefixtures("few_compiles")
def test_a_short_signal_shortens_the_segments():
    with pytest.warns(UserWarning, match="nperseg"):
        compare("signal.welch", sample(16))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("fft.dct(v, 5)", "type"),
        ("fft.dct(v[:1], 1)", "too short"),
        ("fft.dstn(m, s=(2,), axes=(0, 1))", "differ"),
        ("fft.next_fast_len(-1)", "negative"),
        ("linalg.solve_triangular(m, v[:2])", "align"),
        ("linalg.solve_triangular(m * np.nan, v)", "NaN"),
        ("linalg.lu_solve((m, [0, 1, 3]), v)", "pivots"),
        ("linalg.cho_factor(-m)", "positive definite"),
        ("linalg.expm(m[:2])", "square"),
        ("signal.convolve(m, v)", "axes"),
        ("signal.convolve(m[:2], m[:, :2], 'valid')", "contain"),
        ("signal.convolve2d(m, m, boundary='edge')", "boundary"),
        ("signal.lfilter([1], [0, 1], v)", "zero"),
        ("signal.lfilter([1], [1, 1], v, zi=v)", "zi"),
        ("signal.sosfilt([1, 0, 0, 2, 0, 0], v)", "ones"),
        ("signal.stft(v, nperseg=2, noverlap=2)", "noverlap"),
        ("signal.welch(v, window=np.ones(4))", "window"),
    ],
)
def test_bad_arguments_raise(code, message):
    names = {name: getattr(ours, name) for name in ("fft", "linalg", "signal")}
    with pytest.raises(ValueError, match=message):
        eval(code, names | dict(np=np, v=ct.ones(3, "float32"), m=ct.eye(3, dtype="float32")))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int32"])
def test_small_integers_are_factorised_in_float32(dtype, few_compiles):
    a = np.eye(2, dtype=dtype)
    for name, given in ("cholesky", [a]), ("cholesky", [a[0, 0]]), ("solve_triangular", [a, a]):
        expected = getattr(importlib.import_module("scipy.linalg"), name)(*given)
        assert_equal(getattr(ours.linalg, name)(*given), expected)


def test_the_version_is_scipys():
    assert ours.__version__ == scipy.__version__
