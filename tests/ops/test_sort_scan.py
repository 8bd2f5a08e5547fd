"""Sorts and scans in each of their size regimes, in both kernel shapes."""

import numpy as np
import pytest

import cltensor as ct
from support import (
    BFLOAT16,
    DTYPES,
    assert_close,
    assert_equal,
    assert_same_bits,
    counting,
    dtypes,
    kind,
    sample,
)

pytestmark = pytest.mark.device

SCANS = ("add", "multiply", "maximum", "minimum")


def is_costly(kernel_shape):
    """A CPU's driver takes seconds to compile each kernel of the GPU's shape."""
    return kernel_shape == "gpu" and ct.default_device().kind == "cpu"


# ---- Sorts


def check_sort(array):
    tensor, keys = ct.asarray(array), array.astype("float32") if array.dtype == BFLOAT16 else array
    order = np.argsort(keys, stable=True)
    assert_equal(ct.argsort(tensor), order, array.dtype)
    assert ct.sort(tensor).numpy().tobytes() == np.take_along_axis(array, order, -1).tobytes()
    backwards = array.shape[-1] - 1 - np.argsort(keys[..., ::-1], stable=True)[..., ::-1]
    assert_equal(ct.argsort(tensor, descending=True), backwards, array.dtype)


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(1,), (300, 3), (2, 100), (4001,)], ids=str)
def test_small_sorts(shape, kernel_shape):
    check_sort(sample(shape, "float32", special=True))


@pytest.mark.parametrize(
    "shape", [(64,), (65,), (3, 3840), (2, 3841), (3000, 2), (70_001,), (9, 66_000)], ids=str
)
def test_sorts_around_each_change_of_method(shape, kernel_shape):
    check_sort(sample(shape, "float32", special=True))


@pytest.mark.parametrize("dtype", DTYPES)
def test_sorts_of_every_bit_pattern(dtype, kernel_shape):
    if is_costly(kernel_shape) and dtype.itemsize != 4:
        pytest.skip("the keys are the CPU shape's, and each width costs a compile")
    for shape in ((5, 40), (2, 500), (66_000,)):
        array = sample(shape, dtype, special=True)
        if kind(dtype) != "b":
            scrambled = np.random.default_rng(0).bytes(array[..., ::2].nbytes)
            array[..., ::2] = np.frombuffer(scrambled, dtype).reshape(*shape[:-1], -1)
        check_sort(array)


# ---- Scans


def check_scans(shape, axis, dtype):
    """On whole numbers, whose sums and products are exact in any order."""
    rng = np.random.default_rng(0)
    for name in SCANS:
        values = rng.integers(-9, 10, shape)
        if name == "multiply":
            values = rng.choice([1, -1, 1j] if kind(dtype) == "c" else [1, -1], shape)
        elif name != "add":
            values *= np.arange(values.size).reshape(shape)
        array = values.astype(dtype)
        if kind(dtype) in "fc":
            array.flat[array.size * 7 // 8] = np.nan
        actual = getattr(ct, name).accumulate(ct.asarray(array), axis, dtype)
        assert_equal(actual, getattr(np, name).accumulate(array, axis, dtype), (name, shape))


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("shape", "axis"), [((1,), 0), ((3, 5), 1), ((70, 33), 1), ((4200,), 0), ((2, 130, 3), 1)]
)
def test_small_scans(shape, axis, kernel_shape):
    check_scans(shape, axis, np.dtype("float32"))


@pytest.mark.parametrize(
    "shape", [(3, 4096), (3, 4097), (32_769,), (2, 40_000), (17_000, 3)], ids=str
)
def test_scans_around_each_change_of_method(shape, kernel_shape):
    check_scans(shape, int(np.argmax(shape)), np.dtype("float32"))


@pytest.mark.parametrize("dtype", [dtype for dtype in dtypes("iufc") if dtype.itemsize >= 4])
def test_scans_of_every_dtype(dtype, kernel_shape):
    if is_costly(kernel_shape) and dtype != "uint64":
        pytest.skip("the ops are the CPU shape's, and each dtype costs a compile")
    check_scans((33_000,), 0, dtype)
    check_scans((70, 300), 0, dtype)


def test_bools_are_counted(kernel_shape):
    mask = sample(40_001, "bool")
    assert_equal(ct.cumsum(ct.asarray(mask)[1:]), np.cumsum(mask[1:]))


def test_a_scan_adds_nothing_of_its_own(kernel_shape):
    zeros = np.full(40_000, -0.0, "float32")
    assert_same_bits(ct.cumsum(ct.asarray(zeros)), zeros)
    if not is_costly(kernel_shape):
        infinite = np.array([complex(np.inf, 2)], "complex64")
        assert_equal(ct.cumprod(ct.asarray(infinite)), infinite)


def test_a_sum_stays_infinite(kernel_shape):
    values = np.full((100, 2), [1e37, -np.inf], "float32")
    assert_close(ct.cumsum(ct.asarray(values), axis=0), np.cumsum(values, axis=0))


def test_a_long_float_sum_does_not_drift(kernel_shape):
    """Added in order, these end 1% out."""
    tenths = np.full(1 << 20, 0.1, "float32")
    expected = np.cumsum(tenths, dtype="float64").astype("float32")
    assert_close(ct.cumsum(ct.asarray(tenths)), expected, ulps=16)


@pytest.mark.parametrize(("count", "bins"), [(7, 3), (40_000, 2), (40_000, 999)])
def test_runs_of_a_scatter_are_multiplied_apart(count, bins, kernel_shape):
    rng = np.random.default_rng(0)
    places, values = rng.integers(bins, size=count), rng.choice(np.float32([-1, 1]), count)
    totals, expected = ct.ones(bins, dtype="float32"), np.ones(bins, "float32")
    ct.multiply.at(totals, ct.asarray(places), ct.asarray(values))
    np.multiply.at(expected, places, values)
    assert_equal(totals, expected)


@pytest.mark.parametrize("function", [ct.sort, ct.argsort, ct.cumsum])
def test_short_rows_take_one_launch(function, kernel_shape):
    rows = ct.asarray(sample((5, 1000)))
    with counting() as change:
        ct.realize(function(rows, axis=1))
    assert change.launches == 1


@pytest.mark.huge
def test_lengths_past_32_bits():
    length = 2**32 + 1000
    keys = ct.tile(ct.arange(8, dtype="uint8"), length // 8)
    ends = ct.sort(keys)[length // 8 - 1 :: length // 8]
    assert ends.tolist() == list(range(8))
    counts = ct.cumsum(keys == 7, dtype="int32")
    assert (int(counts[2**31 - 1]), int(counts[-1])) == (2**28, length // 8)
