"""Pools, normalisations, dropout, embeddings and the options of cross_entropy, against loops."""

import itertools

import numpy as np
import pytest

import cltensor as ct
from cltensor import nn
from finite_differences import check_gradients, leaf, spaced
from support import (
    FAITHFUL_LAYOUTS,
    assert_close,
    assert_equal,
    counting,
    dtypes,
    pair,
    shared_device,
)

# ---- Pools


def starts(length, size, stride, padding, dilation, ceil_mode):
    """Where each window begins. `ceil_mode` admits one that overhangs, if it begins inside."""
    last = length + padding - dilation * (size - 1) - 1 + ceil_mode * (stride - 1)
    return [start for start in range(-padding, last + 1, stride) if start < length]


def taps_of_windows(shape, size, stride, padding, dilation, ceil_mode):
    """For each axis, the places of each window's taps."""
    return [
        [range(start, start + k * d, d) for start in starts(n, k, s, p, d, ceil_mode)]
        for n, k, s, p, d in zip(shape, size, stride, padding, dilation, strict=True)
    ]


def max_indices(plane, *window):
    def choose(rows, columns):
        inside = [
            row * plane.shape[1] + column
            for row, column in itertools.product(rows, columns)
            if 0 <= row < plane.shape[0] and 0 <= column < plane.shape[1]
        ]
        nans = [place for place in inside if np.isnan(plane.flat[place])]
        return nans[-1] if nans else max(inside, key=lambda place: plane.flat[place])

    down, across = taps_of_windows(plane.shape, *window)
    return [[choose(rows, columns) for columns in across] for rows in down]


def average(x, size, stride, padding, ceil_mode=False, count_include_pad=True):
    matrices = []
    taps = taps_of_windows(x.shape[-2:], size, stride, padding, (1, 1), ceil_mode)
    for length, margin, windows in zip(x.shape[-2:], padding, taps, strict=True):
        counted = range(-margin, length + margin) if count_include_pad else range(length)
        rows = [np.isin(range(length), each) / np.isin(counted, each).sum() for each in windows]
        matrices.append(np.array(rows))
    return matrices[0] @ x @ matrices[1].T


# Size, stride, padding, dilation and ceil_mode.
MAX_WINDOWS = [
    ((2, 2), (2, 2), (0, 0), (1, 1), False),
    ((3, 3), (2, 2), (1, 1), (1, 1), True),
    ((2, 3), (3, 1), (1, 0), (2, 3), True),
    ((13, 12), (1, 4), (6, 5), (1, 1), False),
]


@pytest.mark.quick
@pytest.mark.parametrize("window", MAX_WINDOWS, ids=str)
def test_max_pool_chooses_the_first_maximum_or_the_last_nan(window):
    rng = np.random.default_rng(0)
    values = rng.integers(3, size=(3, 7, 8)).astype("float32")
    values[1, rng.random((7, 8)) < 0.2] = np.nan
    values[2, :5] = -np.inf
    indices = np.array([max_indices(plane, *window) for plane in values])
    planes = np.arange(3)[:, None, None]
    weights = rng.integers(1, 9, indices.shape).astype("float32")
    gradient = np.zeros((3, 56), "float32")
    np.add.at(gradient, (planes, indices), weights)

    x = leaf(values, "float32")
    result, found = nn.max_pool2d(x, *window, return_indices=True)
    result.backward(weights)
    assert_equal(found, indices)
    assert_equal(result, values.reshape(3, 56)[planes, indices])
    assert_equal(nn.max_pool2d(values, *window), result)
    assert_equal(x.grad, gradient.reshape(x.shape))


@pytest.mark.parametrize(
    "window",
    [
        ((2, 2), (2, 2), (0, 0)),
        ((3, 2), (2, 3), (1, 1), True),
        ((3, 3), (1, 2), (1, 0), True, False),
    ],
    ids=str,
)
def test_avg_pool(window):
    check_gradients(
        lambda xp, x: (nn.avg_pool2d if xp is ct else average)(x, *window), spaced((1, 4, 5))
    )


