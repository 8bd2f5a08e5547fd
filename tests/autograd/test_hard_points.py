"""Gradients that plain formulas get wrong: 16-bit sums, underflow, and NaN where 0 is right."""

import itertools
import math

import numpy as np
import pytest

import cltensor as ct
from finite_differences import leaf
from support import assert_equal

INF, NAN = math.inf, math.nan
NARROW = ["float16", "bfloat16"]


def gradient(code, values, dtype="float32"):
    x = leaf(values, dtype)
    eval(code, {"ct": ct, "x": x, "inf": INF}).sum().backward()
    assert x.grad.dtype == x.dtype
    return x.grad.numpy().astype(float)


# ---- 16-bit floats. Past 256 and 2048, adding 1 to one of them changes nothing.


@pytest.mark.parametrize(("dtype", "count"), [("bfloat16", 400), ("float16", 2400)])
@pytest.mark.parametrize(
    "code",
    [
        "sum(x.astype('float32') for _ in range({count}))",
        "sum(x[:1].astype('float32') + x[1:] for _ in range({count}))",
        "(lambda y: sum(y.astype('float32') for _ in range({count})))(-(-x))",
        "x + ct.zeros(({count}, 2), x.dtype)",
        "x[[0, 1] * {count}]",
        "ct.tile(x, {count})",
        "ct.concat([x[None], ct.zeros(({count} - 1, 2), x.dtype)]).cumsum(0)",
        "ct.ones(({count}, 2), x.dtype) @ x",
    ],
)
def test_16_bit_gradients_are_summed_in_float32(code, dtype, count):
    code = f"(lambda x: {code.format(count=count)})(x)"
    assert gradient(code, [0.5, 0.25], dtype).tolist() == [count, count]


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize(
    ("code", "at", "expected"),
    [
        ("ct.tanh(x)", [4], [1 / math.cosh(4) ** 2]),
        ("ct.atan(x)", [300], [1 / 90001]),
        ("ct.exp(x) * 1024", [-16], [1024 * math.exp(-16)]),
        ("(x * 2.0**-14).astype('float32') * 2.0**20", [1], [64]),
        ("x.prod().astype('float32') * 2.0**-30", [2**14, 2**14, 2**-14], [0, 0, 0.25]),
        ("x.cumprod()[-1].astype('float32') * 2.0**-30", [2**14, 2**14, 2**-14], [0, 0, 0.25]),
    ],
)
def test_16_bit_gradients_are_computed_in_float32(code, at, expected, dtype):
    np.testing.assert_allclose(gradient(code, at, dtype), expected, rtol=4e-3, atol=3e-8)


# ---- Products


@pytest.mark.parametrize(
    ("code", "at", "expected"),
    [
        ("x.prod()", [1e-30, 1e-20], [1e-20, 1e-30]),
        ("x.prod()", [1e30, 1e20], [1e20, 1e30]),
        ("ct.multiply.reduce(x, initial=2)", [1e-30, 1e-20], [2e-20, 2e-30]),
        ("x.cumprod()[-1]", [1e-30, 1e-20, 2], [2e-20, 2e-30, 0]),
        ("x.cumprod()", [2, 3, INF], [INF, INF, 6]),
        ("x.cumprod()[1]", [2] * 300, [2, 2] + [0] * 298),
        ("x.prod(1)[0]", [[2, 3, 4], [1e30, 1e30, 1e30]], [[12, 8, 6], [0, 0, 0]]),
    ],
)
def test_products_that_underflow_or_overflow(code, at, expected):
    np.testing.assert_allclose(gradient(code, at), expected, rtol=1e-6)


def test_a_product_is_differentiated_in_the_dtype_that_it_is_given():
    at = [2.0**14] * 3
    assert gradient("x.prod(dtype='float32') * 2.0**-28", at, "float16").tolist() == [1, 1, 1]
    assert not leaf(at).prod(dtype="int64").requires_grad


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("at", [[0, 0, 3, 2], [2, 0, 5, 0], [0, 0, 0, 7], [4, 0, 3, 2]])
def test_higher_derivatives_of_products_with_zeros(at, running):
    x, lengths = leaf(at), range(1 if running else 4, 5)
    total = x.cumprod().sum() if running else x.prod()
    for places in [*itertools.product(range(4), repeat=2), (0, 1, 2), (3, 1, 0), (1, 1, 2)]:
        derivative = total
        for place in places:
            derivative = ct.grad(derivative, [x], create_graph=True)[0][place]
        terms = [
            math.prod(at[i] for i in range(length) if i not in places)
            for length in lengths
            if max(places) < length and len(set(places)) == len(places)
        ]
        assert derivative.item() == sum(terms), places


@pytest.mark.parametrize("code", ["x.prod()", "x.cumprod()[-1]"])
def test_a_product_keeps_its_factors_though_their_buffer_is_lent(code):
    x = leaf([2, 3])
    x.detach().cl_buffer()
    total = eval(code)
    with ct.no_grad():
        x[...] = 7
    assert ct.grad(total, [x])[0].tolist() == [3, 2]


# ---- Near zero


