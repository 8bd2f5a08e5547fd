"""Convolutions and their gradients, against sums over taps in NumPy.

Most cases use small whole numbers, whose sums are exact in any order and so must be equal.
"""

import numpy as np
import pytest

import cltensor as ct
import support
from finite_differences import check_gradients, spaced
from sides import COMPILES_FAST, compiled, labels_of
from support import assert_close, assert_equal, assert_same_bits, pair, sample

pytestmark = pytest.mark.device

CONVOLUTIONS = {3: ct.nn.conv1d, 4: ct.nn.conv2d, 5: ct.nn.conv3d}


def reference(x, w, g=None, stride=1, padding=0, dilation=1, groups=1):
    """In float64: the result, and given its gradient `g`, those of `x` and `w`."""
    axes = x.ndim - 2
    stride, dilation = np.broadcast_to(stride, axes), np.broadcast_to(dilation, axes)
    reach = (np.array(w.shape[2:]) - 1) * dilation
    if padding == "same":
        widths = [(both // 2, both - both // 2) for both in reach]
    else:
        widths = [(each, each) for each in np.broadcast_to(padding, axes)]
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), *widths])
    places = (padded.shape[2:] - reach - 1) // stride + 1
    padded = padded.reshape(len(x), groups, -1, *padded.shape[2:])
    weights = w.astype(float).reshape(groups, -1, *w.shape[1:])
    y = np.zeros((len(x), groups, len(w) // groups, places.prod()))
    g = y.copy() if g is None else g.astype(float).reshape(y.shape)
    dx, dw = np.zeros_like(padded), np.zeros_like(weights)
    for tap in np.ndindex(w.shape[2:]):
        key = (
            ...,
            *map(slice, tap * dilation, tap * dilation + places * stride - stride + 1, stride),
        )
        window = padded[key].reshape(*padded.shape[:3], -1)
        y += weights[(..., *tap)] @ window
        dx[key] += (weights[(..., *tap)].mT @ g).reshape(dx[key].shape)
        dw[(..., *tap)] = (g @ window.mT).sum(0)
    inner = (
        ...,
        *(slice(before, before + n) for (before, _), n in zip(widths, x.shape[2:], strict=True)),
    )
    return y.reshape(len(x), len(w), *places), dx[inner].reshape(x.shape), dw.reshape(w.shape)


def small_numbers(shape, dtype, seed):
    return np.random.default_rng(seed).integers(-2, 3, shape).astype(dtype)


def with_gradients(function, x, w, g, **options):
    x, w = x.detach(), w.detach()
    x.requires_grad = w.requires_grad = True
    y = function(x, w, **options)
    y.backward(g)
    return y.detach(), x.grad, w.grad


def assert_exact(x_shape, w_shape, options, dtype="float32", layouts=("contiguous",) * 3):
    x, tensor_x = pair(small_numbers(x_shape, dtype, 0), layouts[0])
    w, tensor_w = pair(small_numbers(w_shape, dtype, 1), layouts[1])
    g, tensor_g = pair(small_numbers(reference(x, w, **options)[0].shape, dtype, 2), layouts[2])
    actual = with_gradients(CONVOLUTIONS[x.ndim], tensor_x, tensor_w, tensor_g, **options)
    for name, tensor, array in zip(
        ("y", "dx", "dw"), actual, reference(x, w, g, **options), strict=True
    ):
        assert_equal(tensor, array.astype(dtype), (name, x_shape, w_shape, options, layouts))


# The shapes of x and w, and options. These have 4 to 16 channels in a group, and share kernels.
CASES = [
    ((2, 5, 9, 11), (7, 5, 3, 3), {"padding": 1}),
    ((3, 8, 12, 40), (10, 4, 3, 4), {"stride": (2, 3), "padding": (2, 1), "groups": 2}),
    ((2, 6, 15, 37), (5, 6, 7, 7), {"stride": 2, "padding": 3}),
    ((2, 9, 8, 8), (4, 9, 2, 4), {"padding": "same", "dilation": (3, 1)}),
    ((1, 16, 13, 14), (16, 16, 3, 3), {"stride": (4, 2), "dilation": (2, 3), "padding": (0, 5)}),
    ((2, 10, 50), (6, 10, 5), {"stride": 2, "dilation": 2}),
    ((2, 4, 5, 6, 7), (5, 4, 2, 3, 3), {"stride": (2, 1, 2), "padding": (1, 0, 2)}),
    ((37, 6, 1, 1), (6, 6, 3, 3), {"padding": 1, "stride": 3}),
    ((9, 4, 20, 20), (4, 4, 3, 3), {"padding": 1}),
]
DEPTHWISE = [
    ((5, 6, 9, 21), (6, 1, 3, 3), {"padding": 1, "groups": 6}),
    ((1, 70, 8, 35), (140, 1, 5, 4), {"stride": 2, "padding": 2, "groups": 70}),
    ((6, 10, 900), (5, 2, 3), {"dilation": 4, "groups": 5}),
    ((2, 4, 4, 5, 6), (4, 1, 2, 2, 3), {"stride": (3, 1, 2), "groups": 4}),
    ((1, 1, 6, 7), (1, 1, 6, 7), {}),
]
WIDE = [
    ((2, 70, 7, 7), (300, 70, 3, 3), {"padding": 1}),
    ((3, 40, 14, 14), (70, 40, 1, 1), {"stride": 2}),
]


@pytest.mark.parametrize("case", CASES + DEPTHWISE, ids=str)
def test_results_and_gradients(kernel_shape, case):
    assert_exact(*case)


@pytest.mark.parametrize("case", WIDE, ids=str)
def test_many_channels(case):
    assert_exact(*case)


# Large enough for tensor cores: each width of tile, whole and ragged, in one piece and in several.
LARGE = [
    ((20, 32, 28, 28), (32, 32, 3, 3), {"padding": 1}),
    ((9, 36, 17, 19), (50, 36, 3, 3), {"padding": 1, "stride": 2}),
    ((3, 140, 7, 7), (200, 140, 3, 3), {"padding": 2, "dilation": 2}),
    ((66, 24, 16, 16), (250, 24, 2, 2), {"padding": "same"}),
    ((2, 60, 6, 9, 10), (66, 20, 3, 2, 3), {"padding": 1, "groups": 3}),
    ((4, 64, 1001), (64, 64, 2), {"stride": 3}),
    ((4, 3, 64, 64), (64, 3, 7, 7), {"padding": 3, "stride": 2}),
]


@support.only_on_a_gpu
@pytest.mark.parametrize("dtype", support.dtypes("f"))
def test_large(dtype):
    for case in LARGE:
        assert_exact(*case, dtype)
    assert_exact(*LARGE[1], dtype, ("reversed", "stepped", "permuted"))


@support.only_on_a_gpu
@pytest.mark.parametrize("scale", [1e-15, 1, 1e15])
def test_large_float32_is_accurate(scale):
    x, g = (abs(sample((8, 64, 14, 14), seed=seed)) * np.float32(scale) for seed in (0, 1))
    w = abs(sample((64, 64, 3, 3), seed=2))
    actual = with_gradients(ct.nn.conv2d, *map(ct.asarray, (x, w, g)), padding=1)
    for tensor, array in zip(actual, reference(x, w, g, padding=1), strict=True):
        assert_close(tensor, array.astype("f4"), rtol=2e-6, atol=0)


@support.only_on_a_gpu
def test_large_float32_keeps_its_range():
    x, w = small_numbers((8, 64, 14, 14), "f4", 0), small_numbers((64, 64, 3, 3), "f4", 1) / 2
    x[0, 0, 0, 0], x[1, 5, 5, 5], x[2, 9, 9, 9] = np.inf, -np.inf, np.nan
    x[3, 1, 3, 3], w[7, 0, 0, 0] = np.finfo("f4").max, -np.inf
    assert_close(ct.nn.conv2d(x, w), reference(x, w)[0].astype("f4"))


@pytest.mark.quick
@pytest.mark.kernels
def test_each_kernel(kernel_shape):
    assert_exact((2, 4, 5, 7), (5, 4, 3, 3), {"stride": (2, 1), "padding": 1})
    assert_exact((2, 5, 4, 6), (5, 1, 3, 3), {"padding": 1, "groups": 5})


@pytest.mark.parametrize("layout", support.SHAPED_LAYOUTS[1:])
def test_views(kernel_shape, layout):
    for case in (CASES[0], CASES[1], DEPTHWISE[0]):
        assert_exact(*case, layouts=(layout,) * 3)


@pytest.mark.parametrize("dtype", compiled("float16", "f"))
def test_dtypes_round_once(dtype):
    """Sums pass 2048, where float16 would stall."""
    x, w = np.ones((2, 4, 40, 40), dtype), np.ones((4, 4, 3, 3), dtype)
    g = np.ones((2, 4, 38, 38), dtype)
    actual = with_gradients(ct.nn.conv2d, *map(ct.asarray, (x, w, g)))
    for tensor, array in zip(actual, reference(x, w, g), strict=True):
        assert_equal(tensor, array.astype(dtype))
    for case in CASES + DEPTHWISE + WIDE if COMPILES_FAST else CASES:
        assert_exact(*case, dtype)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"stride": 2, "padding": 1, "output_padding": 1},
        {"stride": (5, 3), "padding": (0, 4), "output_padding": (4, 0), "groups": 2},
        {"stride": 2, "dilation": (2, 3), "output_padding": (1, 2)},
    ],
    ids=str,
)
def test_transposed(kernel_shape, options):
    """It is the gradient of `conv2d`, on a result that may leave more over than a stride."""
    x, w = small_numbers((2, 8, 5, 6), "f4", 0), small_numbers((8, 5, 4, 3), "f4", 1)
    forward = {name: value for name, value in options.items() if name != "output_padding"}
    bias = small_numbers(5 * options.get("groups", 1), "f4", 2)
    y = ct.nn.conv_transpose2d(x, w, bias, **options)
    g = small_numbers(y.shape, "f4", 3)
    whole = np.zeros_like(reference(g, w, **forward)[0])
    whole[..., :5, :6] = x
    dx, expected, dw = reference(g, w, whole, **forward)
    assert_equal(y, expected.astype("f4") + bias[:, None, None])
    actual = with_gradients(ct.nn.conv_transpose2d, *map(ct.asarray, (x, w, g)), **options)
    assert_equal(actual[1], dx[..., :5, :6].astype("f4"))
    assert_equal(actual[2], dw.astype("f4"))