def test_max_pool_has_second_derivatives():
    def pool(xp, x):
        return nn.max_pool2d(x, 2) if xp is ct else x.reshape(1, 2, 2, 2, 2).max((2, 4))

    check_gradients(pool, spaced((1, 4, 4)))


@pytest.mark.kernels
@pytest.mark.device
@pytest.mark.parametrize(
    ("pool", "window"),
    [
        (nn.max_pool2d, (3, 2, 1)),
        (nn.max_pool2d, ((2, 3), (1, 3), 0, 2, True)),
        (nn.avg_pool2d, ((2, 3), (3, 1), 1)),
    ],
)
def test_the_kernels_of_pools_agree_with_the_host(pool, window, kernel_shape):
    values = np.random.default_rng(0).integers(3, size=(4, 7, 37)).astype("float32")
    values[2, 3, ::5], values[3, :4] = np.nan, -np.inf

    def outcome():
        x = leaf(values, "float32")
        result = pool(x[1:], *window)
        return result, *ct.grad(result, [x], gradient=6 * np.indices(result.shape).sum(0))

    with shared_device(host="auto"):
        expected = outcome()
    for own, hosts in zip(outcome(), expected, strict=True):
        assert_close(own, hosts)


def test_a_window_of_the_whole_plane_and_one_of_only_padding():
    x = leaf([[[1, 2], [3, 6]]])
    assert nn.avg_pool2d(x, 2).tolist() == [[[3]]]
    result = nn.max_pool2d(x, 2, 1, 1, 3)
    result.backward()
    assert (result.item(), x.grad.any()) == (-np.inf, False)


def test_a_divisor_overrides_the_count():
    assert nn.avg_pool2d(ct.ones((1, 2, 3)), 2, 2, 0, True, True, 8).tolist() == [[[0.5, 0.25]]]


# ---- Normalisations


def standardize(x, axes, eps=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + eps)


def channels(vector, x):
    return vector.reshape(-1, *[1] * (x.ndim - 2))


@pytest.mark.parametrize("shape", [(5, 2), (2, 2, 4, 4)])
def test_batch_norm_in_training(shape):
    def normalize(xp, x, weight, bias):
        if xp is ct:
            return nn.batch_norm(x, None, None, weight, bias, True)
        return standardize(x, (0, *range(2, x.ndim))) * channels(weight, x) + channels(bias, x)

    check_gradients(normalize, spaced(shape), [0.5, -2], [1, 3])


@pytest.mark.quick
def test_batch_norm_moves_its_running_statistics_and_then_uses_them():
    x = (spaced((3, 2, 4, 4)) + np.array([[[1000]], [[0]]])).astype("float32")
    both = ct.asarray([[0, 0], [1, 1]], "float32")
    mean, variance = both
    for _ in range(2):
        nn.batch_norm(leaf(x, "float32"), mean, variance, training=True, momentum=0.5)
    exact = x.astype(float)
    expected = 0.75 * exact.mean((0, 2, 3)), 0.25 + 0.75 * exact.var((0, 2, 3), ddof=1)
    assert_close(both, np.float32(expected), rtol=1e-4)
    assert not both.requires_grad

    result = nn.batch_norm(x, mean, variance, [2, 3], [4, 5], eps=0.5)
    scale = [2, 3] / np.sqrt(expected[1] + 0.5)
    by_hand = (x.T.swapaxes(2, 3) - expected[0]) * scale + [4, 5]
    assert_close(result, np.float32(by_hand.swapaxes(2, 3).T), rtol=1e-4)
    assert_close(both, np.float32(expected), rtol=1e-4)


