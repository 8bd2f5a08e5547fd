"""ct.optim against the published update rules, with its launch counts and its errors."""

import numpy as np
import pytest

import cltensor as ct
from cltensor.optim import SGD, Adam, AdamW, clip_grad_norm
from finite_differences import leaf, spaced
from support import DEFAULT_FLOAT, assert_close, counting

START = spaced((3, 4))


def momentum_rule(momentum, decay=0):
    x, velocity = START, 0
    while True:
        velocity = momentum * velocity + np.cos(x) + decay * x
        yield (x := x - 0.1 * velocity)


def adam_rule(first, second, eps, decay=0, decoupled=0):
    x, mean, square = START, 0, 0
    for step in range(1, 100):
        gradient, x = np.cos(x) + decay * x, x - 0.1 * decoupled * x
        mean = first * mean + (1 - first) * gradient
        square = second * square + (1 - second) * gradient**2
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
    "decay": (
        lambda xs: SGD(xs, 0.1, momentum=0.9, weight_decay=0.2),
        lambda: momentum_rule(0.9, 0.2),
    ),
    "adam with decay": (
        lambda xs: Adam(xs, 0.1, weight_decay=0.2),
        lambda: adam_rule(0.9, 0.999, 1e-8, decay=0.2),
    ),
    "adamw": (lambda xs: AdamW(xs, 0.1), lambda: adam_rule(0.9, 0.999, 1e-8, decoupled=0.01)),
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
        (TypeError, "betas must be a pair", lambda x: Adam([x], betas=0.9)),
        (TypeError, "lr must be a number, not '1e-3'", lambda x: Adam([x], "1e-3")),
        (ValueError, "eps", lambda x: Adam([x], eps=-1)),
        (ValueError, "weight_decay", lambda x: AdamW([{"params": x, "weight_decay": -1}])),
        (ValueError, "0 and 1 are the same", lambda x: Adam([{"params": x}, {"params": x}])),
        (TypeError, "key 'params'", lambda x: Adam([{"lr": 1}])),
        (ValueError, "0 and 1 are the same", lambda x: clip_grad_norm([x, x], 1)),
        (ValueError, "max_norm", lambda x: clip_grad_norm(x, -1)),
        (ValueError, "norm_type", lambda x: clip_grad_norm(x, 1, 0)),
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


def test_gradients_can_be_zeroed_in_place_of_being_forgotten():
    x, unused = leaf([1, 2]), leaf([1])
    optimizer = SGD([x, unused], 1)
    x.sum().backward()
    optimizer.zero_grad(set_to_none=False)
    assert (x.grad.tolist(), unused.grad) == ([0, 0], None)
    optimizer.zero_grad(set_to_none=True)
    assert x.grad is None


def test_groups_have_their_own_options_which_can_change():
    x, y, z = leaf([1]), leaf([1]), leaf([1])
    optimizer = SGD([{"params": [x]}, {"params": y, "lr": 0.5, "weight_decay": 1}], 0.25)
    optimizer.add_param_group({"params": iter([z]), "name": "late"})
    optimizer.param_groups[2]["lr"] = np.float32(2)
    (x + y + z).backward()
    optimizer.step()
    assert [x.item(), y.item(), z.item()] == [0.75, 0, -1]
    optimizer.lr = 3
    assert [group["lr"] for group in optimizer.param_groups] == [3, 3, 3]
    optimizer.param_groups[2]["lr"] = -1
    with pytest.raises(ValueError, match="lr"):
        optimizer.step()
    assert x.item() == 0.75


# ---- Clipping


@pytest.mark.quick
@pytest.mark.parametrize(("order", "norm"), [(2, 13), (1, 19), (np.inf, 12), (3, 1819 ** (1 / 3))])
def test_clipping_scales_all_gradients_alike(order, norm):
    x, y, unused = leaf([0, 0], "float32"), leaf(0, "complex64"), leaf([0])
    x.grad, y.grad = ct.asarray([3, -4], "float32"), ct.asarray(12j, "complex64")
    assert_close(clip_grad_norm([x, y, unused], 100, order), np.float32(norm))
    assert x.grad.tolist() == [3, -4]
    clip_grad_norm(iter([x, y, unused]), norm / 2, order)
    assert_close(x.grad, np.float32([1.5, -2]))
    assert_close(y.grad, np.complex64(6j))


