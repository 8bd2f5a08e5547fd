"""What the planner promises whole programs: few launches, kernels that repeat, bounded memory."""

import itertools
import re
from collections import Counter

import numpy as np
import pytest

import cltensor as ct
import support
from support import assert_close, assert_same_bits, counting, new_device, sample

MIB = 1 << 20


def kernels_of(program):
    """How often each distinct program runs. The host takes them, so nothing compiles."""
    with new_device(host="auto"), ct.profile() as profile:
        program()
    return Counter((run.label, run.operations, run.bytes) for run in profile.launches)


def reaction(u, v):
    w = u * v * v
    return u + 0.1 * (0.04 * (1 - u) - w), v + 0.1 * (w - 0.1 * v)


def diffusion(u, v):
    def spread(a):
        return a + 0.1 * (ct.roll(a, 1, 0) + ct.roll(a, -1, 0) + ct.roll(a, 1, 1) - 3 * a)

    return reaction(spread(u), spread(v))


def runge_kutta(u, v):
    def slope(x, y):
        return y, (1 - x * x) * y - x

    a, b = slope(u, v)
    c, d = slope(u + 0.005 * a, v + 0.005 * b)
    e, f = slope(u + 0.005 * c, v + 0.005 * d)
    g, h = slope(u + 0.01 * e, v + 0.01 * f)
    return u + (a + 2 * c + 2 * e + g) / 600, v + (b + 2 * d + 2 * f + h) / 600


def upwind(u, v):
    flux = ct.maximum(u, 0) * v
    return u - 0.1 * ct.diff(ct.pad(flux, ((1, 0), (0, 0))), axis=0), v * 0.99 + 0.01 * u


def normalisation(u, v):
    u = u * v
    u = u / u.sum()
    return u, v + u.mean(0)


@pytest.mark.parametrize("step", [reaction, diffusion, runge_kutta, upwind, normalisation])
@pytest.mark.parametrize("period", [10, 37, 1000])
def test_a_time_loop_settles_on_few_kernels(step, period):
    """Its state is read once in each period. The first and the last steps may have their own."""
    results = []

    def loop(realizes):
        u, v = ct.ones((24, 24), "float32"), ct.asarray(abs(sample((24, 24))) / 9)
        for i in range(1, 334):
            u, v = step(u, v)
            if realizes:
                ct.realize(u, v)
            if i % period == 0:
                u.numpy()
        results.append(np.stack([u.numpy(), v.numpy()]))

    lazy, stepwise = kernels_of(lambda: loop(False)), kernels_of(lambda: loop(True))
    settled = [sum(count > 2 for count in kernels.values()) for kernels in (lazy, stepwise)]
    assert settled[0] <= 2 * settled[1]
    assert len(lazy) <= settled[0] + 4
    assert_same_bits(*results)


@pytest.mark.parametrize(("side", "most"), [(3, 1), (4, 3)])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_sum_of_many_slices(side, most, weighted):
    def blur(x):
        total = 0
        for i, j, k in itertools.product(range(side), repeat=3):
            window = x[i : i + 9, j : j + 9, k : k + 9]
            total = total + (window * (i + j - k) if weighted else window)
        return total

    values = sample((12, 12, 12))
    with support.shared_device(host="auto"):
        x = ct.asarray(values)
        with counting() as change:
            assert_same_bits(blur(x), blur(values))
    assert change.runs <= most


JOINS = [
    "xp.pad(x, 1) * 2",
    "xp.pad(xp.exp(x), ((2, 0), (1, 3)), constant_values=7) + 1",
    "xp.pad(x, 2, 'edge') * 2",
    "xp.pad(x, 1, 'wrap')",
    "xp.concat([x, y[:5] * 2]) + 1",
    "xp.concat([x[:, :3], y, x], 1).sum(1)",
    "xp.stack([x, y + 1, x * y], -1) * 2",
    "xp.stack([x, y, x - y])",
    "xp.stack([x, y]).max(0)",
    "xp.roll(x, 3, 1)",
    "xp.roll(x.astype('uint8'), (1, -2), (0, 1))",
    "xp.roll(x, 1, 0) + xp.roll(x, -1, 0) + xp.roll(x, 1, 1) + xp.roll(x, -1, 1) - 4 * x",
    "xp.roll(x.T, 5, 0)[::-2, 3:] * 2",
    "xp.diff(xp.exp(x))",
]


@pytest.mark.parametrize("text", JOINS)
def test_joins_and_slices_fuse(text):
    """At a size where nothing is repeated merely because the work is small."""
    arrays = {name: abs(sample((200, 300), seed=ord(name))) for name in "xy"}
    scope = {name: ct.asarray(array) for name, array in arrays.items()}
    result = eval(text, scope | {"xp": ct})
    with counting() as change:
        ct.realize(result)
    assert change.runs == 1
    assert_close(result, eval(text, arrays | {"xp": np}), atol=1e-4)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_tall_stack_takes_few_launches(axis):
    parts = [sample(50, seed=seed) for seed in range(100)]
    with support.shared_device(host="auto"):
        stack = ct.stack([ct.asarray(part) for part in parts], axis)
        assert re.search(r"^4 kernels, 40000 bytes", ct.explain(stack), re.MULTILINE)
        with counting() as change:
            assert_same_bits(stack, np.stack(parts, axis))
    assert change.runs == 4