@pytest.mark.parametrize("shape", [(3, 4), (1, 4, 16)])
def test_group_norm(shape):
    def normalize(xp, x, weight, bias):
        if xp is ct:
            return nn.group_norm(x, 2, weight, bias, 0.1)
        standard = standardize(x.reshape(len(x), 2, -1), -1, 0.1).reshape(x.shape)
        return standard * channels(weight, x) + channels(bias, x)

    check_gradients(normalize, spaced(shape), spaced(4, seed=1), spaced(4, seed=2))


def test_rms_norm():
    def normalize(xp, x, weight):
        if xp is ct:
            return nn.rms_norm(x, (2, 3), weight, 0.1)
        return x / np.sqrt((x * x).mean((1, 2), keepdims=True) + 0.1) * weight

    check_gradients(normalize, spaced((2, 2, 3)), spaced((2, 3), seed=1))
    assert_close(nn.rms_norm(np.float32([2**-12]), 1), np.float32([3**-0.5]))


def test_layer_norm_with_parameters():
    def normalize(xp, x, weight, bias):
        return nn.layer_norm(x, weight, bias) if xp is ct else standardize(x, -1) * weight + bias

    for shape in (4,), (2, 1, 1):
        check_gradients(normalize, spaced((3, 4)), spaced(shape, seed=1), spaced(4, seed=2))


@pytest.mark.parametrize(
    ("layer", "passes"),
    [
        (lambda x, w: nn.batch_norm(x, None, None, w, w, True), 3 + 5),
        (lambda x, w: nn.group_norm(x, 2, w, w), 2 + 5),
        (lambda x, w: nn.gelu(x), 2 + 3),
    ],
)
def test_a_layer_and_its_backward_move_no_more_than_they_must(layer, passes):
    x, weight = leaf(spaced((8, 4, 16, 16)), "float32"), leaf([1, 2, 3, 4], "float32")
    with ct.profile() as profile:
        ct.realize(result := layer(x, weight))
        result.backward(result.detach())
    assert round(sum(launch.bytes for launch in profile.launches) / x.nbytes) == passes


def test_a_later_write_does_not_reach_a_normalisations_gradient():
    def gradient(writes):
        x, weight = leaf(spaced((3, 4))), leaf([1, 2, 3, 4])
        result = nn.batch_norm(x, None, None, weight, training=True)
        with ct.no_grad():
            x[0] += writes
            weight += writes
        return ct.grad(result[0].sum(), [x])[0]

    assert_equal(gradient(1), gradient(0))


# ---- What all the layers have in common

LAYERS = {
    "max_pool2d": lambda x: nn.max_pool2d(x, 3, 2, 1),
    "avg_pool2d": lambda x: nn.avg_pool2d(x, 2),
    "batch_norm": lambda x: nn.batch_norm(x, None, None, training=True),
    "group_norm": lambda x: nn.group_norm(x, 2),
    "rms_norm": lambda x: nn.rms_norm(x, 4),
    "dropout": lambda x: nn.dropout(x, generator=ct.random.default_rng(0)),
}
IMAGES = spaced((2, 2, 4, 4), -250, 250).round().astype("float32")  # which 16 bits hold


def with_gradient(name, x):
    x.requires_grad = True
    result = LAYERS[name](x)
    weights = np.arange(result.size).reshape(result.shape) % 3
    return result, ct.grad(result, [x], gradient=weights)[0]


@pytest.mark.parametrize("name", LAYERS)
def test_sixteen_bit_floats_are_computed_in_float32(name):
    expected = with_gradient(name, ct.asarray(IMAGES))
    for dtype in (dtype for dtype in dtypes("f") if dtype.itemsize == 2):
        for own, wide in zip(with_gradient(name, ct.asarray(IMAGES, dtype)), expected, strict=True):
            assert_equal(own, wide.astype(dtype))