def test_clipping_reads_gradients_of_one_shape_together():
    parameters = [leaf(np.zeros(100), "float32") for _ in range(16)]
    sum(x.sum() for x in parameters).backward()
    with counting() as change:
        assert clip_grad_norm(parameters, 1).item() == 40
    assert change.runs <= 3


def test_clipping_sixteen_bits_nothing_and_infinity():
    x = leaf([0, 0], "float16")
    assert clip_grad_norm(x, 1).item() == 0
    x.grad = ct.asarray([3000, 4000], "float16")
    assert clip_grad_norm(x, 5).item() == 5000
    assert x.grad.tolist() == [3, 4]
    x.grad[0] = np.inf
    with pytest.raises(RuntimeError, match="inf"):
        clip_grad_norm(x, 5, error_if_nonfinite=True)
    assert x.grad.tolist() == [np.inf, 4]


# ---- Resuming


class Run:
    """A small model with dropout and running statistics, of which one parameter is never used."""

    def __init__(self, make):
        self.tensors = {
            "weight": leaf(START.T, "float32"),
            "gain": leaf([1, 2, 3], "float16"),
            "unused": leaf([0], "float32"),
            "mean": ct.zeros(3, "float32"),
            "variance": ct.ones(3, "float32"),
        }
        weight, *others = list(self.tensors.values())[:3]
        self.optimizer = make([{"params": [weight]}, {"params": others, "lr": 0.03}])

    def train(self, steps):
        weight, gain, _, mean, variance = self.tensors.values()
        for _ in range(steps):
            x = ct.nn.dropout(ct.asarray(START, "float32")) @ weight
            self.optimizer.zero_grad()
            y = ct.nn.batch_norm(x, mean, variance, gain, training=True)
            ct.nn.cross_entropy(y, [0, 1, 2]).backward()
            self.optimizer.step()
            self.optimizer.param_groups[0]["lr"] *= 0.9
        return {name: tensor.tobytes() for name, tensor in self.state_dict().items()}

    def state_dict(self):
        return self.tensors | self.optimizer.state_dict() | ct.random.state_dict()


@pytest.mark.parametrize(
    ("name", "suffix"), [("plain", "npz"), ("momentum", "npz"), ("adamw", "safetensors")]
)
def test_a_resumed_run_continues_bit_for_bit(name, suffix, tmp_path):
    if suffix == "safetensors":
        pytest.importorskip("safetensors")
    first, path = Run(OPTIMIZERS[name][0]), tmp_path / f"run.{suffix}"
    first.train(3)
    ct.save(path, first.state_dict())
    expected = first.train(3)

    second, saved = Run(OPTIMIZERS[name][0]), ct.load(path)
    with ct.no_grad():
        for key, tensor in second.tensors.items():
            tensor[...] = saved[key]
    second.optimizer.load_state_dict(saved)
    ct.random.load_state_dict(saved)
    assert second.train(3) == expected


def test_a_state_is_a_copy_and_must_fit():
    x = leaf([1, 2])
    optimizer = Adam([x])
    x.sum().backward()
    optimizer.step()
    state = optimizer.state_dict()
    before = state["optimizer.0.exp_avg"].tolist()
    optimizer.step()
    assert state["optimizer.0.exp_avg"].tolist() == before
    for other, given, message in [
        (AdamW([x]), state, "rule Adam, not AdamW"),
        (Adam([leaf([1])]), state, r"shapes \[\[\[2\]\]\]"),
        (Adam([x]), {}, "optimizer.settings"),
        (Adam([x]), state | {"optimizer.0.exp_avg_sq": x[:1]}, "exp_avg_sq"),
        (Adam([x]), {key: each.astype("f4") for key, each in state.items()}, "not the bytes"),
        (ct.random, state, "random_state"),
    ]:
        with pytest.raises(ValueError, match=message):
            other.load_state_dict(given)


def test_a_generators_state_includes_its_children():
    rng, other = ct.random.default_rng(1), ct.random.default_rng(2)
    rng.spawn(1)
    other.load_state_dict(rng.state_dict())
    assert other.spawn(1)[0].bytes(8) == rng.spawn(1)[0].bytes(8)
