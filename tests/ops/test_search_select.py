"""Searching in sorted tables, and finding elements by rank, against NumPy."""

import numpy as np
import pytest

import cltensor as ct
import support
from finite_differences import check_gradients, spaced
from sides import (
    assert_sides_agree,
    each_shape,
    each_side,
    in_kernels,
    labels_of,
    on_host,
    widened,
)
from support import assert_close, assert_equal, assert_same_bits, needs_double, pair, sample

pytestmark = pytest.mark.device


@each_side("biufc", "float64")
def test_searchsorted(side, dtype):
    with side():
        for length, count in side.sizes([(0, 5), (1, 50), (2, 0), (37, 200)], [(1000, 9000)]):
            table, values = (
                sample(n, dtype, n, special=dtype.kind != "c") for n in (length, count)
            )
            table = np.sort(widened(table)).astype(dtype)
            values[: min(length, count) // 2] = table[: min(length, count) // 2]
            for end in ("left", "right"):
                expected = np.searchsorted(widened(table), widened(values), end)
                assert_same_bits(ct.searchsorted(table, values, end), expected, (length, end))


@needs_double
@pytest.mark.parametrize("where", [on_host, in_kernels])
def test_tables_that_are_or_look_evenly_spaced(where):
    even = np.linspace(-1, 2, 61)
    bent = np.concatenate([even[:25], np.full(30, even[25]), even[55:]])
    with where("gpu"):
        for table in (even, bent, np.zeros(5), np.array([-np.inf, 0, np.inf]), even * 8e307):
            beside = [table, np.nextafter(table, -9), np.nextafter(table, 9)]
            values = np.concatenate([*beside, support.special_values("float64")])
            for end in ("left", "right"):
                assert_equal(*(xp.searchsorted(table, values, end) for xp in (ct, np)))


@pytest.mark.quick
@pytest.mark.parametrize("table_dtype", support.dtypes("biuf"))
def test_values_of_another_dtype_and_layout(table_dtype):
    table = np.sort(widened(sample(40, table_dtype))).astype(table_dtype)
    with on_host():
        for dtype, layout in zip(support.dtypes("biuf"), support.LAYOUTS * 2, strict=False):
            array, values = pair(sample((5, 6), dtype), layout)
            expected = np.searchsorted(widened(table), widened(array))
            assert_equal(ct.searchsorted(pair(table, "reversed")[1], values), expected, dtype)


@needs_double
@each_shape
def test_one_kernel_serves_every_table(shape):
    with in_kernels(shape):
        values = ct.asarray(sample(100, "float64"))
        for length in (3, 5000):
            table = ct.asarray(np.arange(length, dtype=float))
            assert labels_of(lambda table=table: ct.searchsorted(table, values)) == ["search"]
            assert labels_of(lambda table=table: ct.interp(values, table, table)) == ["interp"]


@needs_double
@each_shape
def test_interp(shape):
    for length, special in [(1, False), (2, False), (30, False), (30, True)]:
        knots = np.sort(sample(length, "float64").round(1))
        levels = sample(length, "float64", 1, special=special)
        x = np.concatenate([sample(150, "float64", 2, special=True), knots])
        actual = assert_sides_agree(shape, ct.interp, x, knots, levels)
        assert_close(actual, np.interp(x, knots, levels), ulps=2)


@pytest.mark.quick
@pytest.mark.parametrize("dtype", support.dtypes("biuf"))
def test_interp_of_any_dtype_with_ends(dtype):
    x, knots, levels = sample((4, 9), dtype), [-9, 0, 1, 50], sample(4, "complex64")
    with on_host():
        expected = np.interp(widened(x), knots, levels, -7, 7j)
        assert_close(ct.interp(x, knots, levels, -7, 7j), expected)
        assert ct.interp(x[:0], knots, knots).shape == (0, 9)


def assert_partitions(array, kth, axis=-1):
    x, keys = ct.asarray(array), widened(array)
    values, order = ct.partition(x, kth, axis).numpy(), ct.argpartition(x, kth, axis).numpy()
    assert_same_bits(values, np.take_along_axis(array, order, axis))
    order, values, keys = (np.moveaxis(each, axis, -1) for each in (order, widened(values), keys))
    assert (np.sort(order) == np.arange(order.shape[-1])).all()
    kth %= order.shape[-1]
    parts = np.sort(values[..., :kth]), values[..., kth, None], np.sort(values[..., kth + 1 :])
    assert_equal(np.concatenate(parts, -1), np.sort(keys), (array.shape, kth))


@each_side("biufc", "float32")
def test_partition(side, dtype):
    with side():
        for shape in side.sizes([1, (3, 20), 700], [(2, 5000), 40_000]):
            for special in (False, dtype.kind != "c"):
                array = sample(shape, dtype, special=special)
                for kth in (0, array.shape[-1] // 3, -1):
                    assert_partitions(array, kth)
        assert_partitions(sample((600, 2), dtype), 77, axis=0)
        assert ct.partition(ct.zeros((0, 600), dtype), 5).shape == (0, 600)


@each_shape
@pytest.mark.parametrize("length", [600, 150_001])
def test_selection_in_ordered_and_repeated_data(shape, length):
    ramp, sampled = np.arange(length, dtype="float32"), range(length, length + 512)
    with in_kernels(shape):
        for array in (ramp, ramp[::-1], ramp * 0, ramp % 2, ramp % 64, abs(ramp - length // 2)):
            assert_partitions(array, length // 2)
            assert_equal(ct.median(array), np.median(array))
        # The only low elements are those that a CPU samples, so its pivots miss the rank.
        misleading = ramp.copy()
        misleading[[(i * 0x9E3779B97F4A7C15 % 2**64 * length) >> 64 for i in sampled]] = -1
        for kth in (0, length // 2, -1):
            assert_partitions(misleading, kth)
        x = ct.asarray(ramp)
        assert "sort" not in str(labels_of(lambda: ct.partition(x, 9) + ct.median(x)))


@each_side("iuf", "float32")
def test_medians_and_quantiles(side, dtype):
    levels = [0, 0.1, 0.5, 1]
    with side():
        for shape in side.sizes([1, 2, (3, 31), 600], [(2, 601), 30_001]):
            array = sample(shape, dtype)
            expected = np.median(widened(array), -1)
            expected = expected.astype(dtype) if support.kind(dtype) == "f" else expected
            actual = ct.median(array, -1)
            assert_equal(actual, np.asarray(expected).astype(actual.dtype), shape)
            expected = np.quantile(widened(array), levels, -1, method="lower").astype(dtype)
            assert_equal(ct.quantile(array, levels, -1, method="lower"), expected, shape)


@each_shape
def test_medians_with_nan(shape):
    array = sample((4, 600), "float32")
    array[1, 7], array[2, ::3], array[3, 5] = np.nan, -np.nan, np.inf
    with in_kernels(shape):
        for name in ("median", "nanmedian"):
            assert_equal(*(getattr(xp, name)(array.T, 0, keepdims=True) for xp in (ct, np)))
        levels = np.float32([[0.25, 0.5]])
        assert_close(*(xp.nanquantile(array[:3], levels, 1) for xp in (ct, np)), ulps=256)


@each_shape
def test_the_host_gives_the_kernels_partition(shape):
    array = sample(600, "float32", special=True)
    assert_sides_agree(shape, lambda x: ct.argpartition(x, 200), array)


@pytest.mark.quick
def test_gradients():
    knots = np.array([-1.5, -0.25, 0.5, 1.25])
    with on_host():
        check_gradients(lambda xp, *arrays: xp.interp(*arrays), spaced(7), knots, spaced(4))
        check_gradients(lambda xp, x: xp.partition(x, 2)[..., 2], spaced((2, 5)))
        check_gradients(lambda xp, x: xp.median(x, 1), spaced((2, 4)))


@pytest.mark.kernels
@each_shape
def test_small_kernels(shape):
    array = sample(600, "float32")
    with in_kernels(shape):
        assert_partitions(array, 200)
        table = np.linspace(-2, 2, 9, dtype=support.DEFAULT_FLOAT) ** 3
        assert_equal(*(xp.searchsorted(table, array) for xp in (ct, np)))
