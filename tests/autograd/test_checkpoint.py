"""ct.checkpoint gives the plain call's values and gradients, in less memory."""

import gc
from functools import partial

import numpy as np
import pytest

import cltensor as ct
from finite_differences import check_gradients, leaf, spaced
from support import assert_close, assert_equal, new_device


def plain(function, /, *args, **kwargs):
    return function(*args, **kwargs)


def assert_agrees(program):
    """`program(call, x, w)` gives a loss, and the same gradients whichever way it calls."""
    outcomes = []
    for call in plain, ct.checkpoint:
        ct.random.seed(0)
        x, w = leaf(spaced((3, 4))), leaf(spaced((4, 4), seed=1))
        loss = program(call, x, w)
        for _ in range(2):
            loss.backward()
        outcomes.append((loss, x.grad, w.grad, ct.random.random(2)))
    for own, expected in zip(outcomes[1], outcomes[0], strict=True):
        assert_close(own, expected)


def test_derivatives_of_arguments_and_closures():
    def program(xp, x, w):
        call = ct.checkpoint if xp is ct else plain
        hidden = x * w[0]  # What the function is given depends on what it closes over.
        return call(lambda h: xp.tanh(h @ w.T) * hidden, hidden)

    check_gradients(program, spaced((3, 4)), spaced((4, 4), -1, 1, seed=1))


@pytest.mark.quick
def test_draws_are_replayed_even_when_nested():
    def program(call, x, w):
        own = ct.random.default_rng(1)

        def block(h):
            h = call(ct.nn.dropout, h @ w, 0.5)
            return h * own.standard_normal(h.shape) * own.random() * own.exponential(size=4)

        loss = call(block, call(block, x)).sum() * own.random()
        ct.random.seed(5)
        return loss

    assert_agrees(program)


def test_containers_and_results_without_gradients():
    def program(call, x, w):
        def block(pair, *, named):
            product = pair[0] @ named["w"]
            return {"parts": [product, pair[0]], "place": product.argmax(), "n": pair[1]}, x.sum()

        found, total = call(block, (x, 3), named={"w": w})
        assert (found["n"], found["place"].requires_grad) == (3, False)
        return (found["parts"][0] * found["parts"][1]).sum() * total

    assert_agrees(program)


def test_writes_to_an_argument_reach_the_caller_once():
    def program(call, x, w):
        def block(h):
            h[0] *= w[0]
            return h * h

        hidden = x + 1
        result = call(block, hidden)
        hidden *= 2
        return (result + hidden).sum()

    assert_agrees(program)


def test_a_function_may_differentiate_within_itself():
    def program(call, x, w):
        def force(h):
            probe = leaf([1.0])
            return ct.grad(ct.sin(h @ w * probe).sum(), [probe], create_graph=True)[0]

        return call(force, x).sum()

    assert_agrees(program)


def test_running_statistics_move_once():
    x, mean, variance = leaf([[1], [3]]), ct.zeros(1), ct.ones(1)
    normalize = partial(ct.nn.batch_norm, running_mean=mean, running_var=variance, training=True)
    ct.checkpoint(normalize, x, momentum=0.5).sum().backward()
    assert (mean.item(), variance.item()) == (1, 1.5)


def test_sixteen_bit_gradients_are_rounded_once():
    x = leaf([1], "float16")
    (ct.checkpoint(lambda: x.astype("float32") * 1e6) - x.astype("float32") * 999_999).backward()
    assert_equal(x.grad, np.float16([1]))


def test_a_closure_that_changed_is_an_error():
    x = leaf([1, 2])
    hidden = 2 * x
    result = ct.checkpoint(lambda: hidden * hidden)
    hidden = 3 * x
    with pytest.raises(RuntimeError, match="other work"):
        result.sum().backward()
    assert x.grad is None


@pytest.mark.parametrize("later", [0, 2])
def test_another_number_of_draws_is_an_error(later):
    x, draws = leaf([1.0]), 1
    result = ct.checkpoint(lambda: x * sum(ct.random.random() for _ in range(draws)))
    draws = later
    with pytest.raises(RuntimeError, match="other work"):
        result.backward()


def test_off_the_tape_it_is_a_plain_call():
    x = leaf([1.0])
    with ct.no_grad():
        assert ct.checkpoint(lambda: x) is x
    assert ct.checkpoint(lambda: "text") == "text"


def peak_of_training(call, block):
    """In units of one activation, of which 36 layers each have one."""
    with new_device():
        x = ct.asarray(spaced((512, 16)), "float32")
        weights = [[leaf(np.eye(16), "float32") for _ in range(6)] for _ in range(6)]
        for own in weights:
            x = call(block, x, own)
        x.sum().backward()
        peak, size = ct.stats()["peak_bytes"], x.nbytes
        del x, weights, own
        gc.collect()
        assert ct.stats()["live_bytes"] == 0
        return peak / size


def layers(x, weights):
    for weight in weights:
        x = x @ weight
    return x


def test_memory_is_that_of_the_joints_and_one_block():
    assert peak_of_training(plain, layers) > 36
    assert peak_of_training(ct.checkpoint, layers) < 18


@pytest.mark.quick
@pytest.mark.parametrize("layer", [ct.exp, ct.nn.gelu, partial(ct.checkpoint, ct.sin)])
def test_a_graph_that_is_not_retained_frees_its_values_and_serves_once(layer):
    with new_device():
        x = leaf(spaced((64, 64)), "float32")
        loss = layer(x @ x.T / 64).sum()
        (expected,) = ct.grad(loss, [x])
        ct.realize(loss, expected)
        loss.backward(retain_graph=False)
        assert ct.stats()["live_bytes"] // x.nbytes == 3
        with pytest.raises(RuntimeError, match="retain_graph=False"):
            loss.backward()
        assert_equal(x.grad, expected)


def test_a_backward_pass_that_must_compute_keeps_few_gradients_alive():
    """The gradient of a reversed slice is written at once, which forces all that came before it."""

    def sliced(x, weights):
        for weight in weights:
            x = (x @ weight)[:0:-1]
        return x

    assert peak_of_training(plain, sliced) < peak_of_training(plain, layers) + 9.5
