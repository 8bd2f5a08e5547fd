"""Elementwise functions and operators against NumPy, over dtypes, layouts, tiers and shapes."""

import itertools
import math
import operator

import numpy as np
import pytest

import cltensor as ct
import support
from cltensor import _core
from support import (
    BFLOAT16,
    DTYPES,
    LAYOUTS,
    SHAPED_LAYOUTS,
    assert_close,
    assert_equal,
    assert_same_bits,
    counting,
    kind,
    pair,
    sample,
    shared_device,
)

UFUNCS = {value.__name__: value for value in vars(_core).values() if isinstance(value, _core.ufunc)}
FUNCTIONS = sorted(UFUNCS.keys() & vars(ct).keys() - {"where"})
ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
BITWISE = ["and", "or", "xor", "lshift", "rshift"]
COMPARISONS = ["lt", "le", "eq", "ne", "gt", "ge"]


def erf(x):
    dtype = np.sin(x).dtype
    return np.vectorize(math.erf)(x.astype(np.float64, casting="same_kind")).astype(dtype)


def reference(name, *operands):
    """NumPy's answer; for bfloat16, the rounded answer in float32."""
    function = {"erf": erf, "round": lambda x: x if kind(x.dtype) in "biu" else x.round()}
    function = function.get(name) or getattr(np, name)
    if operands[0].dtype != BFLOAT16:
        return function(*operands)
    result = function(*(operand.astype(np.float32) for operand in operands))
    return result.astype(BFLOAT16) if result.dtype.kind == "f" else result


def operands_for(name, dtype):
    operands = [sample(37, dtype, seed) for seed in range(UFUNCS[name].nin)]
    if kind(dtype) in "iu" and name == "pow":
        operands[1] %= 5
    if kind(dtype) in "biu" and name == "reciprocal":  # NumPy casts infinity to an integer for 0.
        operands[0] = (operands[0] % 3 + 1).astype(dtype)
    if kind(dtype) in "iu" and not support.HAS_DOUBLE:  # What overflows float32 has no answer.
        operands[0] %= 64
    return operands


def test_the_table_holds_the_standards_functions():
    assert len(FUNCTIONS) >= 66


@pytest.mark.quick
@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_on_every_dtype(name, kernel_shape):
    for dtype in DTYPES:
        operands = operands_for(name, dtype)
        tensors = [ct.asarray(operand) for operand in operands]
        try:
            if (name, dtype) == ("positive", ct.bool):
                raise TypeError  # as in the standard and NumPy 2.4, though 2.6 takes it
            expected = reference(name, *operands)
        except TypeError:
            with pytest.raises(TypeError, match=dtype.name):
                getattr(ct, name)(*tensors)
        else:
            assert_close(getattr(ct, name)(*tensors), expected, dtype)


def every_function(x, y):
    """Each function that takes the dtype, packed as rows of a few tensors so that many fuse."""
    results = {}
    for name in FUNCTIONS:
        function = UFUNCS[name]
        try:
            exponent = y & 63 if name == "pow" and y.dtype.kind == "i" else y
            result = function(*(x, exponent)[: function.nin])
        except TypeError:
            continue
        if result.dtype in (x.dtype, np.dtype(bool)):
            results[name] = result.astype(x.dtype)
    rows = ct.arange(len(results), dtype="int32")[:, None]
    packed = ct.zeros_like(x)
    for row, name in enumerate(list(results)):
        packed = ct.where(rows == row, results.pop(name), packed)
    return packed


@pytest.mark.parametrize(
    ("kernels", "dtype"),
    [("cpu", "float32"), ("gpu", "float16"), ("gpu", "int64"), ("cpu", "uint8"), ("gpu", "c8")],
)
def test_generated_functions_have_the_interpreters_bits(kernels, dtype):
    support.require_interpreter()
    x, y = (np.tile(sample(61, dtype, seed, special=True), (len(FUNCTIONS), 1)) for seed in (0, 1))
    results = []
    for jit in ("never", "always"):
        with shared_device(kernels=kernels, jit=jit):
            count = len(every_function(ct.asarray(x[0]), ct.asarray(y[0])))
            results.append(every_function(ct.asarray(x[:count]), ct.asarray(y[:count])).numpy())
    assert_same_bits(*results)


@pytest.mark.quick
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_pair_of_layouts(dtype, kernel_shape):
    x, y = (sample((3, 5, 18), dtype, seed) for seed in (0, 1))
    alone = [(layout, layout) for layout in LAYOUTS] + [("0-d", "empty"), ("stepped", "0-d")]
    for layouts in {*itertools.product(SHAPED_LAYOUTS, repeat=2), *alone}:
        (a, s), (b, t) = map(pair, (x, y), layouts)
        assert_same_bits(ct.where(s > t, s + t, t), np.where(a > b, a + b, b), layouts)


