"""Scatters to places that repeat, and the counting that is built on them, against NumPy."""

import itertools
import math

import numpy as np
import pytest

import cltensor as ct
import support
from finite_differences import check_gradients, spaced
from sides import (
    assert_sides_agree,
    compiled,
    each_shape,
    each_side,
    in_kernels,
    labels_of,
    on_host,
    whole,
    widened,
)
from support import assert_close, assert_equal, assert_same_bits, needs_double, pair, sample

pytestmark = pytest.mark.device

# The elements and the places. On a GPU the first of each fits a group's cache, with copies and
# without. The second takes a hash table, or competes for the cache.
SIZES = [(300, 7), (300, 3000)], [(9000, 1500), (9000, 12_000)]
# On a CPU, the first gives each core rows of totals, and the second a share of the places.
LARGE_SIZES = [(140_000, 30), (140_000, 200_000)]


def keys_for(count, places, power=1, seed=0):
    """Indices that crowd towards 0 as `power` grows."""
    return (np.random.default_rng(seed).random(count) ** power * places).astype(np.int64)


def scattered(name, target, keys, values):
    """`target` after the ufunc's `at`, or an assignment, in the library that it belongs to."""
    if name == "assign":
        target[keys] = values
    else:
        getattr(ct if isinstance(target, ct.Tensor) else np, name).at(target, keys, values)
    return target


def assert_scatters_like_numpy(name, *arrays, compare=assert_same_bits):
    target, keys, values = arrays
    expected = scattered(name, widened(target).copy(), keys, widened(values)).astype(target.dtype)
    compare(scattered(name, *map(ct.asarray, arrays)), expected, (name, keys.shape, target.shape))


@each_side("biufc", "int64 float32 complex128")
def test_add_at(side, dtype):
    with side():
        for count, places in side.sizes(*SIZES):
            for power in (1, 6):
                arrays = (
                    whole(places, dtype, 1),
                    keys_for(count, places, power),
                    whole(count, dtype, 2),
                )
                assert_scatters_like_numpy("add", *arrays)


@each_side("biuf", "float64")
def test_extremes(side, dtype):
    with side():
        for count, places in side.sizes(*SIZES):
            for name, special in (("maximum", True), ("minimum", True), ("minimum", False)):
                target, values = (sample(n, dtype, n, special=special) for n in (places, count))
                keys = keys_for(count, places, 3)
                assert_scatters_like_numpy(name, target, keys, values, compare=assert_equal)


@each_side("biufc", "complex128")
def test_the_last_value_stays(side, dtype):
    with side():
        for count, places in side.sizes(*SIZES):
            target, values = (sample(n, dtype, n, special=True) for n in (places, count))
            assert_scatters_like_numpy("assign", target, keys_for(count, places, 3), values)


@each_shape
@pytest.mark.parametrize(
    ("name", "dtype"),
    [("add", "int64"), ("add", "float32"), ("maximum", "int64"), ("assign", "complex128")],
)
def test_many_elements_take_no_sort(shape, name, dtype):
    dtype = support.on_device(dtype)
    make = whole if name == "add" else sample
    with in_kernels(shape):
        for count, places in LARGE_SIZES:
            for keys in (keys_for(count, places), keys_for(count, places, 8) - places):
                arrays = make(places, dtype, 1), keys, make(count, dtype, 2)
                assert_scatters_like_numpy(name, *arrays)
        labels = labels_of(lambda: scattered(name, *map(ct.asarray, arrays)))
    assert "scatter" in str(labels)
    assert "sort" not in str(labels)


@pytest.mark.quick
@pytest.mark.parametrize(("name", "dtype"), [("multiply", "int32"), ("maximum", "complex64")])
def test_what_atomics_cannot_combine(name, dtype):
    with on_host():
        assert_scatters_like_numpy(name, sample(9, dtype), keys_for(50, 9), sample(50, dtype, 1))


@each_shape
@pytest.mark.parametrize("dtype", compiled("float32 complex128", "fc"))
def test_the_host_gives_the_kernels_sums(shape, dtype):
    rng = np.random.default_rng(0)
    for places, spread, special in [(7, 1, 0), (7, 14, 0), (7, 99, 0), (5000, 99, 0), (99, 1, 1)]:
        scale = 2.0 ** rng.integers(-spread, spread, 300)
        values = (sample(300, dtype, special=special) * scale).astype(dtype)
        arrays = sample(places, dtype, 1, special=special), keys_for(300, places, 4), values
        assert_sides_agree(shape, lambda *arrays: scattered("add", *arrays), *arrays)