def test_sinc_near_zero():
    at = np.array([0, 1e-30, 1e-6, -1e-4, 1e-3])
    np.testing.assert_allclose(gradient("ct.sinc(x)", at), -(np.pi**2) / 3 * at, rtol=2e-6)


def test_every_derivative_of_a_whole_power_is_finite_near_zero():
    x = leaf([0, 1e-30], "float32")
    y = x[:, None] ** ct.arange(3, dtype="float32")
    for expected in (1, 2, 0, 0):
        (y,) = ct.grad(y.sum(), [x], create_graph=True)
        assert y.tolist() == [expected] * 2


def test_a_large_weight_does_not_overflow_before_the_gradient_would():
    x = leaf([3e35, 4e35], "float32")
    ct.hypot(x[0], x[1]).backward(1e6)
    np.testing.assert_allclose(x.grad.numpy(), [6e5, 8e5], rtol=1e-6)


# ---- NaN would be wrong


@pytest.mark.parametrize("dtype", [*NARROW, "float32"])
@pytest.mark.parametrize(
    ("code", "at", "expected"),
    [
        ("x.std()", [3, 3, 3], [0, 0, 0]),
        ("x.std(1)", [[3, 3], [1, 3]], [[0, 0], [-0.5, 0.5]]),
        ("x.std(where=x < 5)", [3, 3, 9], [0, 0, 0]),
        ("ct.nanstd(x)", [3, NAN, 3], [0, 0, 0]),
        ("ct.nn.logsumexp(x, 1)", [[-INF, -INF], [-INF, 2]], [[0, 0], [0, 1]]),
        ("ct.logaddexp(x[0], x[1])", [[-INF, -INF], [-INF, 2]], [[0, 0], [0, 1]]),
        ("ct.nn.softmax(x)[1]", [-INF, 0, 0], [0, 0.25, -0.25]),
        ("ct.nn.cross_entropy(x, ct.asarray(1))", [-INF, 0, 0], [0, -0.5, 0.5]),
        ("ct.sqrt(x, where=x > 0)", [0, -1, NAN, 4], [0, 0, 0, 0.25]),
        ("ct.log(x, where=x > 0, out=x * 3)", [0, -1, 4], [3, 3, 0.25]),
        ("ct.divide(x[0], x[1], where=x[1] != 0)", [[1, 1], [0, 2]], [[0, 0.5], [0, -0.25]]),
        ("ct.divide(x[0], x[1:], where=x[1:] != 0)", [1, 0, 2], [0.5, 0, -0.25]),
        ("x.sum(where=x < 5)", [NAN, INF, 1], [0, 0, 1]),
        ("x.mean(where=x < 5)", [NAN, 1, 3], [0, 0.5, 0.5]),
        ("x.prod(where=x < 5)", [NAN, INF, 2, 3], [0, 0, 3, 2]),
        ("x.var(where=x < 5)", [NAN, INF, 1, 3], [0, 0, -1, 1]),
        ("x.max(where=x < 5, initial=0)", [NAN, INF, 1], [0, 0, 1]),
        ("ct.nanmean(x, 1)[0]", [[1, NAN], [NAN, NAN]], [[1, 0], [0, 0]]),
        ("ct.fmax(x[0], x[1])", [[NAN, 1], [2, NAN]], [[0, 1], [1, 0]]),
        ("ct.atan2(x[0], x[1])", [0, 0], [0, 0]),
        ("ct.hypot(x[0], x[1])", [0, 0], [0, 0]),
        ("ct.angle(x)", [0, -2], [0, 0]),
    ],
)
def test_no_nan_where_zero_is_right(code, at, expected, dtype):
    assert gradient(code, at, dtype).tolist() == expected


def test_the_deviation_of_a_constant_whose_mean_is_rounded():
    np.testing.assert_allclose(gradient("x.std()", [0.1] * 7), 0, atol=1e-6)


@pytest.mark.parametrize("knots", [[0, 1, 1, 2], [0, 0, 1, 2], [0, 1, 2, 2], [1, 1, 1, 1]])
def test_interp_with_a_repeated_knot(knots):
    """Away from the knots, the result is linear in the levels and has a slope in the others."""
    arrays = [np.array(each, float) for each in ([-1, 0.25, 1.5, 3], knots, [1, 3, 4, 8])]
    leaves = [leaf(array) for array in arrays]
    of_x, of_knots, of_levels = ct.grad(ct.interp(*leaves).sum(), leaves)
    x, xp, fp = arrays
    slopes = (np.interp(x + 0.125, xp, fp) - np.interp(x, xp, fp)) * 8
    assert of_x.tolist() == slopes.tolist()
    assert of_levels.tolist() == [np.interp(x, xp, unit).sum() for unit in np.eye(4)]
    assert of_knots.sum().item() == -slopes.sum()

    leaves[0] = leaf(knots)
    assert all(ct.isfinite(g).all() for g in ct.grad(ct.interp(*leaves).sum(), leaves))


@pytest.mark.parametrize("code", ["ct.modf(x)[0]", "ct.fmod(x, 2)", "x % 2"])
def test_a_remainder_has_its_slope_also_where_it_is_zero(code):
    assert_equal(gradient(code, [0, -0.0, 4, -4, 0.5]), np.ones(5))
