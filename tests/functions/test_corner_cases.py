"""Input at the edge of what NumPy takes, and formulas at their awkward points."""

import inspect
import math
from fractions import Fraction

import numpy as np
import pytest

import cltensor as ct
from expressions import cases, check_everywhere, evaluate, lines
from support import DEFAULT_FLOAT, assert_close, assert_equal, dtypes

ACCEPTED = cases("""
    xp.einsum("...a,...b->ab", x, y, optimize=True), xp.einsum("i...->", x, optimize="greedy")
    xp.einsum("ij,kj", x, y, optimize=["einsum_path", (0, 1)]), xp.einsum("ij", x, optimize=None)
    [xp.digitize(x, [-1, 0.5, xp.nan, xp.nan], right) for right in (False, True)]
    xp.digitize(x, [-1, 0.5, xp.nan]), xp.digitize(x, [xp.nan, 0.5, -1])
    xp.squeeze(x[0, 0, ...], 0), x[0, 0, ...].squeeze(-1)
    x[np.ones((3, 0), bool)], x[xp.ones((0, 0), bool)], x[:, xp.ones(0, bool)]
    x[None][0, np.ones((3, 0), bool)], x[np.ones(0, bool), [1]]
    z = x.copy(); z[xp.ones((3, 0), bool)] = 1; z[np.ones(0, bool)] = y[:0]; z
    x.ravel("f"), x.flatten("c"), x.reshape(4, 3, order="f"), x.tobytes("f"), x.ravel(None)
    x.copy("f").strides, xp.zeros((2, 3), "int8", "f").strides, xp.array(x, order="c").strides
    xp.ones_like(x, order="f").strides, x.astype("int8", "k").shape, xp.ones_like(x, order=None)
    f = x.flat; (next(f), next(f), list(f), next(f, None), f[1], next(f))[:]
    z = x.copy(); (xp.divmod(z, y, out=(z, None)), z)[:]
    z = x.copy(); (xp.modf(z, out=(None, z)), z)[:]
    xp.cumsum(xp.full(3, 6e4, "float16"), out=xp.empty(3, "float32"))
    [xp.interp(x, [-1, 0, 1], [1j, v, 2]) for v in (xp.inf + 1j, complex(1, -xp.inf))]
    xp.interp(x, [-1, 1], [xp.inf, xp.inf + 1j]), xp.interp(x, [0], [2])
    xp.interp(x, [-1, -1, 0, 0, 1, 1], [1, 2, 3, 5, 8, 13])
""")


@pytest.mark.parametrize("code", ACCEPTED)
def test_against_numpy(code):
    special = "interp" in code or "digitize" in code
    check_everywhere(code, (3, 4), ["float32"], special=special, layouts=["contiguous", "permuted"])


@pytest.mark.parametrize("scalar", [np.float16, np.float32, lambda x: np.array(x, "float32")])
def test_arange_counts_in_the_precision_of_its_bounds(scalar):
    for start, stop, step in [(0, 0.3, 0.1), (0.1, 0.7, 0.2), (1, 0.4, -0.2), (0, 2.1, 0.7)]:
        for bounds in [(scalar(start), scalar(stop), scalar(step)), (start, scalar(stop), step)]:
            assert_close(ct.arange(*bounds), np.arange(*bounds), ulps=2)
    assert ct.arange(*ct.asarray([0, 0.3, 0.1], "float32")).shape == (3,)
    assert ct.arange(np.int8(-100), np.int8(100), 50.0).tolist() == [-100, -50, 0, 50]


# ---- out=

WITH_OUT = lines("""
    xp.compress([0, 1, 1], x, 0, out)
    xp.concatenate((x, y), 1, out)
    xp.stack((x, y), 1, out)
    x.cumsum(0, None, out)
    xp.cumprod(x, 1, out=out)
    xp.cumulative_sum(x, axis=0, out=out, include_initial=True)
    xp.cumulative_prod(x, axis=0, out=out)
    x.dot(y.T, out)
    xp.einsum("ij,ij->j", x, y, out=out)
    xp.vecdot(x, y, out=out)
    xp.outer(x, y, out)
    xp.median(x, 0, out)
    xp.nanmedian(x, 0, out)
    xp.quantile(x, 0.3, 0, out)
    xp.nanquantile(x, 0.3, 0, out)
    xp.percentile(x, 30, 0, out)
    xp.nanpercentile(x, 30, 0, out)
    xp.ptp(x, 0, out)
    xp.nansum(x, 0, None, out)
    xp.nanmax(x, 0, out)
    xp.nanmean(x, 0, out=out)
    xp.nanstd(x, 0, out=out)
    xp.nancumsum(x, 0, out=out)
    xp.add.reduce(x, 0, None, out)
    xp.maximum.accumulate(x, 1, out=out)
    xp.subtract.outer(x[0], y[0], out=out)
    x.take([9, 0], 1, out, "clip")
    x[None].trace(0, 0, 1, None, out)
""")


