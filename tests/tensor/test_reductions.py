"""Reductions against NumPy: every dtype, layout and set of axes, and each regime of the kernels."""

import itertools

import numpy as np
import pytest

import cltensor as ct
import support
from support import BFLOAT16, assert_close, assert_equal, assert_same_bits, kind, pair, sample

NAMES = ["sum", "prod", "min", "max", "mean", "var", "std", "argmin", "argmax", "all", "any"]
REGIMES = {
    "whole": ((3001,), None),
    "whole, in two stages": ((200_003,), None),
    "long rows": ((3, 1500), 1),
    "few very long rows": ((2, 70_001), 1),
    "rows of 64": ((301, 64), 1),
    "rows of 7": ((1001, 7), 1),
    "rows of 3": ((1001, 3), 1),
    "columns": ((67, 131), 0),
    "tall columns": ((70_001, 3), 0),
    "a middle axis": ((5, 33, 18), 1),
    "outer and inner axes": ((9, 5, 35), (0, 2)),
}


def reference(name, array, **options):
    """NumPy's answer, with 16-bit floats accumulated in float32."""
    if kind(array.dtype) != "f" or array.itemsize > 2:
        return getattr(np, name)(array, **options)
    result = getattr(np, name)(array.astype(np.float32), **options)
    return result.astype(array.dtype) if result.dtype.kind == "f" else result


@pytest.mark.quick
@pytest.mark.parametrize("name", NAMES)
def test_every_dtype(name, kernel_shape):
    for dtype, axis in itertools.product(support.DTYPES, (None, 0, -1)):
        a, t = pair(sample((6, 7), dtype))
        ulps = 1 if dtype in (np.float16, BFLOAT16) and name != "prod" else 200
        assert_close(
            getattr(ct, name)(t, axis=axis), reference(name, a, axis=axis), dtype, ulps=ulps
        )


@pytest.mark.quick
@pytest.mark.parametrize("layout", support.SHAPED_LAYOUTS)
def test_every_set_of_axes(layout, kernel_shape):
    a, t = pair(sample((3, 18, 1, 5), "int32"), layout)
    subsets = [axes for count in range(5) for axes in itertools.combinations(range(4), count)]
    for axes, keepdims, name in itertools.product(subsets, (False, True), ("sum", "max")):
        options = {"axis": axes, "keepdims": keepdims}
        assert_equal(getattr(t, name)(**options), getattr(a, name)(**options), (name, options))
    for axis, name in itertools.product((None, 0, 1, 2, -1), ("argmin", "argmax")):
        assert_equal(getattr(t, name)(axis), getattr(a, name)(axis), (name, axis))


@pytest.mark.parametrize(("shape", "axis"), REGIMES.values(), ids=REGIMES)
def test_regime(shape, axis, kernel_shape):
    for layout in ("contiguous", "offset", "reversed"):
        a, t = pair(sample(shape, "int32"), layout)
        assert_equal(t.sum(axis), a.sum(axis), layout)
        assert_equal((t - 200).max(axis), (a - 200).max(axis), layout)
        if not isinstance(axis, tuple):
            assert_equal(t.argmax(axis), a.argmax(axis), layout)
    a, t = pair(sample(shape))
    assert_close(t.var(axis), a.astype(np.float64).var(axis).astype(np.float32))


@pytest.mark.parametrize(
    "regime", ["whole, in two stages", "long rows", "rows of 7", "columns", "outer and inner axes"]
)
def test_a_sum_has_the_same_bits_generated_interpreted_and_unfused(regime, kernel_shape):
    (shape, axis), results = REGIMES[regime], []
    for settings in ({"jit": "always"}, {"jit": "never"}, {"jit": "never", "disable": "fusion"}):
        with support.shared_device(kernels=kernel_shape, **settings):
            t = ct.asarray(sample(shape))
            results.append(((t * t).sum(axis) - t.max(axis)).numpy())
    assert_same_bits(results[0], results[1])
    assert_same_bits(results[1], results[2])