def test_sizes_of_a_transposed_convolution():
    x, w = ct.zeros((4, 5, 6), ct.float32), ct.zeros((4, 3, 4, 3), ct.float32)
    y = ct.nn.conv_transpose2d(x, w, None, (2, 3), (1, 0), (1, 2), 2, (1, 2))
    assert y.shape == (6, 11, 22)


def test_gradients_of_gradients():
    def layer(xp, x, w, bias):
        if xp is ct:
            return ct.nn.conv1d(x, w, bias, stride=2, padding=1)
        return reference(x, w, stride=2, padding=1)[0] + bias[:, None]

    check_gradients(layer, spaced((1, 2, 4)), spaced((2, 2, 2), seed=1), spaced(2, seed=2))


def test_random_data_gives_the_same_bits_every_time(kernel_shape):
    x, w, g = sample((9, 4, 20, 20)), sample((4, 4, 3, 3), seed=1), sample((9, 4, 18, 18), seed=2)
    runs = [with_gradients(ct.nn.conv2d, *map(ct.asarray, (x, w, g))) for _ in range(2)]
    for first, second, array in zip(*runs, reference(x, w, g), strict=True):
        assert_same_bits(first, second)
        assert_close(first, array.astype("f4"), atol=1e-6 * abs(array).max())