@pytest.mark.parametrize("name", LAYERS)
def test_layouts_and_empty_batches(name):
    expected = with_gradient(name, ct.asarray(IMAGES))
    for layout in FAITHFUL_LAYOUTS:
        assert_close(LAYERS[name](pair(IMAGES, layout)[1]), expected[0], layout)
    assert_close(with_gradient(name, pair(IMAGES, "permuted")[1])[1], expected[1])
    result, gradient = with_gradient(name, ct.asarray(IMAGES[:0]))
    assert (result.shape, gradient.shape) == ((0, *expected[0].shape[1:]), (0, 2, 4, 4))


# ---- Dropout


@pytest.mark.quick
def test_dropout_drops_its_share_and_the_gradient_follows():
    x = leaf(np.ones(4000), "float32")
    ct.random.seed(3)
    with counting() as change:
        ct.realize(first := nn.dropout(x, 0.75))
    first.sum().backward()
    assert change.runs == 1
    assert set(first.tolist()) == {0, 4}
    assert abs(first.mean().item() - 1) < 0.1
    assert_equal(x.grad, first)
    assert nn.dropout(x, 0.75).tolist() != first.tolist()
    assert_equal(nn.dropout(x, 0.75, generator=ct.random.default_rng(3)), first)


def test_dropout_at_its_ends_and_in_place():
    x = ct.asarray([1, 2], "float32")
    assert nn.dropout(x, 0) is x
    assert nn.dropout(x, training=False) is x
    assert nn.dropout(x, 1, inplace=True) is x
    assert x.tolist() == [0, 0]


# ---- Embeddings

WORDS = [[0, 2, 2], [1, 0, 2]]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("options", "reads"),
    [
        ({}, [2, 1, 3, 0]),
        ({"padding_idx": -2}, [2, 1, 0, 0]),
        ({"scale_grad_by_freq": True, "padding_idx": 0}, [0, 1, 1, 0]),
    ],
)
def test_embedding(options, reads):
    table = leaf(spaced((4, 2)), "float32")
    rows = nn.embedding(ct.asarray(WORDS, "uint8"), table, **options)
    rows.sum().backward()
    assert_equal(rows, table.numpy()[WORDS])
    assert_close(table.grad, np.float32([reads, reads]).T)


def test_embedding_shortens_the_long_rows_that_it_reads():
    table = leaf([[3, 4], [0, 1], [6, 8]], "float32")
    assert_close(nn.embedding([0, 1, 0], table, max_norm=2.5)[0], np.float32([1.5, 2]))
    assert_close(table, np.float32([[1.5, 2], [0, 1], [6, 8]]))
    assert nn.embedding(np.zeros((0, 3), int), table).shape == (0, 3, 2)


# ---- cross_entropy


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    ("labels", "weight", "ignored", "smoothing"),
    [([2, 0, 2], None, None, 0.2), ([2, -100, 0], None, -100, 0), ([2, 1, 0], [1, 2, 4], 1, 0.3)],
)
def test_the_options_of_cross_entropy(reduction, labels, weight, ignored, smoothing):
    def loss(xp, x):
        if xp is ct:
            options = dict(ignore_index=ignored, reduction=reduction, label_smoothing=smoothing)
            return nn.cross_entropy(x, ct.asarray(labels), weight, **options)
        chosen, weights = np.equal.outer(labels, range(3)), np.array(weight or [1, 1, 1])
        counts = np.not_equal(labels, ignored)
        surprises = np.log(np.exp(x).sum(1, keepdims=True)) - x
        losses = ((1 - smoothing) * chosen + smoothing / 3) * surprises @ weights * counts
        total = chosen @ weights @ counts
        return {"none": losses, "sum": losses.sum(), "mean": losses.sum() / total}[reduction]

    check_gradients(loss, spaced((3, 3)))


def test_a_mean_over_no_labels_is_nan_with_no_gradient():
    x = leaf(spaced((2, 3)))
    loss = nn.cross_entropy(x, np.uint8([255, 255]), ignore_index=255)
    loss.backward()
    assert np.isnan(loss.item())
    assert not x.grad.any()
    assert nn.cross_entropy(x, np.uint8([0, 1]), ignore_index=-100) == nn.cross_entropy(x, [0, 1])


