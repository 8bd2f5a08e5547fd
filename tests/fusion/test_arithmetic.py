"""The arithmetic in kernels/: every row has it, its special values, and its accuracy."""

import importlib
import math
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import cltensor as ct
from support import assert_close, assert_equal, assert_same_bits, counting, dtypes, special_values

ROOT = Path(__file__).parents[2]
ROWS = re.findall(r"X\(\w+, (\w+), \d, (\w+), (.+), \d+\)", (ROOT / "csrc/base/op.h").read_text())
KINDS = {
    **{"BOOL": "b", "UNSIGNED": "u", "REAL": "f", "INTEGER": "iu", "EXACT": "biu"},
    **{"INEXACT": "fc", "REAL_NUMBER": "iuf", "NUMBER": "iufc", "ALL": "biufc"},
}
COMPUTES = {
    name: "".join(KINDS[kinds] for kinds in re.findall(r"CT_KINDS?_(\w+)", column))
    for name, _, column in ROWS
}
FILES = {"b": "integer", "i": "integer", "u": "integer", "f": "real", "c": "complex"}
REALS = [dtype for dtype in dtypes("f") if dtype.itemsize >= 4]
INFINITY, NAN = math.inf, math.nan


def functions(kind):
    private = ("where", "complex", "normal", "philox32", "philox64")
    return [name for name, kinds in COMPUTES.items() if kind in kinds and name not in private]


def apply(name, *operands):
    return getattr(ct, name)(*map(ct.asarray, operands)).numpy()


def combinations(name, values):
    return [grid.ravel() for grid in np.meshgrid(*[values] * getattr(ct._core, name).nin)]


def source(name):
    text = (ROOT / "kernels" / name).read_text()
    return re.sub(r'#include "(.+)"', lambda match: source(match[1]), text)


def test_every_row_has_its_arithmetic():
    assert len(ROWS) == sum(isinstance(value, type(ct.add)) for value in vars(ct._core).values())
    for name, rule, _ in ROWS:
        for kind in COMPUTES[name]:
            file = "random" if rule == "BITS" else FILES[kind]
            definition = rf"^(IN|OUT)LINE \w+ (FN\({name}\)|{name}_u64)\("
            assert re.search(definition, source(f"math/{file}.cl"), re.MULTILINE), (name, file)


# ---- Integers


@pytest.mark.quick
@pytest.mark.parametrize("name", functions("i"))
def test_integer_special_values(name, kernel_shape):
    for dtype in dtypes("iu"):
        operands = combinations(name, np.append(special_values(dtype), np.array([3, 7, 65], dtype)))
        if name == "pow":
            operands[1] &= np.iinfo(dtype).max
        expected = getattr(np, name)(*operands)
        if name == "reciprocal":
            expected[operands[0] == 0] = 0
        assert_equal(apply(name, *operands), expected, dtype)


@pytest.mark.parametrize("dtype", dtypes("i"))
def test_a_negative_integer_exponent_is_refused(dtype):
    exponents = ct.asarray([2, -3, 1], dtype)
    bases = ct.asarray([1, 2, 3], dtype)
    for code in ["10 ** e", "b ** e", "ct.pow(b, e, dtype='int64')", "b **= e", "b ** e[1]"]:
        with pytest.raises(ValueError, match="negative integer powers"):
            exec(code, {"ct": ct, "b": bases, "e": exponents})
    assert bases.tolist() == [1, 2, 3]
    assert (bases[::2] ** exponents[::2]).tolist() == [1, 3]
    assert ct.pow(bases, exponents, where=exponents > 0).tolist() == [1, 0, 3]
    assert (bases[:0, None] ** exponents).shape == (0, 3)
    assert (bases[:0] ** -1).dtype == dtype
    assert (2.0**exponents).tolist() == [4, 0.125, 2]


def test_exponents_are_checked_again_only_after_a_write():
    exponents = ct.arange(5) + 0
    ct.realize(2**exponents)
    with counting() as change:
        3**exponents
    assert change.bytes_to_host == 0
    exponents[2] = -1
    with pytest.raises(ValueError, match="negative integer powers"):
        2**exponents


