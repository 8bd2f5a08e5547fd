"""Gradients at zeros, ties, tiny and huge arguments, in every dtype, against mpmath.

The reference is a central difference, taken with so many bits that it is exact for any dtype. At a
kink it gives the mean of the two slopes, which is also what cltensor promises. Functions that only
move, add or multiply elements have no such hard points, and test_gradients.py checks them.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest

import cltensor as ct
from support import dtypes

mp = pytest.importorskip("mpmath")

# ---- Points. These have so few bits that every dtype holds them, if they are in its range.


def signed(*sizes):
    return [0.0, *sizes, *(-size for size in sizes)]


TINY, HUGE = ([1.5 * 2.0 ** (sign * power) for power in (12, 70, 120, 600)] for sign in (-1, 1))
NEAR_ONE = [1 + sign * 2.0**-power for sign in (-1, 1) for power in (7, 10, 23, 52)]
NUMBERS = [(x,) for x in signed(*TINY, 0.3125, 1, *NEAR_ONE, 2, 4, 9, 20, 80, 300, *HUGE)]
PAIRS = list(itertools.product(signed(*TINY[:2], TINY[3], 0.75, 1, 3, 300, *HUGE[1::2]), repeat=2))
COMPLEX_PARTS = [0, TINY[1], -0.75, 1 + 2.0**-10, 9, -300, HUGE[1], -HUGE[3]]
COMPLEX_NUMBERS = [(complex(a, b),) for a in COMPLEX_PARTS for b in COMPLEX_PARTS]
COMPLEX_PAIRS = list(
    itertools.product([0j, *(size * (1 - 0.75j) for size in (TINY[1], 1, -3, HUGE[1]))], repeat=2)
)
PATTERNS = [
    (1, -2, 3, 0.75),
    (0, 0, 0, 0),
    (3, 3, 3, 3),
    (2, 0, -3, 1),
    (0, 2, 0, -1),
    (3, 1, 3, 1),
]
ROWS = [
    *(tuple(scale * x for x in row) for row in PATTERNS for scale in (1, 64, *TINY, *HUGE)),
    *((tiny, tiny, 3, 1) for tiny in TINY),
    *((tiny, huge, 1, -2) for tiny, huge in zip(TINY, HUGE, strict=True)),
]


class Case(NamedTuple):
    function: Callable  # of a tensor for each coordinate of the points
    reference: Callable
    points: list
    ulps: int = 8
    floor: float = 0  # the error is relative to the gradient, or to this if that is more
    where: Callable = lambda *point: True


def squares_fit(*point):
    """Whether a function that squares its arguments, as NumPy's does, has a value to speak of."""
    return all(not x or 2.0**-40 < abs(x) < 2.0**40 for x in point)


def moderate(*point):
    return all(abs(x) <= 300 for x in point)


# ---- Elementwise functions


def decay(x):
    """`exp` of a negative number, without the time that a vanishing one takes."""
    return mp.exp(x) if x > -2000 else 0


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def logsumexp(*row):
    return max(row) + mp.log(mp.fsum(decay(x - max(row)) for x in row))


def trunc(x):
    return mp.floor(x) if x > 0 else mp.ceil(x)


def tanh_gelu(x):
    return x * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3))) / 2


ANALYTIC = {
    **{name: getattr(mp, name) for name in "sin cos tan sinh cosh tanh exp expm1 sqrt".split()},
    **{name: getattr(mp, name) for name in "asin acos atan asinh acosh atanh log log10".split()},
    "log1p": lambda x: mp.log(1 + x),
    "log2": lambda x: mp.log(x, 2),
    "exp2": lambda x: 2**x,
    "reciprocal": lambda x: 1 / x,
    "square": lambda x: x * x,
    "negative": lambda x: -x,
    "positive": lambda x: x,
    "deg2rad": mp.radians,
    "rad2deg": mp.degrees,
}
PARTS = {"abs": abs, "sign": mp.sign, "real": mp.re, "imag": mp.im, "conj": mp.conj}
REAL_ONLY = {
    "fabs": abs,
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "floor": mp.floor,
    "ceil": mp.ceil,
    "trunc": trunc,
    "round": mp.nint,
    "rint": mp.nint,
    "nan_to_num": lambda x: x,
}
ARITHMETIC = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
}
REAL_PAIRS = {
    "atan2": mp.atan2,
    "hypot": mp.hypot,
    "logaddexp": logsumexp,
    "maximum": max,
    "minimum": min,
    "fmax": max,
    "fmin": min,
    "copysign": lambda a, b: abs(a) if b >= 0 else -abs(a),
    "heaviside": lambda a, b: b if a == 0 else mp.mpf(a > 0),
    "floor_divide": lambda a, b: mp.floor(a / b),
    "remainder": lambda a, b: a - b * mp.floor(a / b),
    "fmod": lambda a, b: a - b * trunc(a / b),
}