@pytest.mark.parametrize("dtype", ["float32", "float64"][: 1 + support.HAS_DOUBLE])
@pytest.mark.parametrize(("count", "places"), [(20_000, 40), (200_000, 4000)])
def test_a_gpus_sums_are_rounded_once(dtype, count, places):
    """Bins get enough values of one sign to wrap their limbs, in a group's cache and outside it."""
    support.require_full_groups()
    rng, keys = np.random.default_rng(0), np.sort(keys_for(count, places))
    signs = np.choose(keys % 3, [1, -1, rng.choice([-1, 1], count)])
    # One scale serves all the bins of the first values. The second need one for each bin.
    for scales in (np.ones(places), 2.0 ** rng.integers(-90, 90, places)):
        sizes = rng.uniform(1, 2, count) * 2.0 ** rng.choice([0, 0, 0, -5], count)
        values = (sizes * signs * scales[keys]).astype(dtype)
        bins = np.split(values, np.searchsorted(keys, np.arange(1, places)))
        expected = np.array([math.fsum(each.tolist()) for each in bins], dtype)
        for order in (np.s_[:], rng.permutation(count)):
            with in_kernels("gpu"):
                sums = scattered("add", ct.zeros(places, dtype), keys[order], values[order])
                assert_same_bits(sums, expected)


@each_side("f", "float32")
def test_sums_of_special_values(side, dtype):
    inf, nan = np.inf, np.nan
    rows = [
        [inf, 1],
        [-inf, 1],
        [inf, -inf],
        [nan, 1],
        [inf, inf],
        [-0.0, -0.0],
        [0, -0.0],
        [1, -1],
    ]
    for chosen in (rows, rows[5:]):
        values, keys = np.array(chosen).astype(dtype).ravel(), np.arange(len(chosen)).repeat(2)
        for start in (0.0, -0.0, inf):
            with side():
                target = np.full(len(chosen) + 1, start).astype(dtype)
                assert_scatters_like_numpy("add", target, keys, values)


@each_shape
def test_short_floats_sum_in_float32(shape):
    with on_host(shape):
        total = scattered("add", ct.zeros(1, "bfloat16"), np.zeros(512, int), 1)
        assert total.tolist() == [512]


@pytest.mark.parametrize("where", [pytest.param(on_host, marks=pytest.mark.quick), in_kernels])
@pytest.mark.parametrize("layout", support.FAITHFUL_LAYOUTS)
def test_views_rows_and_index_dtypes(where, layout):
    dtype = "float32"
    with where("gpu"):
        for index_dtype, count in [("int8", 40), ("uint16", 1100), ("int32", 1100), ("uint64", 40)]:
            keys = (keys_for(count, 9) - 4 * (index_dtype == "int8")).astype(index_dtype)
            for row in ((), (3,)):
                arrays = whole((9, *row), dtype), keys, whole((count, *row), dtype, 1)
                expected, actual = zip(*(pair(array, layout) for array in arrays), strict=True)
                assert_same_bits(scattered("add", *actual), scattered("add", *expected))


@pytest.mark.quick
@pytest.mark.parametrize("name", ["add", "maximum", "assign"])
def test_overlap_laziness_and_nothing(name):
    with on_host():
        array = keys_for(1100, 1100)
        x = ct.asarray(array)
        before = x + 0
        assert_equal(scattered(name, x, x, x[::-1]), scattered(name, +array, array, array[::-1]))
        assert_equal(before, array)
        assert_equal(scattered(name, before, array[:0], array[:0]), array)


@pytest.mark.parametrize("where", [pytest.param(on_host, marks=pytest.mark.quick), in_kernels])
@pytest.mark.parametrize("index", [5, -6, 2**40])
def test_an_index_out_of_range_changes_nothing(where, index):
    with where("gpu"):
        x = ct.zeros(5, "float32")
        for name in ("add", "assign"):
            with pytest.raises(IndexError, match=f"index {index} is out of bounds"):
                scattered(name, x, ct.asarray([1, index, 1]), ct.ones(3, "float32"))
        assert not x.any()


@pytest.mark.quick
@pytest.mark.parametrize("name", ["add", "assign"])
def test_gradients(name):
    keys = np.array([2, 0, -1, 2, 0, 2])
    with on_host():
        check_gradients(lambda xp, x, y: scattered(name, x * 2, keys, y), spaced(4), spaced(6))


@pytest.mark.quick
@needs_double
def test_gradients_of_weights():
    keys = np.array([2, 0, 4, 2, 0, 2])
    with on_host():
        check_gradients(lambda xp, w: xp.bincount(keys, w), spaced(6))
        check_gradients(lambda xp, w: xp.histogram(keys, 2, (0, 2), weights=w)[0], spaced(6))


@each_side("biu", "int64")
def test_bincount(side, dtype):
    with side():
        for count, places in [*side.sizes(*SIZES), *side.sizes([(0, 1)], LARGE_SIZES)]:
            keys = keys_for(count, min(places, 1 << 8 * dtype.itemsize - 1), 3).astype(dtype)
            array, x = pair(keys, "reversed")
            assert_same_bits(
                ct.bincount(x, minlength=9), np.bincount(keys.astype(int), minlength=9)
            )
            weights = whole(count, "float32")
            if count:
                assert_equal(ct.bincount(x, weights), np.bincount(array.astype(int), weights))