# ---- Reals


@pytest.mark.parametrize("dtype", REALS)
def test_huge_angles_are_reduced_exactly(dtype, kernel_shape):
    rng = np.random.default_rng(0)
    exponents = np.arange(16, np.finfo(dtype).maxexp)
    angles = np.ldexp(rng.uniform(-1, 1, (4, exponents.size)), exponents).astype(dtype)
    if dtype == np.float64:  # the float that is nearest to a multiple of pi / 2
        nearest = np.array([math.ldexp(6381956970095103, 797)])
        assert_close(apply("cos", nearest), [-4.687165924254628e-19], ulps=1, atol=0)
    for name in "sin", "cos":
        expected = np.vectorize(getattr(math, name))(angles.astype(np.float64)).astype(dtype)
        assert_close(apply(name, angles), expected, ulps=2, atol=0)


def real_reference(name, *operands):
    if name == "erf":
        return np.vectorize(math.erf)(*operands).astype(operands[0].dtype)
    expected = getattr(np, name)(*operands)
    if name == "floor_divide":  # The standard divides plainly where there is an infinity.
        expected = np.where(np.isinf(operands).any(axis=0), np.divide(*operands), expected)
    if name in ("maximum", "minimum"):  # NumPy's choice between two zeros depends on the CPU.
        signs = np.signbit(operands)
        is_negative = signs.all(axis=0) if name == "maximum" else signs.any(axis=0)
        expected = np.where(is_negative, -abs(expected), abs(expected))
    return expected


@pytest.mark.quick
@pytest.mark.parametrize("name", functions("f"))
def test_real_special_values(name, kernel_shape):
    for dtype in REALS:
        edge = math.log(np.finfo(dtype).max)
        more = np.array([0.1, 1.5, 2, 3, 4, 1e-10, 1e10, edge - 0.1, edge + 0.1, edge + 1], dtype)
        operands = combinations(name, np.concatenate([special_values(dtype), more, -more]))
        actual, expected = apply(name, *operands), real_reference(name, *operands)
        tiny = float(np.finfo(dtype).tiny)
        assert_close(actual, expected, dtype, ulps=4, atol=1e-6 if name == "logaddexp" else tiny)
        assert_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]), dtype)


@pytest.mark.parametrize("name", ["remainder", "floor_divide", "nextafter"])
@pytest.mark.parametrize("dtype", REALS)
def test_exact_functions_across_all_exponents(name, dtype, kernel_shape):
    rng, span = np.random.default_rng(0), np.finfo(dtype).maxexp * 0.45
    a, b = (rng.standard_normal((2, 2000)) * 2 ** rng.uniform(-span, span, (2, 2000))).astype(dtype)
    assert_same_bits(apply(name, a, b), getattr(np, name)(a, b))


@pytest.mark.parametrize("dtype", REALS)
def test_whole_powers_and_their_logarithms_are_exact(dtype, kernel_shape):
    pairs = [(a, n) for a in range(-30, 31) for n in range(24) if abs(a) ** n < 2**24]
    bases, exponents = np.array(pairs, dtype).T
    assert apply("pow", bases, exponents).tolist() == [a**n for a, n in pairs]
    assert apply("log10", (10 ** np.arange(11)).astype(dtype)).tolist() == list(range(11))
    assert apply("log2", (2.0 ** np.arange(-99, 99)).astype(dtype)).tolist() == list(range(-99, 99))


@pytest.mark.parametrize("name", ["sin", "cos", "tan", "pow", "remainder"])
@pytest.mark.parametrize("dtype", REALS)
def test_a_lane_does_not_depend_on_its_neighbours(name, dtype, kernel_shape):
    """These take a slow path for all lanes when one needs it."""
    calm = np.array([[1e-9, 0.3, 7, 2.5] * 8, [3, -1.5, 2, 0.5] * 8], dtype)[
        : getattr(ct, name).nin
    ]
    wild = calm.copy()
    wild[:, ::3] = np.array([[1e30], [0.37]])[: len(calm)]
    kept = np.arange(32) % 3 != 0
    assert_same_bits(apply(name, *wild)[kept], apply(name, *calm)[kept])


