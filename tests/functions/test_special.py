"""Special functions against mpmath and SciPy: accuracy, special values, gradients and fusion."""

import ast
import inspect
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

import cltensor as ct
from cltensor.scipy import special
from cltensor.scipy.special import _coefficients
from support import (
    DEFAULT_FLOAT,
    LAYOUTS,
    assert_close,
    assert_equal,
    dtypes,
    host,
    needs_double,
    pair,
    sample,
)

scipy_special = pytest.importorskip("scipy.special")
mpmath = pytest.importorskip("mpmath")

mp = mpmath.MPContext()
mp.prec = 100

FLOATS = [dtype for dtype in dtypes("f") if dtype.itemsize >= 4]
SIZE = 256  # of every operand, so that tests share kernels


def clipped(x, limit):
    """Beyond `limit` the result is out of range anyway, and mpmath is slow."""
    return max(min(x, limit), -limit)


# The exact function, the ends of the evenly sampled range, and the limit in epsilons.
CASES = {
    "erf": (mp.erf, -6, 6, 2),
    "erfc": (lambda x: mp.erfc(clipped(x, 40)), -3, 27, 5),
    "erfinv": (mp.erfinv, -1, 1, 3),
    "ndtr": (lambda x: mp.ncdf(clipped(x, 60)), -38, 6, 5),
    "expit": (lambda x: 1 / (1 + mp.exp(-x)), -40, 40, 2),
    "logit": (lambda p: mp.log(p / (1 - p)), 0, 1, 3),
    "gamma": (mp.gamma, -175, 175, 6),
    "gammaln": (lambda x: mp.loggamma(x).real, -30, 30, 6),
    "digamma": (mp.digamma, -30, 30, 5),
    "i0": (lambda x: mp.besseli(0, clipped(x, 800)), -30, 30, 6),
    "i1": (lambda x: mp.besseli(1, clipped(x, 800)), -30, 30, 6),
    "j0": (lambda x: mp.besselj(0, x), -30, 30, 4),
    "j1": (lambda x: mp.besselj(1, x), -30, 30, 4),
}


def operands(name, dtype, size):
    """Even ones, ones of every exponent, and ones beside roots, poles, joints and overflow."""
    rng, info, count = np.random.default_rng(0), np.finfo(dtype), size // 4
    _, low, high, _ = CASES[name]
    signs = rng.choice([-1, 1], count)
    wide = signs * 2.0 ** rng.uniform(info.minexp, 0 if high == 1 else info.maxexp - 1, count)
    marks = [0.5, 0.6, 1, -1] if high == 1 else [0.5, 1, 1.4616321449683622, 2, 3, 8, 12, -1, -4]
    marks += [91, 713] * (name in ("i0", "i1"))
    near = rng.choice(marks, count) * (1 + signs * 2.0 ** rng.uniform(-info.nmant, -2, count))
    even = [rng.uniform(low, high, count), rng.uniform(max(low, -9), min(high, 9), count)]
    return np.concatenate([*even, wide, near]).astype(dtype)


def errors(name, dtype, size=SIZE):
    """In epsilons of the result or, where a function crosses 0, of the size that it has nearby."""
    x, info = operands(name, dtype, size), np.finfo(dtype)
    actual, rough = host(getattr(special, name)(x)), getattr(scipy_special, name)(x.astype("f8"))
    assert actual.dtype == dtype
    assert_equal(np.isnan(actual), np.isnan(rough))
    found = []
    for point, value in zip(x[~np.isnan(rough)].tolist(), actual[~np.isnan(rough)], strict=True):
        is_pole = name == "gammaln" and point <= 0 and point % 1 == 0
        if is_pole or (name in ("logit", "erfinv") and abs(point) == 1):
            assert np.isinf(value)
            continue
        exact = CASES[name][0](mp.mpf(point))
        if abs(exact) > float(info.max):
            assert value == mp.sign(exact) * np.inf, point
            continue
        scale = max(abs(exact), float(info.tiny / info.eps))
        if name in ("j0", "j1") and abs(point) > 1:
            scale = abs(point) ** -0.5
        elif name in ("gammaln", "digamma") and point < 0:
            scale = max(scale, abs(CASES[name][0](1 - mp.mpf(point))), 1)
        found.append(float(abs(float(value) - exact) / scale) / float(info.eps))
    return np.array(found)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", CASES)