@pytest.mark.kernels
@pytest.mark.parametrize(("shape", "axis"), [((3, 70), 1), ((21, 19), 0)])
def test_row_program(shape, axis, engine):
    code = f"""
e = xp.exp(a - a.max({axis}, keepdims=True))
softmax = e / e.sum({axis}, keepdims=True)
del e"""
    support.assert_runs_like_numpy(code, assert_close, a=sample(shape))


@pytest.mark.quick
def test_dtype_and_correction():
    code = """
b, c, d = a.sum(dtype='int8'), a.prod(0, dtype='int32'), a.mean(1, dtype='float32')
e, f = xp.var(x, axis=0, correction=1), x.std(ddof=2)"""
    support.assert_runs_like_numpy(code, assert_close, a=sample((4, 9), "int8"), x=sample((4, 9)))


def test_sums_are_trees(kernel_shape):
    for shape, axis in (((1 << 19,), 0), ((1 << 17, 4), 0)):
        total = ct.asarray(np.full(shape, 0.1, np.float32)).sum(axis)
        assert_close(total, np.full(shape[1:], np.float32(0.1) * shape[0], np.float32), ulps=64)


def test_variance_survives_a_large_mean(kernel_shape):
    a = sample(1000) + np.float32(1e4)
    assert_close(ct.asarray(a).var(), np.float32(a.astype(np.float64).var()), rtol=1e-3)


def test_the_first_of_equal_extremes_wins(kernel_shape):
    a = np.zeros((70, 300), np.float32)
    a[[5, 40, 69], 7:] = 1
    code = "b, c, d, e, f = a.argmax(), a.argmax(0), a.argmax(1), a.T.argmax(), a[::-1].argmin(0)"
    support.assert_runs_like_numpy(code, a=a)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, for a slice with nothing chosen
@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("arg")])
def test_where_and_initial(name):
    mask = sample((4, 5), "bool")
    mask[1] = False
    for dtype, axis, where in itertools.product(
        ("bool", "uint8", "int32", "float32", "complex64"), (None, 1), (mask, mask[0], False)
    ):
        values = sample((4, 5), dtype)
        if kind(dtype) in "fc":
            values[1] = np.nan
        a, t = pair(values, "permuted")
        options = {"axis": axis, "where": where, "keepdims": where is mask}
        options |= {"initial": 2} if name in ("sum", "prod", "min", "max") else {}
        options |= {"ddof": 1} if name in ("var", "std") else {}
        expected = getattr(a, name)(**options)
        assert_close(getattr(t, name)(**options), expected, (dtype, options), ulps=64)


def test_initial_and_where_in_other_spellings():
    code = """
b, c, d = a[:0].max(0, initial=-1), a[:0].min(1, initial=3), xp.max([1, 2], initial=5)
e, f = xp.prod(a, 0, 'int8', None, True, 2, a > 0), xp.minimum.reduce(a, where=a > 0, initial=50)
g = xp.zeros(3, 'int64')
a.sum(0, out=g, where=a > 0)
h = a.mean(0, 'float32', where=[True, True, True])"""
    support.assert_runs_like_numpy(code, assert_close, a=sample((4, 3), "int8"))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.max(where=x > 0), ValueError, "needs `initial`"),
        (lambda x: x.sum(where=x), TypeError, "must hold bools"),
        (lambda x: x[0].mean(where=x > 0), ValueError, "broadcast"),
        (lambda x: x.sum(initial=[1, 2]), ValueError, "one number"),
        (lambda x: x.argmax(where=x > 0), TypeError, "where"),
    ],
)
def test_a_bad_where_or_initial(call, error, message):
    with pytest.raises(error, match=message):
        call(ct.ones((2, 2), "float32"))


def test_a_masked_sum_is_one_launch():
    t = ct.asarray(sample((4, 5)))
    with support.counting() as change:
        ct.realize(t.sum(1, where=t > 0, initial=1))
    assert change.runs == 1


@pytest.mark.parametrize("layout", support.SHAPED_LAYOUTS)
def test_elements_are_rounded_to_a_16_bit_dtype_before_they_are_summed(layout):
    a, x = pair(np.float32([[1.0004, -1], [3.0009, -3]]), layout)
    for name in ("sum", "mean", "prod"):
        assert_equal(getattr(x, name)(1, dtype="f2"), getattr(a, name)(1, dtype="f2"), name)