def test_sums_of_one_length_share_their_launches():
    x, y = ct.asarray(sample(1 << 17)), ct.asarray(sample(1 << 17, seed=1))
    with counting() as change:
        assert_close((x * x).sum() + y.sum(), np.sum(x.numpy() ** 2) + y.numpy().sum(), rtol=1e-5)
    assert change.runs == 2


@pytest.mark.parametrize(
    ("code", "runs"),
    [
        ("x[:, 3] = x[:, 2] * x[:, 4]", 1),
        ("x[1:-1:2, 1::2] = x[:-2:2, 1::2] + x[1:-1:2, :-1:2]", 1),
        ("x[1:] = (t := x[1:] * 2) * t", 2),
        ("x[7] -= x[6] * x[8, 0]", 1),
        ("y = x[7] * 2; x[7] += y; x[7] *= y[::-1]", 2),
        ("y = x[1:] * 2; x[1:] += y[::-1]", 3),
        ("x[1:, 1:-1] = x[:-1, 2:] * 2 + x[1:, :-2]", 2),
        ("y = x[:150, :150] + 1; x[150:, 150:] = y.T; x[150:] = 0", 3),
        ("y = x[:, :3].max(1); x[:, 5] = y; z = y * 2; x[0] = 7", 3),
        ("y = x[3] - x[4] * x[5]; x[3] = x[6] / y; x[4] = x[3] / y", 2),
    ],
)
def test_a_write_that_reads_its_target_copies_nothing(code, runs):
    """Its right-hand side keeps its values, though the elements that it was made from are gone."""
    values = sample((300, 300))
    with support.shared_device(host="auto"):
        scope = {"x": ct.asarray(values)}
        with counting() as change:
            exec(code, scope)
        assert change.runs <= runs
        support.assert_runs_like_numpy(code, x=values)


def peak_of(program):
    with new_device(host="auto"):
        program()
        return ct.stats()["peak_bytes"]


@pytest.mark.parametrize("shifts", [False, True])
def test_pending_diagnostics_do_not_keep_every_step_alive(shifts):
    def loop(keep):
        u, energies = ct.asarray(sample((512, 1024))), []
        for _ in range(150):
            u = 0.5 * (u + ct.roll(u, 1, 0)) - 0.01 * u if shifts else u * 0.99 + 0.01
            energies.append(keep((u * u).sum()))
        return energies

    assert peak_of(lambda: loop(lambda x: x)) <= peak_of(lambda: loop(float)) + 32 * MIB


def test_small_results_that_share_a_large_input_let_it_go():
    with new_device(host="auto"):
        table = ct.asarray(sample((3000, 256)))
        sums = [row.sum() for row in table]
        del table
        others = [ct.empty(20 * MIB, "uint8") for _ in range(2)]
        assert ct.stats()["live_bytes"] < sum(other.nbytes for other in others) + MIB
        assert_close(ct.stack(sums), sample((3000, 256)).sum(1), atol=1e-4)


@pytest.mark.parametrize(
    "code",
    [
        "d.sum(-1).numpy(); d.max(-1).numpy()",
        "for _ in range(20): a = a + ct.roll(a, 1, 0) * 0.1",
        "for _ in range(300): a = a * 0.99 + 0.01",
    ],
)
def test_pairwise_work_that_is_held_is_never_stored(code):
    def program():
        a = ct.asarray(sample((200, 64))) + 1
        exec(f"d = (a[:, None] - a) ** 2\n{code}\na.numpy()", {"a": a, "ct": ct})

    assert peak_of(program) < MIB


def test_a_recurrence_in_place_takes_linear_memory():
    def train():
        w = ct.asarray(sample(2048), requires_grad=True)
        states = ct.ones((400, 2048), "float32")
        for i in range(1, 400):
            states[i] = ct.tanh(states[i - 1] * w)
        states.sum().backward()
        ct.realize(w.grad)

    assert peak_of(train) <= 8 * 400 * 2048 * 4


def test_only_what_is_stored_must_fit_in_a_buffer():
    side = int((ct.default_device().max_buffer_bytes / 256) ** 0.5) + 1
    a, b = ct.asarray(sample((side, 64))), ct.asarray(sample((side, 64), seed=1))
    squares = (a[:, None] - b) ** 2
    assert ct.explain(squares.sum(-1)).count("writes") == 1
    with pytest.raises(ct.OutOfMemoryError, match="one buffer may hold"):
        ct.realize(squares)


@pytest.mark.parametrize(("shape", "window"), [((5000,), (7,)), ((40, 50), (3, 4)), ((9,), (8,))])
def test_the_gradient_of_sliding_windows_is_a_sum_over_offsets(shape, window):
    x = ct.asarray(sample(shape), requires_grad=True)
    windows = ct.lib.stride_tricks.sliding_window_view(x, window)
    weights = sample(windows.shape, seed=1)
    with ct.profile() as profile:
        gradient = ct.grad((windows * weights).sum(), x)[0].numpy()
    places = np.lib.stride_tricks.sliding_window_view(np.arange(x.size).reshape(shape), window)
    expected = np.bincount(places.ravel(), weights.ravel()).reshape(shape).astype("float32")
    assert_close(gradient, expected, atol=1e-5)
    assert not re.search("sort|scatter", str(profile))