def test_accuracy(name, dtype):
    found = errors(name, dtype)
    assert found.size > SIZE // 3
    assert found.max() <= CASES[name][3]


@pytest.mark.quick
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", CASES)
def test_special_values(name, dtype):
    values = np.array([0, 0.5, 1, 2, 3, 8, 1e4, np.inf, np.nan])
    x = np.resize(np.concatenate([values, -values]), SIZE).astype(dtype)
    actual, expected = host(getattr(special, name)(x)), getattr(scipy_special, name)(x)
    assert_close(actual, expected, ulps=8, atol=1e-13 if dtype.itemsize == 8 else 1e-6)
    is_zero = (expected == 0) & (x == 0)  # only odd functions have those
    assert_equal(np.signbit(actual[is_zero]), np.signbit(x[is_zero]))


@needs_double
def test_small_factorials_are_exact():
    n = np.resize(np.arange(1.0, 18), SIZE)
    assert_equal(special.gamma(n), np.resize(np.cumprod([1.0, *range(1, 17)]), SIZE))


@pytest.mark.parametrize("dtype", dtypes("biuf"))
def test_dtypes(dtype):
    x = sample(4, dtype)
    working = x if dtype == "float32" else x.astype("float64")
    assert_close(special.expit(x), scipy_special.expit(working))
    assert special.xlogy(x, x).dtype == special.xlogy(2, x).dtype == special.expit(x).dtype
    assert special.erfinv(x).dtype == ("float32" if x.itemsize <= 2 else special.expit(x).dtype)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_out(layout):
    array, tensor = pair(sample((3, 5)), layout)
    out = ct.empty(array.shape, dtype="float32")
    assert special.expit(tensor, out=out) is out
    assert_close(out, scipy_special.expit(array))


@needs_double
@pytest.mark.parametrize("name", CASES)
def test_first_and_second_derivatives(name):
    points = [0.01, 0.3, 0.5, 0.9]
    if CASES[name][2] != 1:
        points += [-20.3, -2.7, -0.4, 1, 2, 5.5, 14] + [0] * ("gamma" not in name)
    x = ct.asarray(points, requires_grad=True)
    (first,) = ct.grad(getattr(special, name)(x).sum(), [x], create_graph=True)
    exact = [list(mp.diffs(CASES[name][0], point, 2)) for point in points]
    assert_close(first.detach(), np.array([float(each[1]) for each in exact]), ulps=200)
    if name in ("digamma", "expit", "i1"):  # the derivatives of the others are made of these
        (second,) = ct.grad(first.sum(), [x])
        assert_close(second, np.array([float(each[2]) for each in exact]), ulps=200)


def test_a_later_write_leaves_the_gradient_alone():
    x = ct.asarray([0.0], dtype="float32", requires_grad=True)
    y = x * 1
    z = special.expit(y)
    y += 5
    assert ct.grad(z.sum(), [x])[0].tolist() == [0.25]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", CASES)
def test_it_fuses_with_its_neighbours(name, dtype):
    x = ct.empty(1 << 22, dtype=dtype)
    assert ct.explain(getattr(special, name)(x * 2) + 1).splitlines()[-1].startswith("1 kernel,")


@pytest.mark.quick
def test_xlogy():
    values = np.array([0, -0.0, 0.5, 1, 3, -2, np.inf, -np.inf, np.nan], "float32")
    assert_close(
        special.xlogy(values[:, None], values), scipy_special.xlogy(values[:, None], values)
    )
    z = np.array([0, 1 + 2j, -3], "complex64")
    assert_close(special.xlogy(z[:, None], z[1:]), scipy_special.xlogy(z[:, None], z[1:]))
    assert special.xlogy(0, 0).item() == 0
    x, y = (ct.asarray(v, "float32", requires_grad=True) for v in ([0, 0, 3], [0, 2, 2]))
    of_x, of_y = ct.grad(special.xlogy(x, y).sum(), [x, y])
    assert_close(of_x, np.log(np.array([1, 2, 2], "float32")))
    assert of_y.tolist() == [0, 0, 1.5]


