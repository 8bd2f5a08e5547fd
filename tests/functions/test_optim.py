"""ct.optim against the published update rules, with its launch counts and its errors."""

import numpy as np
import pytest

import cltensor as ct
from cltensor.optim import SGD, Adam
from finite_differences import leaf, spaced
from support import DEFAULT_FLOAT, assert_close, counting

START = spaced((3, 4))


def momentum_rule(momentum):
    x, velocity = START, 0
    while True:
        velocity = momentum * velocity + np.cos(x)
        yield (x := x - 0.1 * velocity)


def adam_rule(first, second, eps):
    x, mean, square = START, 0, 0
    for step in range(1, 100):
        mean = first * mean + (1 - first) * np.cos(x)
        square = second * square + (1 - second) * np.cos(x) ** 2
        x = x - 0.1 * mean / (1 - first**step) / (np.sqrt(square / (1 - second**step)) + eps)
        yield x


OPTIMIZERS = {
    "plain": (lambda xs: SGD(xs, 0.1), lambda: momentum_rule(0)),
    "momentum": (lambda xs: SGD(xs, 0.1, momentum=0.9), lambda: momentum_rule(0.9)),
    "adam": (lambda xs: Adam(xs, 0.1), lambda: adam_rule(0.9, 0.999, 1e-8)),
    "tuned adam": (
        lambda xs: Adam(xs, 0.1, betas=(0.5, 0.8), eps=0.3),
        lambda: adam_rule(0.5, 0.8, 0.3),
    ),
}


@pytest.mark.quick
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_steps_follow_the_rule_in_one_launch_each(name):
    make, rule = OPTIMIZERS[name]
    x, unused = leaf(START), leaf([1])
    row, optimizer = x[1], make(iter([x, unused]))
    for _, expected in zip(range(5), rule(), strict=False):
        optimizer.zero_grad()
        ct.sin(x).sum().backward()
        with counting() as change:
            optimizer.step()
            ct.realize(x)
        assert change.runs == 1
        assert_close(x, expected.astype(DEFAULT_FLOAT), ulps=64)
    assert row.tolist() == x[1].tolist()
    assert unused.tolist() == [1]


def test_changing_a_gradient_in_place_leaves_the_momentum_alone():
    x = leaf([0])
    optimizer = SGD([x], 1, momentum=0.5)
    (4 * x).backward()
    optimizer.step()
    x.grad[0] = 0
    optimizer.step()
    assert x.tolist() == [-6]


def test_the_learning_rate_can_change():
    x = leaf([0], "float32")
    optimizer = SGD([x], 1)
    x.sum().backward()
    optimizer.lr = np.float64(0.25)
    optimizer.step()
    assert (x.tolist(), x.dtype) == ([-0.25], np.float32)


@pytest.mark.parametrize("dtype", [ct.float16, ct.bfloat16])
def test_adam_moves_sixteen_bit_parameters_with_small_gradients(dtype):
    x = leaf([1, 1], dtype)
    x.grad = ct.asarray([1e-4, 0], dtype)
    Adam([x], 0.25).step()
    assert (x.tolist(), x.dtype) == ([0.75, 1], dtype)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "no parameters", lambda x: Adam([])),
        (TypeError, "not one tensor", lambda x: Adam(x)),
        (TypeError, "parameter 0 is a str", lambda x: Adam({"weight": x})),
        (ValueError, "parameter 1.*requires_grad", lambda x: Adam([x, x.detach()])),
        (ValueError, "parameter 1 is computed", lambda x: Adam([x, x * 0.1])),
        (ValueError, "0 and 1 are the same", lambda x: Adam([x, x])),
        (ValueError, "lr.*-1", lambda x: SGD([x], -1)),
        (ValueError, "lr.*nan", lambda x: Adam([x], np.nan)),
        (ValueError, "momentum.*1.5", lambda x: SGD([x], 1, momentum=1.5)),
        (ValueError, r"betas\[1\]", lambda x: Adam([x], betas=(0.9, 1))),
        (ValueError, "eps", lambda x: Adam([x], eps=-1)),
        (RuntimeError, "backward", lambda x: Adam([x]).step()),
    ],
)
def test_bad_input(error, message, call):
    with pytest.raises(error, match=message):
        call(leaf([1, 2]))


def test_overlapping_views_are_refused_and_separate_ones_step_once():
    w = ct.asarray(np.ones((2, 2), "float32"), requires_grad=True)
    with pytest.raises(ValueError, match=r"0 and 1.*overlap"):
        ct.optim.SGD([w, w.T], 1)
    w.sum().backward()
    ct.optim.SGD([w[:, 0], w[:, 1]], 1).step()
    assert w.tolist() == [[0, 0], [0, 0]]
