"""`reduce`, `accumulate`, `reduceat` and `at` of the functions that have no kernel for them."""

import numpy as np
import pytest

import cltensor as ct
from expressions import check_everywhere, evaluate, lines
from support import FAITHFUL_LAYOUTS, assert_equal, sample

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on overflow and NaN

# Each function, and the dtypes to try it in.
ASSOCIATIVE = {
    "bitwise_and": "uint8 bool",
    "bitwise_or": "int32",
    "bitwise_xor": "int32 bool",
    "logical_and": "int32",
    "logical_or": "bool",
    "logical_xor": "float32",
    "fmax": "float32 int32",
    "fmin": "float32",
    "gcd": "int8",
    "hypot": "float32",
    "logaddexp": "float32",
    "logaddexp2": "float32",
}
IN_ORDER = {
    "subtract": "float32 uint8",
    "divide": "float32 int32",
    "floor_divide": "int32",
    "fmod": "int32",
    "copysign": "float32",
    "less": "bool",
    "not_equal": "bool",
}

CALLS = lines("""
    f.reduce(x), f.reduce(x, -1, keepdims=True), f.reduce(x[:1]), f.reduce(x, ())
    f.reduce(x, 1, initial=1, where=y > 0), f.reduce(x[:0], initial=1)
    f.accumulate(x), f.accumulate(x, 1), f.accumulate(x[:1])
    f.reduceat(x, [0, 4, 4, 2, 1], 1), f.reduceat(x, [1]), f.reduceat(x, np.zeros(0, int))
    z = f(x, x); f.at(z, [2, 0, 2, -1], z[:1].copy()); f.at(z, ([1, 1], [3, 3]), True); z
""")


@pytest.mark.parametrize("code", CALLS)
@pytest.mark.parametrize("name", [*ASSOCIATIVE, *IN_ORDER])
def test_methods(name, code):
    dtypes, special = (ASSOCIATIVE | IN_ORDER)[name].split(), name in ("fmax", "fmin")
    code = f"f = xp.{name}; {code}"
    check_everywhere(code, (3, 7), dtypes, layouts=["permuted"], special=special)


@pytest.mark.parametrize("name", ASSOCIATIVE)
def test_an_associative_function_takes_several_axes_or_an_empty_one(name):
    code = f"f = xp.{name}; f.reduce(x, None), f.reduce(x[None], (2, 0), keepdims=True)"
    code += "" if name in ("fmax", "fmin") else ", f.reduce(x[:0]), f.reduce(x, where=y > 0)"
    check_everywhere(code, (3, 4), ASSOCIATIVE[name].split()[:1], layouts=FAITHFUL_LAYOUTS[:1])


def test_every_function_of_two_operands_has_the_methods():
    names = [name for name, f in vars(np).items() if isinstance(f, np.ufunc) and name in vars(ct)]
    binary = [getattr(ct, name) for name in names if getattr(np, name).nin == 2]
    lacking = {f.__name__ for f in binary if not hasattr(f, "reduceat")}
    assert lacking <= {"divmod", "matmul", "matvec", "vecdot", "vecmat"}  # as NumPy's refuse them


def test_long_runs():
    a, starts = sample(1000, "int32"), [0, 700, 13, 999, 500]
    assert_equal(ct.bitwise_xor.reduce(a), np.bitwise_xor.reduce(a))
    assert_equal(ct.bitwise_xor.accumulate(a), np.bitwise_xor.accumulate(a))
    assert_equal(ct.bitwise_xor.reduceat(a, starts), np.bitwise_xor.reduceat(a, starts))
    assert ct.lcm.reduce(ct.arange(1, 11)).item() == 2520


def test_at_with_one_operand_or_an_exponent():
    x = ct.ones(3, "float32")
    ct.negative.at(x, [0, 1, 0])
    ct.ldexp.at(x, [2, 2], [1, 3])
    assert x.tolist() == [1, -1, 16]


@pytest.mark.parametrize(
    "row",
    lines("""
        xp.subtract.reduce(x, None) | ValueError | one axis
        xp.divide.reduce(x[:0]) | ValueError | no identity
        xp.fmax.reduce(x, where=x > 0) | ValueError | no identity
        xp.less.reduce(x) | TypeError | gives bool
        xp.gcd.accumulate(x) | TypeError | float32
        xp.exp.reduce(x) | ValueError | two operands
        xp.hypot.reduceat(x, [3]) | IndexError | index 3
        xp.hypot.at(x, [3], 1) | IndexError | index 3
        xp.hypot.at(x, [0]) | ValueError | takes 2
        xp.divide.at(x.astype("int32"), [0], 2) | TypeError | same_kind
    """),
)
def test_refusals(row):
    code, error, message = row.split(" | ")
    x = ct.asarray(sample((3, 4)))
    with pytest.raises(eval(error), match=message):
        evaluate(code, ct, x, x)