@pytest.mark.parametrize(
    "options",
    [
        {},
        dict(axis=1),
        dict(axis=(0, 1), keepdims=True),
        dict(axis=1, b=[0.0, 2, 1]),
        dict(axis=1, b=[1.0, -2, 0.5]),
        dict(axis=1, b=[1.0, -3, 0], return_sign=True),
    ],
    ids=str,
)
def test_logsumexp(options):
    inf = np.inf
    rows = [[1, 2, 3], [1e4, 1e4, 0], [0, -40, -50], [-inf] * 3, [inf, 0, 1], [np.nan, 0, 1]]
    a = np.array(rows if options.get("axis") == 1 else rows[:4], DEFAULT_FLOAT)
    if "b" in options:
        options = options | {"b": np.array(options["b"], DEFAULT_FLOAT)}
    actual, expected = special.logsumexp(a, **options), scipy_special.logsumexp(a, **options)
    for ours, theirs in (
        zip(actual, expected, strict=True) if "return_sign" in options else [(actual, expected)]
    ):
        assert_close(ours, theirs, atol=0)


def test_logsumexp_at_the_edges():
    assert special.logsumexp(ct.zeros((2, 0)), axis=1).tolist() == [-np.inf] * 2
    assert special.logsumexp(3).item() == 3
    cancelled = special.logsumexp([1.0, 1.0], b=[1, -1], return_sign=True)
    assert [each.item() for each in cancelled] == [-np.inf, 0]
    rows = np.array([[1, 1, 0], [0, -3, -9], [-np.inf] * 3], DEFAULT_FLOAT)
    a, b = ct.asarray(rows, requires_grad=True), ct.asarray([1.0, 1, 0], requires_grad=True)
    (gradient,) = ct.grad(special.logsumexp(a, axis=1).sum(), [a])
    assert_close(gradient, np.nan_to_num(scipy_special.softmax(rows, axis=1)))
    (gradient,) = ct.grad(special.logsumexp(rows[0], b=b), [b])
    assert_close(gradient[:2], np.array([0.5, 0.5]))


def test_what_is_lacking_is_scipys_or_an_error():
    z = ct.asarray([1 + 2j], dtype="complex64")
    for name in ("gamma", "logsumexp"):
        with pytest.warns(ct.HostFallbackWarning, match=name):
            assert_close(getattr(special, name)(z), getattr(scipy_special, name)(host(z)))
    with pytest.warns(ct.HostFallbackWarning, match="k0"):
        assert_close(special.k0(z.real), scipy_special.k0(host(z.real)))
    with pytest.raises(TypeError, match="j0: the input must be real"):
        special.j0(z)
    with pytest.raises(TypeError, match="no gradient"):
        special.erf(ct.asarray(z, requires_grad=True))


def test_the_names_are_public_and_documented():
    page = (Path(__file__).parents[2] / "docs/special.md").read_text("utf-8")
    assert {name for name in vars(special) if not name.startswith("_")} == set(special.__all__)
    for name in special.__all__:
        function = getattr(special, name)
        assert f"`{name}" in page
        assert function.__module__ == "cltensor.scipy.special"
        assert pickle.loads(pickle.dumps(function)) is function


def test_the_coefficients_are_what_the_tool_derives():
    tool = runpy.run_path(str(Path(__file__).parents[2] / "tools/special_coefficients.py"))
    derived, given = tool["source"](), inspect.getsource(_coefficients)
    assert ast.dump(ast.parse(derived)) == ast.dump(ast.parse(given))


def test_the_keywords_of_a_ufunc_and_the_types_that_scipy_keeps():
    array, x = pair(sample(5))
    chosen = special.expit(x, ct.ones(5, "float32"), where=x > 0)
    assert_close(chosen, np.where(array > 0, scipy_special.expit(array), 1))
    assert special.erf(ct.arange(3), dtype="float32").dtype == "float32"
    assert special.expit(np.ma.array(array, mask=array > 0)).mask.tolist() == list(array > 0)
    assert special.expit(array, out=array) is array
    assert {type(special.erf(0.5)), type(special.logsumexp([0.5]))} == {DEFAULT_FLOAT.type}