@pytest.mark.quick
@pytest.mark.parametrize("dtype", support.dtypes("i"))
def test_bincount_names_a_negative_element(dtype):
    with on_host(), pytest.raises(ValueError, match="negative, but there is -3"):
        ct.bincount(ct.asarray([1, -3, 2], dtype))


@each_shape
def test_counting_takes_no_memory_but_its_bins(shape):
    with in_kernels(shape):
        keys = ct.asarray(keys_for(1 << 20, 30).astype("int64"))
        weights = ct.asarray(np.ones(keys.size), support.DEFAULT_FLOAT)
        for given in (None, weights):
            ct.realize(ct.bincount(keys, given))
            ct.empty_cache()
            with support.counting() as change:
                assert ct.bincount(keys, given).sum() == keys.size
            assert change.live_bytes + change.pooled_bytes < keys.size // 8


@needs_double
def test_weighted_bincount_of_forty_million():
    """A mask of every bin for every element would not fit in a buffer."""
    count = 30 * 1_333_334
    keys = (ct.arange(count, dtype="int32") % 30).astype("int8")
    sums = ct.bincount(keys, ct.broadcast_to(ct.asarray(0.5), count))
    assert sums.tolist() == [count / 60] * 30


@pytest.mark.skipif(ct.default_device().kind != "gpu", reason="only a GPU takes several passes")
@pytest.mark.parametrize("dtype", ["int64", "float32", "complex64"])
def test_more_bins_than_the_cache_holds(dtype):
    places, count = 5_000_001, 11_000_000
    arrays = whole(places, dtype), keys_for(count, places), whole(count, dtype, 1)
    assert_scatters_like_numpy("add", *arrays)


@needs_double
@each_side("iuf", "float32")
def test_histogram(side, dtype):
    wide = np.float32 if dtype.itemsize == 2 and support.kind(dtype) == "f" else dtype
    with side():
        for count in side.sizes([0, 200], [9000]):
            x = sample(count, dtype)
            odd = sample(count, dtype, special=True)
            edges = np.array([-50, -1, 0, 0, 0.5, 1, 2.5, 99], "f4" if wide == np.float32 else "f8")
            for data, bins, span in [(x, 7, None), (odd, 40, (-1, 63)), (odd, edges, None)]:
                actual = ct.histogram(ct.asarray(data), bins, span)
                expected = np.histogram(data.astype(wide), bins, span)
                assert_same_bits(actual[0], expected[0], (count, bins))
                assert_equal(actual[1], expected[1])


@needs_double
@each_shape
@pytest.mark.parametrize("bins", [10, 40_000])
def test_samples_on_and_beside_the_edges(shape, bins):
    edges = np.histogram_bin_edges(np.float32([]), bins, (0.1, 0.7))
    x = np.concatenate([edges, np.nextafter(edges, -1), np.nextafter(edges, 1)])
    with in_kernels(shape):
        for span in (None, (0.1, 0.7)):
            actual, expected = (xp.histogram(x, bins, span) for xp in (ct, np))
            assert_same_bits(actual[0], expected[0])
            assert_same_bits(actual[1], expected[1])
        assert_equal(*(xp.histogram(x, edges)[0] for xp in (ct, np)))


@each_side("iufc", "")
def test_weighted_histogram(side, dtype):
    x, weights = sample(300, "float32"), whole(300, dtype)
    edges = np.float32([-9, -1, 0.25, 0.5, 2])
    with side():
        chosen = [(x >= low) & (x < high) for low, high in itertools.pairwise(edges)]
        expected = np.array([widened(weights)[each].sum() for each in chosen]).astype(dtype)
        assert_equal(ct.histogram(x, edges, weights=weights)[0], expected)


@pytest.mark.quick
@needs_double
def test_histogram_of_wide_integers_and_density():
    with on_host():
        for dtype in (np.int64, np.uint64):
            x = np.iinfo(dtype).max - np.arange(9, dtype=dtype)
            assert_equal(*(xp.histogram(x, x[::-3])[0] for xp in (ct, np)))
        x = sample((20, 9), "float64")
        assert_close(*(xp.histogram(x, 5, density=True, weights=x * x)[0] for xp in (ct, np)))
        assert_equal(*(xp.histogram(x, [0.5])[0] for xp in (ct, np)))


@pytest.mark.kernels
@each_shape
@pytest.mark.parametrize(("name", "dtype", "places"), [("add", "f4", 5), ("maximum", "i8", 300)])
def test_small_kernels(shape, name, dtype, places):
    with in_kernels(shape):
        target, values = (whole(n, dtype) for n in (places, 100))
        assert_scatters_like_numpy(name, target, keys_for(100, places, 3), values)