# ---- Bad input

PAIR = np.ones(2, "float32")


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "axes must be 3 to 4", lambda x: nn.max_pool2d(x[0, 0], 2)),
        (ValueError, "stride must be at least 1", lambda x: nn.max_pool2d(x, 2, 0)),
        (ValueError, "kernel_size must be one integer or 2", lambda x: nn.avg_pool2d(x, (1, 1, 1))),
        (ValueError, "over half", lambda x: nn.max_pool2d(x, 3, padding=2)),
        (ValueError, r"no window.*\(2, 2, 4, 4\)", lambda x: nn.max_pool2d(x, 3, dilation=2)),
        (ValueError, "divisor_override", lambda x: nn.avg_pool2d(x, 2, divisor_override=0)),
        (ValueError, "both needed", lambda x: nn.batch_norm(x, None, None)),
        (ValueError, "both needed", lambda x: nn.batch_norm(x, PAIR, None, training=True)),
        (ValueError, r"running_var.*\(2,\)", lambda x: nn.batch_norm(x, PAIR, [1])),
        (TypeError, "only write to a tensor", lambda x: nn.batch_norm(x, PAIR, PAIR, training=1)),
        (TypeError, "floats", lambda x: nn.batch_norm(x, *ct.eye(2, dtype=int), training=True)),
        (ValueError, "several", lambda x: nn.batch_norm(x[:1, :, 0, 0], None, None, training=1)),
        (ValueError, "2 channels.*3 groups", lambda x: nn.group_norm(x, 3)),
        (ValueError, r"\(2, 4\) is not the end", lambda x: nn.rms_norm(x, (2, 4))),
        (TypeError, "eps must be a number", lambda x: nn.group_norm(x, 2, eps=None)),
        (
            RuntimeError,
            "the p of dropout",
            lambda x: nn.dropout(x, ct.Tensor(0.5, requires_grad=True)),
        ),
        (NotImplementedError, "dense", lambda x: nn.embedding([0], x[0, 0], sparse=True)),
        (ValueError, "from 0 to 1, not 2", lambda x: nn.dropout(x, 2)),
        (TypeError, "numpy", lambda x: nn.dropout(x, generator=np.random.default_rng())),
        (IndexError, "from -1 to 0.*0 to 3", lambda x: nn.embedding([-1, 0], x[0, 0])),
        (IndexError, "padding_idx 4", lambda x: nn.embedding([0], x[0, 0], 4)),
        (TypeError, "integers", lambda x: nn.embedding([0.0], x[0, 0])),
        (IndexError, "from -100", lambda x: nn.cross_entropy(x[0, 0, 0], -100)),
        (IndexError, "to 4", lambda x: nn.cross_entropy(x[0, 0, 0], 4, ignore_index=-100)),
        (ValueError, r"weight.*\(4,\)", lambda x: nn.cross_entropy(x[0, 0, 0], 0, PAIR)),
        (ValueError, "'max'", lambda x: nn.cross_entropy(x[0, 0, 0], 0, reduction="max")),
        (ValueError, "smoothing", lambda x: nn.cross_entropy(x[0, 0, 0], 0, label_smoothing=2)),
    ],
)
def test_bad_input(error, message, call):
    with pytest.raises(error, match=message):
        call(ct.asarray(IMAGES))


@pytest.mark.parametrize("stride", [(), []])
def test_an_empty_stride_is_the_size_of_the_window(stride):
    assert nn.max_pool2d(IMAGES, (2, 4), stride).shape == (2, 2, 2, 1)


def test_a_weight_that_looks_like_a_shape_is_used_with_a_warning():
    with pytest.warns(UserWarning, match="normalized_shape"):
        scaled = nn.layer_norm(IMAGES, (4,))
    assert ct.allclose(scaled, 4 * nn.layer_norm(IMAGES))