def named(references, points):
    return {name: Case(getattr(ct, name), each, points) for name, each in references.items()}


def power_case(exponent, points):
    return Case(lambda x: x**exponent, lambda x: x**exponent, points, ulps=16)


REAL_CASES = {
    **named(ANALYTIC | PARTS | REAL_ONLY, NUMBERS),
    **named(ARITHMETIC | REAL_PAIRS, PAIRS),
    **{f"x ** {power}": power_case(power, NUMBERS) for power in (0, 1, 2, 3, 4, -1, -2, 0.5, 1.5)},
    "pow": Case(ct.pow, mp.power, PAIRS, ulps=64, where=lambda a, b: abs(b) <= 300),
    "erf": Case(ct.erf, mp.erf, NUMBERS),
    "sinc": Case(ct.sinc, mp.sincpi, NUMBERS, ulps=16, where=moderate),
    "modf": Case(lambda x: ct.modf(x)[0], lambda x: x - trunc(x), NUMBERS),
    "clip": Case(lambda x: x.clip(-1, 2), lambda x: min(max(x, -1), 2), NUMBERS),
    "polyval": Case(
        lambda x: ct.polyval(np.array([2, 0, 1, 3], x.dtype), x),
        lambda x: 2 * x**3 + x + 3,
        NUMBERS,
    ),
    "relu": Case(ct.nn.relu, lambda x: max(x, 0), NUMBERS[1:]),
    "sigmoid": Case(ct.nn.sigmoid, sigmoid, NUMBERS),
    "silu": Case(ct.nn.silu, lambda x: x * sigmoid(x), NUMBERS),
    # Far to the left, these two are 1 + erf or 1 + tanh, which cancels in the value too.
    "gelu": Case(ct.nn.gelu, lambda x: x * (1 + mp.erf(x / mp.sqrt(2))) / 2, NUMBERS, floor=1),
    "tanh gelu": Case(lambda x: ct.nn.gelu(x, approximate="tanh"), tanh_gelu, NUMBERS, floor=1),
}
COMPLEX_CASES = {
    **named(ANALYTIC | PARTS | {"angle": mp.arg}, COMPLEX_NUMBERS),
    **named(ARITHMETIC, COMPLEX_PAIRS),
    "exp2": Case(ct.exp2, ANALYTIC["exp2"], COMPLEX_NUMBERS, ulps=256, where=moderate),
    "x ** 3": power_case(3, COMPLEX_NUMBERS),
    "pow": Case(ct.pow, mp.power, COMPLEX_PAIRS, ulps=256, where=lambda a, b: abs(b) < 9),
    "sinc": Case(ct.sinc, mp.sincpi, COMPLEX_NUMBERS, ulps=64, where=moderate),
}

# ---- Functions of a row

WEIGHTS = (1, -2, 0.5, 3)


def of_rows(function, reference, **options):
    """A case of a function along the last axis. If that gives a row, it is summed with weights."""

    def on_columns(*columns):
        result = function(ct.stack(columns, axis=-1))
        return result if result.ndim == 1 else ct.vecdot(result, np.array(WEIGHTS, result.dtype))

    def on_numbers(*row):
        result = reference(row)
        return mp.fdot(result, WEIGHTS) if isinstance(result, list) else result

    return Case(on_columns, on_numbers, ROWS, **options)


def mean(row):
    return mp.fsum(row) / len(row)


def variance(row):
    return mean([(x - mean(row)) ** 2 for x in row])