@pytest.mark.parametrize("code", WITH_OUT)
def test_out_is_none_or_gets_the_result(code):
    code = f"out = None; z = {code}; out = xp.zeros(z.shape, z.dtype); (z, {code} is out, out)"
    check_everywhere(code, (3, 4), ["float32"], layouts=["contiguous"])


def test_out_is_not_broadcast_to():
    with pytest.raises(ValueError, match=r"cumsum.*\(3,\).*\(2, 3\)"):
        ct.cumsum(ct.ones(3), out=ct.ones((2, 3)))


def takes_out(function):
    try:
        return "out" in inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False


def test_out_is_taken_wherever_numpy_takes_it():
    lacking = {
        name
        for ours, numpys in [(ct, np), (ct.Tensor, np.ndarray)]
        for name in dir(ours)
        if takes_out(getattr(numpys, name, None)) and not takes_out(getattr(ours, name))
    }
    assert lacking == set()


# ---- Masked arrays

ENTRIES = lines("""
    xp.mean(y)
    xp.Tensor(y, "int8")
    xp.asarray([[0, 0, 0], y])
    xp.asarray([x, y])
    xp.asarray(list(y))
    xp.asarray(type("Variable", (), {"__array__": lambda *_, y=y, **__: y})())
    xp.add(x, y)
    xp.concat((x, y))
    xp.fmax(x, y[1:2].reshape(()))
    xp.full(3, y[1])
    xp.arange(y[1:2].reshape(()))
    xp.quantile(x, y)
    xp.from_dlpack(y)
    xp.linalg.pinv(x[None], rtol=y[1:2].reshape(()))
    x[y > 0]
    x.take(y.astype(int))
    x.__setitem__(..., y)
    x.__iadd__(y)
""")


@pytest.mark.parametrize("code", ENTRIES)
def test_masked_elements_are_refused(code):
    x, values = ct.ones(3, "float32"), np.array([0, 1, 1], "float32")
    with pytest.raises(ValueError, match=r"masked.*filled"):
        evaluate(code, ct, x, np.ma.array(values, mask=[False, True, False]))
    evaluate(code, ct, x, np.ma.array(values, mask=False))


def test_a_mask_is_no_obstacle_where_no_element_is_read():
    masked = np.ma.array([1, 2], mask=[True, False])
    assert (ct.shape(masked), ct.zeros_like(masked).tolist()) == ((2,), [0, 0])


# ---- Gradients


def test_interp_has_gradients_beside_repeated_knots_and_at_infinity():
    x, xp, fp = leaves = [
        ct.asarray(values, DEFAULT_FLOAT, requires_grad=True)
        for values in ([-np.inf, -1, 0.5, 1.5, 3, np.inf], [0, 0, 1, 1, 2, 2], [1, 2, 4, 5, 9, 7])
    ]
    assert [each.tolist() for each in ct.grad(ct.interp(x, xp, fp).sum(), leaves)] == [
        [0, 0, 2, 4, 0, 0],
        [0, -1, -1, -2, -2, 0],
        [2, 0.5, 0.5, 0.5, 0.5, 2],
    ]


def exact_sinc(x, order):
    """A derivative of `sinc`, from its series in rational numbers."""
    angle = Fraction(float(x)) * Fraction(math.pi)
    terms = (
        (-1) ** k * math.perm(2 * k, order) * angle ** (2 * k - order) / math.factorial(2 * k + 1)
        for k in range((order + 1) // 2, 30)
    )
    return float(sum(terms)) * math.pi**order


@pytest.mark.parametrize("dtype", dtypes("f"))
def test_sinc_and_its_derivatives_near_zero(dtype):
    points = np.array([0, 1e-30, -1e-9, 1e-4, -0.01, 0.1, 0.31, -0.32, 0.45]).astype(dtype)
    x = ct.asarray(points, requires_grad=True)
    result = ct.sinc(x)
    for order in range(3):
        expected = np.array([exact_sinc(point, order) for point in points]).astype(dtype)
        assert_close(result, expected, order, ulps=16 if dtype.itemsize > 2 else 2, atol=0)
        (result,) = ct.grad(result.sum(), [x], create_graph=True)
    assert_equal(ct.sinc(x)[0], np.ones((), dtype))