# ---- Complex numbers

# NumPy's values for these depend on the CPU, or are not the standard's.
OWN_CASES = ("expm1", "sign", "pow")
# NumPy takes these from the C library, and Microsoft's departs from the standard at infinities.
FINITE_ONLY = ("acosh", "cos", "cosh", "tan", "tanh") if sys.platform == "win32" else ()


@pytest.mark.quick
@pytest.mark.parametrize("name", [name for name in functions("c") if name not in OWN_CASES])
def test_complex_special_values(name, kernel_shape):
    for dtype in dtypes("c"):
        values = special_values(dtype)
        if name in FINITE_ONLY:
            values = values[np.isfinite(values)]
        if name == "reciprocal":  # of 0, the real part is NaN in NumPy 2.4 and infinite in 2.6
            values = values[values != 0]
        operands = combinations(name, values)
        actual, expected = apply(name, *operands), getattr(np, name)(*operands)
        # C leaves many signs open where an operand is not finite.
        is_open = ~np.isfinite(operands).all(axis=0)
        for got, want in ((actual.real, expected.real), (actual.imag, expected.imag)):
            unsigned = is_open & (np.isnan(expected) | (want == 0))
            got, want = (np.where(unsigned, abs(part), part) for part in (got, want))
            assert_close(got, want, dtype, ulps=8)
            if len(operands) == 1:
                assert_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]), dtype)


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("expm1", [(0, 0)], (0, 0)),
        ("expm1", [(1e-20, 1e-20)], (1e-20, 1e-20)),
        ("expm1", [(INFINITY, 0)], (INFINITY, 0)),
        ("expm1", [(-INFINITY, INFINITY)], (-1, 0)),
        ("expm1", [(NAN, 0)], (NAN, 0)),
        ("expm1", [(1, INFINITY)], (NAN, NAN)),
        ("log1p", [(1e-20, 1e-20)], (1e-20, 1e-20)),
        ("sign", [(0, 0)], (0, 0)),
        ("sign", [(3e38, -3e38)], (0.5**0.5, -(0.5**0.5))),
        ("sign", [(-INFINITY, 5)], (-1, 0)),
        ("sign", [(INFINITY, NAN)], (NAN, NAN)),
        ("pow", [(1, 1), (2, 0)], (0, 2)),
        ("pow", [(0, 2), (-3, 0)], (0, 0.125)),
        ("pow", [(0, 1), (0, 1)], (math.exp(-math.pi / 2), 0)),
        ("pow", [(NAN, 1), (0, 0)], (1, 0)),
        ("pow", [(0, 0), (2.5, 1)], (0, 0)),
        ("pow", [(0, 0), (-1, 0)], (NAN, NAN)),
        ("divide", [(1e30, 1e30), (1e30, -1e30)], (0, 1)),
        ("exp", [(89, 0.75)], (math.exp(89) * math.cos(0.75), math.exp(89) * math.sin(0.75))),
    ],
)
def test_complex_cases(name, operands, expected):
    for dtype in dtypes("c"):
        actual = apply(name, *(np.array([complex(*parts)], dtype) for parts in operands))
        parts = np.finfo(dtype).dtype
        assert_close(actual.view(parts), np.array(expected, parts), ulps=4, atol=0)


# ---- Accuracy


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_errors_are_within_the_documented_limits(dtype, kernel_shape, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    accuracy = importlib.import_module("benchmarks.accuracy")
    if dtype not in accuracy.measurable_dtypes():
        pytest.skip(f"no {dtype}, or no reference for it")
    for name, limits in accuracy.LIMITS.items():
        if (limit := limits[dtype.startswith("complex")]) is not None:
            assert accuracy.worst_error(name, dtype, 2000) <= limit, name