def norm(order):
    return lambda row: mp.fsum(abs(x) ** order for x in row) ** (1 / mp.mpf(order))


def log_softmax(row):
    total = logsumexp(*row)
    return [x - total for x in row]


def softmax(row):
    return list(map(decay, log_softmax(row)))


def layer_norm(row):
    return [(x - mean(row)) / mp.sqrt(variance(row) + 2.0**-10) for x in row]


def two_way_ties(*point):
    """Of more elements that tie, each gets an equal share, which is not the mean of its slopes."""
    return len(set(point)) > 1


def no_ties(*point):
    return len(set(point)) == len(point)


def along_rows(name, **options):
    return functools.partial(getattr(ct, name), axis=-1, **options)


def norm_of_rows(order):
    return functools.partial(ct.linalg.vector_norm, axis=-1, ord=order)


REDUCTIONS = {
    "sum": (mp.fsum, {}),
    "mean": (mean, {}),
    "prod": (mp.fprod, {}),
    "var": (variance, {"where": squares_fit}),
    "std": (lambda row: mp.sqrt(variance(row)), {"where": squares_fit}),
    "max": (max, {"where": two_way_ties}),
    "min": (min, {"where": two_way_ties}),
    "cumsum": (lambda row: list(itertools.accumulate(row)), {}),
    "cumprod": (lambda row: list(itertools.accumulate(row, mp.fmul)), {}),
    "median": (lambda row: mean(sorted(row)[1:3]), {"where": no_ties}),
}
ROW_CASES = {
    **{
        prefix + name: of_rows(along_rows(prefix + name), reference, **options)
        for name, (reference, options) in REDUCTIONS.items()
        for prefix in ("", "nan")
    },
    **{
        f"masked {name}": of_rows(
            along_rows(name, where=[True, True, False, True]),
            lambda row, name=name: REDUCTIONS[name][0]([*row[:2], row[3]]),
            **REDUCTIONS[name][1],
        )
        for name in ("sum", "mean", "prod", "var", "std")
    },
    **{f"norm {order}": of_rows(norm_of_rows(order), norm(order)) for order in (1, 2, 3, 64)},
    "norm inf": of_rows(norm_of_rows(math.inf), lambda row: max(map(abs, row)), where=two_way_ties),
    "ptp": of_rows(along_rows("ptp"), lambda row: max(row) - min(row)),
    "sort": of_rows(ct.sort, sorted, where=no_ties),
    "quantile": of_rows(
        along_rows("quantile", q=0.25),
        lambda row: mp.fdot(sorted(row)[:2], (0.25, 0.75)),
        where=no_ties,
    ),
    "average": of_rows(
        lambda x: ct.average(x[:, :2], -1, abs(x[:, 2:])),
        lambda row: mp.fdot(row[:2], map(abs, row[2:])) / mp.fsum(map(abs, row[2:])),
        where=squares_fit,
    ),
    "logsumexp": of_rows(lambda x: ct.nn.logsumexp(x, -1), lambda row: logsumexp(*row)),
    "softmax": of_rows(ct.nn.softmax, softmax, floor=1),
    "log_softmax": of_rows(ct.nn.log_softmax, log_softmax),
    "cross_entropy": of_rows(
        lambda x: ct.stack([ct.nn.cross_entropy(row, np.int32(1)) for row in x]),
        lambda row: logsumexp(*row) - row[1],
        floor=1,
    ),
    "mse_loss": of_rows(
        lambda x: ct.stack([ct.nn.mse_loss(row[:2], row[2:]) for row in x]),
        lambda row: mean([(a - b) ** 2 for a, b in zip(row[:2], row[2:], strict=True)]),
    ),
    "layer_norm": of_rows(
        lambda x: ct.nn.layer_norm(x, eps=2.0**-10), layer_norm, where=squares_fit
    ),
}

# ---- The reference


