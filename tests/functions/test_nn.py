"""ct.nn against the textbook formulas, where those overflow, and on bad input."""

import math

import numpy as np
import pytest

import cltensor as ct
from cltensor import nn
from finite_differences import check_gradients, leaf, spaced
from support import DEFAULT_FLOAT, LAYOUTS, assert_close, counting, dtypes, pair

X = spaced((3, 4))
LABELS = np.array([3, 0, 3])
erf = np.vectorize(math.erf, otypes=[float])


def log_softmax(x, axis=-1):
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def standardize(x, axis=-1, eps=1e-5):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + eps)


# Each function, and its plain formula.
ELEMENTWISE = {
    "relu": (nn.relu, lambda x: np.maximum(x, 0)),
    "sigmoid": (nn.sigmoid, lambda x: 1 / (1 + np.exp(-x))),
    "silu": (nn.silu, lambda x: x / (1 + np.exp(-x))),
    "gelu": (nn.gelu, lambda x: x * (1 + erf(x / 2**0.5)) / 2),
    "tanh gelu": (
        lambda x: nn.gelu(x, approximate="tanh"),
        lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    ),
}
FUNCTIONS = ELEMENTWISE | {
    "softmax": (nn.softmax, lambda x: np.exp(log_softmax(x))),
    "softmax of columns": (lambda x: nn.softmax(x, 0), lambda x: np.exp(log_softmax(x, 0))),
    "log_softmax": (nn.log_softmax, log_softmax),
    "logsumexp": (nn.logsumexp, lambda x: np.log(np.exp(x).sum())),
    "logsumexp of rows": (lambda x: nn.logsumexp(x, 1), lambda x: np.log(np.exp(x).sum(1))),
    "logsumexp keeping axes": (
        lambda x: nn.logsumexp(x, 0, keepdims=True),
        lambda x: np.log(np.exp(x).sum(0, keepdims=True)),
    ),
    "layer_norm": (nn.layer_norm, standardize),
    "layer_norm with everything": (
        lambda x: nn.layer_norm(x, x[0], x[1], axis=(0, 1), eps=0.1),
        lambda x: standardize(x, (0, 1), 0.1) * x[0] + x[1],
    ),
    "mse_loss": (lambda x: nn.mse_loss(x, x[::-1]), lambda x: ((x - x[::-1]) ** 2).mean()),
    "cross_entropy": (
        lambda x: nn.cross_entropy(x, LABELS),
        lambda x: -log_softmax(x)[range(3), LABELS].mean(),
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients(name):
    function, formula = FUNCTIONS[name]
    check_gradients(lambda xp, x: function(x) if xp is ct else formula(x), X)


@pytest.mark.parametrize("dtype", dtypes("f"))
def test_floats_keep_their_dtype(dtype):
    array, tensor = pair(X.astype(dtype))
    for name, (function, formula) in FUNCTIONS.items():
        expected = np.asarray(formula(array.astype(np.float64))).astype(dtype)
        assert_close(function(tensor), expected, name, ulps=1 if dtype.itemsize == 2 else 16)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_integers(layout):
    array, tensor = pair(np.arange(-6, 6).reshape(3, 4), layout)
    for name, (function, formula) in ELEMENTWISE.items():
        assert_close(function(tensor), np.asarray(formula(array * 1.0), DEFAULT_FLOAT), name)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("function", "at", "value", "gradient"),
    [
        (nn.relu, [0, -np.inf, np.inf], [0, 0, np.inf], [0, 0, 1]),
        (nn.relu, [np.nan], [np.nan], [1]),
        (nn.sigmoid, [-1e4, 0, 1e4, np.inf], [0, 0.5, 1, 1], [0, 0.25, 0, 0]),
        (nn.silu, [-1e4, 0, 1e4], [0, 0, 1e4], [0, 0.5, 1]),
        (nn.gelu, [-1e4, 0, 1e4], [0, 0, 1e4], [0, 0.5, 1]),
        (nn.softmax, [1e4, 1e4, -np.inf], [0.5, 0.5, 0], [0, 0, 0]),
        (nn.log_softmax, [1e4, 0], [0, -1e4], [-1, 1]),
        (nn.logsumexp, [-1e4, -2e4, -np.inf], -1e4, [1, 0, 0]),
        (lambda x: nn.cross_entropy(x, 1), [1e4, 0, -np.inf], 1e4, [1, -1, 0]),
        (nn.layer_norm, [1e6 - 100, 1e6 + 100], [-1, 1], [0, 0]),
    ],
)
def test_extremes(function, at, value, gradient):
    x = leaf(at, "float32")
    result = function(x)
    result.sum().backward()
    assert_close(result, np.float32(value))
    assert_close(x.grad, np.float32(gradient))


def test_logsumexp_of_infinities_and_of_nothing():
    assert nn.logsumexp([[-np.inf, -np.inf], [np.inf, 0]], 1).tolist() == [-np.inf, np.inf]
    assert nn.logsumexp(ct.zeros((2, 0)), 1).tolist() == [-np.inf, -np.inf]


def test_sixteen_bit_intermediates_do_not_overflow():
    assert nn.layer_norm(ct.asarray([-1000, 1000], "float16")).tolist() == [-1, 1]
    assert nn.mse_loss(ct.asarray([300, 0, 0, 0], "float16"), [0, 0, 0, 0]).item() == 22496


@pytest.mark.parametrize("dtype", ["uint8", "int64", "uint64"])
def test_labels_on_the_device_with_several_axes(dtype):
    logits, labels = spaced((2, 3, 300)), np.array([[0, 255, 7], [7, 1, 2]], dtype)
    expected = -np.take_along_axis(log_softmax(logits), labels[..., None].astype(int), -1).mean()
    loss = nn.cross_entropy(ct.asarray(logits, "float32"), ct.asarray(labels))
    assert_close(loss, np.float32(expected))


@pytest.mark.parametrize("function", [nn.gelu, nn.softmax, nn.log_softmax, nn.layer_norm])
def test_one_launch(function):
    x = ct.asarray(spaced((64, 64)), "float32")
    with counting() as change:
        ct.realize(function(x))
    assert change.runs == 1


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "relu.*complex64", lambda x: nn.relu(x.astype("complex64"))),
        (ValueError, "'fast'", lambda x: nn.gelu(x, approximate="fast")),
        (np.exceptions.AxisError, "2", lambda x: nn.softmax(x, 2)),
        (ValueError, r"\(3, 4\) and \(4,\)", lambda x: nn.mse_loss(x, x[0])),
        (TypeError, "integers, not float", lambda x: nn.cross_entropy(x, x[:, 0])),
        (ValueError, r"\(3, 4\).*\(2,\)", lambda x: nn.cross_entropy(x, [0, 1])),
        (IndexError, "from 0 to 4.*0 to 3", lambda x: nn.cross_entropy(x, [0, 1, 4])),
        (IndexError, "from -1 to 1", lambda x: nn.cross_entropy(x, ct.asarray([0, 1, -1]))),
    ],
)
def test_bad_input(error, message, call):
    with pytest.raises(error, match=message):
        call(ct.asarray(X, "float32"))


@pytest.mark.parametrize("function", [ct.nn.softmax, ct.nn.log_softmax])
def test_softmax_over_no_classes(function):
    assert function(ct.zeros((3, 0))).shape == (3, 0)