@pytest.mark.kernels
def test_all_layouts_and_widths_in_one_kernel(engine):
    dtypes = ["int8", "float16", "uint16", "float32", "complex64", "int64"]
    pairs = [
        pair(sample((5, 37), *case[:2]), case[2])
        for case in zip(dtypes, range(6), SHAPED_LAYOUTS, strict=True)
    ]
    arrays, tensors = zip(*pairs, strict=True)
    with counting() as change:
        results = [t + t for t in tensors] + [
            tensors[0] > tensors[1],
            tensors[3] - tensors[3][:, :1],
        ]
        ct.realize(*results)
    expected = [a + a for a in arrays] + [arrays[0] > arrays[1], arrays[3] - arrays[3][:, :1]]
    for result, array in zip(results, expected, strict=True):
        assert_same_bits(result, array)
    assert change.launches < len(results)


@pytest.mark.kernels
def test_lengths_around_vectors_and_tiles(engine):
    for length in (31, 32, 33, 255, 257, 1025):
        a, t = pair(sample(length, "int16"), "offset")
        assert_equal(t * 3 + t[::-1], a * 3 + a[::-1], length)
    for shape in ((65, 67), (33, 129)):
        (a, s), (b, t) = pair(sample(shape)), pair(sample(shape, seed=1), "permuted")
        assert_same_bits(s + t, a + b, shape)


@pytest.mark.parametrize("dtype", support.dtypes("f"))
def test_each_step_rounds_as_numpys_does(dtype, kernel_shape):
    (a, s), (b, t) = (pair(sample(1000, dtype, seed)) for seed in (0, 1))
    assert_same_bits(s * t - s + t * t, a * b - a + b * b)


def test_generated_kernels_do_not_contract(kernel_shape):
    with shared_device(kernels=kernel_shape, jit="always"):
        pairs = [pair(sample(1000, dtype)) for dtype in support.dtypes("f")]
        results = [t * t[::-1] - t for _, t in pairs]
        ct.realize(*results)
    for result, (a, _) in zip(results, pairs, strict=True):
        assert_same_bits(result, a * a[::-1] - a)


@pytest.mark.quick
@pytest.mark.parametrize("name", ARITHMETIC + BITWISE + COMPARISONS)
def test_operator_with_every_kind_of_operand(name):
    function = getattr(operator, f"__{name}__")
    a, t = pair(sample((2, 3), "uint16") % 7 + 1)
    for other in (3, True, np.uint8(3), np.array(3, np.int32), a[::-1], [1, 2, 3]):
        for order in (1, -1):
            result = function(*(t, other)[::order])
            assert isinstance(result, ct.Tensor)
            assert_close(result, function(*(a, other)[::order]), (other, order))


@pytest.mark.quick
@pytest.mark.parametrize("name", ARITHMETIC + BITWISE)
def test_in_place_operator(name):
    function = getattr(operator, f"__i{name}__")
    values = (sample((4, 3), "uint8") % 7 + 1).astype("float32" if name == "truediv" else "int32")
    for layout in support.FAITHFUL_LAYOUTS:
        a, t = pair(values, layout)
        seen_before = t[...]
        assert function(t, t[::-1]) is t
        assert_close(seen_before, function(a, a[::-1]), layout)


@pytest.mark.quick
def test_unary_operators_and_divmod():
    code = "b, c, d, e = -a, +a, abs(a), ~a; q, r = divmod(a, -7); s, u = divmod(50, a)"
    support.assert_runs_like_numpy(code, a=sample(9, "int16", special=True))


@pytest.mark.quick
@pytest.mark.parametrize(
    "shapes",
    [((), ()), ((3, 1), (4,)), ((2, 1, 5, 1), (3, 1, 4)), ((0, 1), (3,)), ((1,) * 32, (2,))],
)
def test_broadcasting(shapes, kernel_shape):
    a, b = (sample(shape, "float32", seed) for seed, shape in enumerate(shapes))
    support.assert_runs_like_numpy("c = xp.where(a > b, a, a * b)", a=a, b=b)


def test_axes_that_do_not_merge(kernel_shape):
    a = sample((2,) * 12, "int32")
    support.assert_runs_like_numpy("b = a + a.T; c = b.sum(axis=(0, 3, 4, 7, 10))", a=a)


def test_a_wrong_dtype_is_named_before_a_wrong_shape():
    with pytest.raises(TypeError, match="bitwise_and"):
        ct.ones(3, "float32") & ct.ones(4, "int64")