def test_what_is_not_finite_reaches_only_its_own_windows(kernel_shape):
    for x_shape, w_shape, options in (CASES[0], CASES[2], DEPTHWISE[0]):
        x, w = small_numbers(x_shape, "f4", 0), small_numbers(w_shape, "f4", 1)
        x[0, 0, 0, -1], x[1, -1, 4, 0], x[1, 2, -1, -1] = np.inf, np.nan, -np.inf
        expected = reference(x, w, **options)[0].astype("f4")
        assert_equal(ct.nn.conv2d(x, w, **options), expected)


@pytest.mark.quick
def test_one_image_with_a_bias_and_mixed_dtypes():
    x, w = small_numbers((4, 6, 7), "i1", 0), small_numbers((5, 4, 3, 2), "f4", 1)
    bias = ct.asarray(np.arange(5, dtype="f4"), requires_grad=True)
    y = ct.nn.conv2d(x, w, bias, padding="valid")
    assert_equal(y, (reference(x[None], w)[0][0] + np.arange(5)[:, None, None]).astype("f4"))
    assert_equal(ct.grad(y.sum(), bias)[0], np.full(5, 24, "f4"))


@pytest.mark.quick
@pytest.mark.parametrize(("batch", "channels", "filters"), [(0, 2, 3), (2, 0, 3), (2, 2, 0)])
def test_empty(batch, channels, filters):
    shapes = (batch, filters, 3, 3), (batch, channels, 5, 5), (filters, channels, 3, 3)
    g, x, w = (ct.asarray(np.ones(shape, "f4")) for shape in shapes)
    for tensor, shape in zip(with_gradients(ct.nn.conv2d, x, w, g), shapes, strict=True):
        assert_equal(tensor, np.zeros(shape, "f4"))


