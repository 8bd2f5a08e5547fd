"""Segmented reductions, correlations, and products with one small matrix, against NumPy."""

import numpy as np
import pytest

import cltensor as ct
import support
from finite_differences import check_gradients, spaced, spaced_complex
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
from support import assert_close, assert_equal, assert_same_bits, pair, sample

pytestmark = pytest.mark.device

MODES = ("full", "same", "valid")


def some_starts(length):
    """Segments that are long, short, single, repeated and backwards."""
    rng = np.random.default_rng(length)
    rising = np.sort(rng.random(20) ** 4 * length).astype(int)
    return np.concatenate([rising, rng.integers(0, length, 9), [length - 1, 0]])


@each_side("biufc", "float32")
def test_reduceat(side, dtype):
    with side():
        small, large = [(1, 0), (600, 0), ((3, 70), -1), ((2, 70, 3), 1)], [(20_000, 0)]
        for shape, axis in side.sizes(small, [*large, ((2, 600, 260), 1)]):
            for name in ("add", "multiply", "maximum", "minimum"):
                array = whole(shape, dtype)
                if name == "multiply" and support.kind(dtype) in "fc":
                    array = np.where(array.real < 0, -1, 1).astype(dtype)
                elif name[1] != "d" and dtype.kind != "c" and array.size < 1000:
                    array = sample(shape, dtype, special=True)
                starts = some_starts(array.shape[axis])
                expected = getattr(np, name).reduceat(widened(array), starts, axis)
                expected = expected.astype(dtype) if dtype == support.BFLOAT16 else expected
                assert_equal(
                    getattr(ct, name).reduceat(array, starts, axis), expected, (name, shape)
                )


@pytest.mark.quick
@pytest.mark.parametrize("layout", support.SHAPED_LAYOUTS)
def test_reduceat_of_views_with_dtype_and_out(layout):
    with on_host():
        array, x = pair(sample((40, 3), "int8"), layout)
        starts, given = pair(np.int16([0, 35, 4, 4]), "stepped")
        assert_equal(
            ct.add.reduceat(x, given, dtype="i1"), np.add.reduceat(array, starts, dtype="i1")
        )
        out = ct.zeros((4, 3), "float32")
        assert ct.add.reduceat(x, given, out=out) is out
        assert_equal(out, np.add.reduceat(array, starts).astype("float32"))
        assert_equal(ct.add.reduceat(x, []), np.add.reduceat(array, np.int64([])))
        assert_equal(ct.add.reduceat(x[:, :0], [1]), np.add.reduceat(array[:, :0], [1]))
        assert_equal(np.maximum.reduceat(x, [1, 9]), np.maximum.reduceat(array, [1, 9]))
        assert_same_bits(ct.add.reduceat(np.float32([-0.0, 1]), [0, 1]), np.float32([-0.0, 1]))


@pytest.mark.quick
@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        ("add.reduceat(x, [0, 5])", IndexError, r"index 5 out-of-bounds in add.reduceat \[0, 5\)"),
        ("add.reduceat(x, [-1])", IndexError, "index -1"),
        ("add.reduceat(x[:0], [0])", IndexError, "index 0"),
        ("add.reduceat(x, [0.5])", TypeError, "must be integers"),
        ("add.reduceat(x, [[0]])", ValueError, "must be a vector"),
        ("add.reduceat(x, [0], 1)", ValueError, "axis 1"),
        ("add.reduceat(x[0], [0])", TypeError, "an axis"),
        ("convolve(x, [])", ValueError, "empty"),
        ("correlate(x, x, 'most')", ValueError, "mode"),
    ],
)
def test_bad_input(call, error, text):
    with on_host(), pytest.raises(error, match=text):
        eval(f"ct.{call}", {"ct": ct, "x": ct.ones(5, "float32")})


@each_shape
def test_long_segments_are_summed_as_trees(shape):
    with in_kernels(shape):
        sums = ct.add.reduceat(np.full(1 << 20, 0.1, "float32"), [0, 3])
        assert_close(sums, np.float32([0.3, 0.1 * (2**20 - 3)]))


@each_side("biufc", "float32")
def test_convolve_and_correlate(side, dtype):
    # The last has few outputs of many taps when it is valid, so the taps are cut into pieces.
    large = [(9000, 5), (4500, 333), (3600, 3500)]
    with side():
        for n, m in side.sizes([(1, 1), (9, 4), (4, 9), (30, 30), (150, 7)], large):
            a, v = whole(n, dtype), whole(m, dtype, 1)
            for name in ("convolve", "correlate"):
                for mode in MODES:
                    expected = getattr(np, name)(widened(a), widened(v), mode).astype(dtype)
                    assert_equal(getattr(ct, name)(a, v, mode), expected, (name, n, m, mode))


@pytest.mark.parametrize("where", [on_host, in_kernels])
@each_shape
def test_infinities_reach_only_their_own_outputs(where, shape):
    a, v = np.arange(1, 300, dtype="float32"), np.float32([np.inf, 1, 2, 3, np.inf])
    a[100] = np.nan
    with where(shape):
        for layout in support.FAITHFUL_LAYOUTS:
            assert_equal(ct.convolve(pair(a, layout)[1], pair(v, layout)[1]), np.convolve(a, v))


@each_shape
def test_the_host_gives_the_kernels_bits(shape):
    x = sample(700, "float32")
    assert_sides_agree(shape, ct.add.reduceat, x, some_starts(700))
    assert_sides_agree(shape, ct.add.reduceat, x.reshape(-1, 7), some_starts(100))
    for taps in (5, 230):
        assert_sides_agree(shape, ct.convolve, x[:300], x[-taps:])


@pytest.mark.quick
def test_gradients():
    with on_host():
        for mode in MODES:
            check_gradients(lambda xp, a, v, m=mode: xp.convolve(a, v, m), spaced(5), spaced(2))
            arrays = spaced_complex(2), spaced_complex(4)
            check_gradients(lambda xp, a, v, m=mode: xp.correlate(a, v, m), *arrays)
        check_gradients(lambda xp, x: xp.add.reduceat(x, [1, 3, 3, 0, 2], 1), spaced((2, 5)))


@each_shape
@pytest.mark.parametrize("dtype", compiled("float32"))
def test_many_points_times_a_small_matrix(shape, dtype):
    points, matrix = whole((2, 17_000, 3), dtype), whole((2, 3, 2), dtype, 1)
    with in_kernels(shape):
        for layout in support.SHAPED_LAYOUTS:
            (a, x), (b, y) = pair(points, layout), pair(matrix, layout)
            a, b = widened(a), widened(b)
            assert_equal(x @ y, (a @ b).astype(dtype))
            assert_equal(x[1] @ y[0], (a[1] @ b[0]).astype(dtype))
            assert_equal(y.mT @ x.mT, (b.mT @ a.mT).astype(dtype))
        assert labels_of(lambda: x[1] @ y[0]) == ["matmul: narrow"]


@pytest.mark.kernels
@each_shape
def test_small_kernels(shape):
    x = whole(600, "float32")
    with in_kernels(shape):
        assert_equal(*(xp.add.reduceat(x, some_starts(600)) for xp in (ct, np)))
        assert_equal(*(xp.convolve(x, x[:20]) for xp in (ct, np)))


def test_a_reduceat_without_a_gradient_is_named():
    x = ct.asarray([1.0, 2.0, 3.0], requires_grad=True)
    with pytest.raises(RuntimeError, match=r"maximum\.reduceat has no gradient"):
        ct.grad(ct.maximum.reduceat(x, [0, 2]).sum(), [x])