@functools.cache
def exact(reference, point, order, is_complex):
    """The value, and the derivative by each coordinate. None where there is no value or a jump.

    The derivative of a complex function is the gradient of its real part plus half its imaginary.
    """
    powers = [math.frexp(part)[1] for x in point for part in (x.real, x.imag)]
    bits = max(0, *powers) - 2 * min(0, *powers) + 128

    def slope(place, step):
        def at(distance):
            moved = [mp.mpmathify(x) + distance * (i == place) for i, x in enumerate(point)]
            value = reference(*moved)
            return value.real + value.imag / 2 if is_complex else mp.mpf(value)

        if order == 2:
            return (at(step) - 2 * at(0) + at(-step)) / step**2
        return (at(step) - at(-step)) / (2 * abs(step))

    def gradient(place, step):
        return slope(place, step) + (1j * slope(place, 1j * step) if is_complex else 0)

    with mp.workprec((order + 1) * bits + 1100):
        try:
            value = reference(*map(mp.mpmathify, point))
            coarse, fine = (
                [gradient(place, mp.ldexp(size, -bits)) for place in range(len(point))]
                for size in (2, 1)
            )
        except (ZeroDivisionError, TypeError, OverflowError):  # a pole, or outside the real domain
            return None
        gap = max(
            abs(a - b) / (abs(b) + mp.ldexp(1, -1080)) for a, b in zip(coarse, fine, strict=True)
        )
        return (value, fine) if gap < 1e-6 else None


def holds(dtype, point):
    values = np.array(point)
    return (values.astype(dtype).astype(values.dtype) == values).all()


def check(case, dtype, order=1, together=False):
    """Compare at each point where the value and the derivatives are in the range of `dtype`."""
    limits = ml_dtypes.finfo(dtype)
    known = {
        point: answer[1]
        for point in case.points
        if holds(dtype, point) and case.where(*point)
        if (answer := exact(case.reference, point, order, dtype.kind == "c"))
        if all(abs(x) <= float(limits.max) for x in [answer[0], *answer[1]])
    }
    assert len(known) >= 2
    columns = [ct.asarray(np.array(x), dtype, requires_grad=True) for x in zip(*known, strict=True)]
    result = case.function(*columns)
    assert result.dtype in (dtype, limits.dtype)
    total = result.real.sum() + result.imag.sum() / 2
    gradients = ct.grad(total + 0 * columns[0][0].real, columns, create_graph=order == 2)
    if order == 2:
        gradients = [
            ct.grad(g.sum() + 0 * x[0], [x])[0] for g, x in zip(gradients, columns, strict=True)
        ]
    assert all(gradient.dtype == dtype for gradient in gradients)

    actual = np.stack([gradient.numpy().astype(complex) for gradient in gradients], axis=-1)
    expected = np.array([[complex(x) for x in row] for row in known.values()])
    sizes = abs(expected).max(axis=1, keepdims=True) if together else abs(expected)
    # A 16-bit gradient is a float32 that is rounded once.
    ulps = case.ulps * order if dtype.itemsize > 2 else 1
    allowed = ulps * float(limits.eps) * np.maximum(sizes, case.floor) + float(limits.tiny)
    wrong = ~(abs(actual - expected) <= allowed).all(axis=1)
    actual, expected = (x if dtype.kind == "c" else x.real for x in (actual, expected))
    report = zip(np.array(list(known))[wrong], actual[wrong], expected[wrong], strict=True)
    assert not wrong.any(), "\n".join(f"at {x}: {got}, not {right}" for x, got, right in report)


@pytest.mark.parametrize("dtype", dtypes("f"))
@pytest.mark.parametrize("name", REAL_CASES)
def test_elementwise(name, dtype):
    check(REAL_CASES[name], dtype)


@pytest.mark.parametrize("dtype", dtypes("c"))
@pytest.mark.parametrize("name", COMPLEX_CASES)
def test_complex_elementwise(name, dtype):
    check(COMPLEX_CASES[name], dtype)


@pytest.mark.parametrize("dtype", dtypes("f"))
@pytest.mark.parametrize("name", ROW_CASES)
def test_rows(name, dtype):
    check(ROW_CASES[name], dtype, together=True)


@pytest.mark.parametrize("name", REAL_CASES)
def test_second_derivatives(name):
    """These are derivatives of the rules' own formulas, whose terms can cancel or overflow."""
    case = REAL_CASES[name]
    points = [x for x in case.points if squares_fit(*x) and exact(case.reference, x, 1, False)]
    check(case._replace(points=points, floor=1), np.dtype("float32"), order=2, together=True)