def test_a_later_write_does_not_reach_the_gradient():
    x, w = ct.ones((1, 4, 5), ct.float32), ct.asarray(np.ones((4, 4, 2), "f4"), requires_grad=True)
    y = ct.nn.conv1d(x, w)
    x[...] = 7
    assert_equal(ct.grad(y.sum(), w)[0], np.full((4, 4, 2), 4, "f4"))


def test_no_windows_are_stored(kernel_shape):
    with support.new_device(kernels=kernel_shape):
        x, w = ct.asarray(sample((8, 8, 48, 48))), ct.asarray(sample((8, 8, 5, 5)))
        ct.realize(*with_gradients(ct.nn.conv2d, x, w, x, padding=2))
        assert ct.stats()["peak_bytes"] < 8 * x.nbytes  # the windows take 25 times x


def normalised(y, scale, skip):
    return ct.nn.relu((y - scale) * scale + skip)


def assert_fuses(function, x_shape, w_shape, options, dtype, shape):
    """What follows the layer needs no launch of its own, and gives the bits that it would there."""
    with support.shared_device(kernels=shape, jit="always"):
        x, w = ct.asarray(sample(x_shape, dtype)), ct.asarray(sample(w_shape, dtype, 1))
        y = function(x, w, **options).numpy()  # with any self-check
        alone = labels_of(lambda: function(x, w, **options))
        scale, skip = sample((y.shape[1], 1, 1), dtype, 2), sample(y.shape, dtype, 3)
        operands = ct.asarray(scale), ct.asarray(skip)
        attached = labels_of(lambda: normalised(function(x, w, **options), *operands))
        assert len(attached) == len(alone)
        fused = normalised(function(x, w, **options), *operands)
        assert_equal(fused, np.maximum((y - scale) * scale + skip, 0).astype(dtype))


@pytest.mark.kernels
def test_elementwise_work_runs_in_the_store(kernel_shape):
    assert_fuses(ct.nn.conv2d, *CASES[0], "float32", kernel_shape)
    assert_fuses(ct.nn.conv2d, *DEPTHWISE[0], "float32", kernel_shape)


@support.only_on_a_gpu
@pytest.mark.parametrize("dtype", support.dtypes("f"))
def test_elementwise_work_runs_in_the_store_of_large_layers(dtype):
    for x_shape in (40, 32, 28, 28), (500, 32, 7, 7):
        assert_fuses(ct.nn.conv2d, x_shape, (72, 32, 3, 3), {"padding": 1}, dtype, "gpu")
    options = {"stride": 2, "padding": 1}
    assert_fuses(ct.nn.conv_transpose2d, (30, 32, 16, 16), (32, 40, 4, 4), options, dtype, "gpu")


def test_explain_names_the_route(kernel_shape):
    x, w = ct.asarray(sample((2, 4, 6, 6))), ct.asarray(sample((4, 4, 3, 3)))
    if kernel_shape == "gpu":
        support.require_full_groups()
    route = "packed" if kernel_shape == "cpu" else "tiled"
    assert f"conv by route {route}" in str(ct.explain(ct.nn.conv2d(x, w)))
    assert labels_of(lambda: ct.nn.conv2d(x, w))[-1] == f"conv: {route}"


@pytest.mark.quick
@pytest.mark.parametrize(
    ("x_shape", "w_shape", "options", "message"),
    [
        ((5, 5), (2, 4, 3, 3), {}, "input must have 3 or 4 axes"),
        ((1, 4, 5, 5), (4, 3, 3), {}, "weight must have 4 axes"),
        ((1, 3, 5, 5), (2, 4, 3, 3), {}, "takes 4 channels"),
        ((1, 4, 5, 5), (3, 2, 3, 3), {"groups": 2}, "positive divisor"),
        ((1, 4, 5, 5), (2, 4, 3, 3), {"groups": 0}, "positive divisor"),
        ((1, 4, 5, 5), (2, 4, 3, 0), {}, "at least one tap"),
        ((1, 4, 5, 5), (2, 4, 3, 3), {"dilation": 3}, "too small"),
        ((1, 4, 5, 5), (2, 4, 3, 3), {"stride": 0}, "stride must be at least 1"),
        ((1, 4, 5, 5), (2, 4, 3, 3), {"padding": (1, -1)}, "padding must be at least 0"),
        ((1, 4, 5, 5), (2, 4, 3, 3), {"dilation": (1, 1, 1)}, "one integer or 2"),
        ((1, 4, 5, 5), (2, 4, 3, 3), {"padding": "full"}, "'same', 'valid'"),
        ((1, 4, 5, 5), (2, 4, 3, 3), {"padding": "same", "stride": 2}, "stride of 1"),
        ((1, 4, 5, 5), (2, 4, 3, 3), {"bias": np.zeros(3, "f4")}, "bias must have shape"),
        ((2**20, 1, 64, 64), (1, 1, 3, 3), {}, "too large"),
        ((1, 1, 5, 5), (1, 1, 3, 3), {"padding": 2**31, "stride": 2**31}, "too large"),
    ],
)
def test_bad_arguments(x_shape, w_shape, options, message):
    x, w = (ct.broadcast_to(ct.asarray(np.float32(1)), shape) for shape in (x_shape, w_shape))
    with pytest.raises(ValueError, match=message):
        ct.nn.conv2d(x, w, **options)


@pytest.mark.quick
def test_bad_types_and_output_padding():
    x = np.ones((1, 1, 3, 3), "f4")
    with pytest.raises(TypeError, match="must be real"):
        ct.nn.conv2d(x.astype("c8"), x)
    with pytest.raises(TypeError, match="stride must be of integers"):
        ct.nn.conv2d(x, x, stride=1.5)
    with pytest.raises(ValueError, match="output_padding"):
        ct.nn.conv_transpose2d(x, x, stride=2, output_padding=2)
