"""What fusion promises, counted: launches, compiles and bytes, and their account in `explain`."""

import itertools

import numpy as np
import pytest

import cltensor as ct
import support
from support import assert_close, assert_equal, counting, new_device, sample


def gelu(xp, x, y):
    return 0.5 * x * (1 + xp.tanh(0.79788456 * (x + 0.044715 * x * x * x)))


def softmax(xp, x, y):
    e = xp.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def log_softmax(xp, x, y):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - xp.log(xp.exp(shifted).sum(-1, keepdims=True))


def layer_norm(xp, x, y):
    return (x - x.mean(-1, keepdims=True)) / xp.sqrt(x.var(-1, keepdims=True) + 1e-5) * y[0] + y[1]


def rms_norm(xp, x, y):
    return x / xp.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)


ONE_LAUNCH = {
    "gelu": gelu,
    "softmax": softmax,
    "log softmax": log_softmax,
    "layer norm": layer_norm,
    "rms norm": rms_norm,
    "bias": lambda xp, x, y: xp.maximum(x + y[0], 0),
    "squared error": lambda xp, x, y: ((x - y) ** 2).mean(),
    "column sums": lambda xp, x, y: xp.sqrt((x * x).sum(0)),
    "row argmax": lambda xp, x, y: (x + y).argmax(1),
    "stencil": lambda xp, x, y: x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2],
    "transposed": lambda xp, x, y: ((x + 1).T * 2).copy(),
    "reshaped": lambda xp, x, y: (x + y).reshape(-1) * 2,
    "distances": lambda xp, x, y: ((x[:, None, :3] - y[None, :, :3]) ** 2).sum(-1),
    "constants": lambda xp, x, y: x + xp.ones_like(x) * xp.arange(x.shape[1], dtype="float32"),
}


def operands(shape=(40, 300)):
    arrays = [sample(shape, seed=seed) for seed in (0, 1)]
    return arrays, [ct.asarray(array) for array in arrays]


@pytest.mark.quick
@pytest.mark.parametrize("function", ONE_LAUNCH.values(), ids=ONE_LAUNCH)
def test_one_launch_that_allocates_only_its_output(function, kernel_shape):
    with new_device(kernels=kernel_shape):
        arrays, tensors = operands()
        with counting() as change:
            result = function(ct, *tensors)
            ct.realize(result)
    assert (change.runs, change.bytes_to_host) == (1, 0)
    assert change.live_bytes == result.nbytes
    assert change.peak_bytes <= result.nbytes + 2 * tensors[0].nbytes // 100
    assert_close(result, function(np, *arrays), ulps=64)


@pytest.mark.parametrize("shape", [(500, 3), (70, 64), (3, 5000), (2, 60_001)])
def test_softmax_is_one_launch_for_any_row(shape, kernel_shape):
    arrays, tensors = operands(shape)
    with counting() as change:
        result = softmax(ct, *tensors).numpy()
    assert change.runs == 1
    assert_close(result, softmax(np, *arrays), atol=0, ulps=64)


@pytest.mark.quick
def test_nothing_runs_or_moves_until_it_is_read():
    _, (x, y) = operands()
    with counting() as change:
        z = softmax(ct, x * 2 + y, y)
        views = z.T, z[1:, ::2], z.reshape(-1), x.copy()
        x += 1
        del z, views
    assert not any(vars(change).values())


@pytest.mark.quick
def test_several_outputs_share_a_launch_and_none_runs_twice():
    _, (x, y) = operands()
    with counting() as change:
        shared = ct.exp(x - y)
        results = shared + 1, shared * x, shared > 1
        ct.realize(*results)
        ct.realize(*results)
    assert change.runs == 1


@pytest.mark.quick
def test_updates_fuse_and_a_partial_write_is_in_place():
    _, (x, y) = operands()
    with counting() as whole:
        x *= 0.9
        x -= 0.1 * y
        ct.realize(x)
    with counting() as partial:
        x[1:-1, 1:-1] += y[2:, 1:-1] * y[:-2, 1:-1]
    assert (whole.runs, whole.live_bytes) == (1, 0)
    assert (partial.runs, partial.live_bytes) == (1, 0)


@pytest.mark.quick
@pytest.mark.parametrize(("start", "launches"), [(4999, 2), (5000, 1)])
@pytest.mark.parametrize("step", [1, -1])
def test_a_source_is_buffered_only_if_it_overlaps_its_target(start, launches, step):
    array, tensor = support.pair(np.arange(10_000, dtype=np.int32))
    with counting() as change:
        for x in array[::step], tensor[::step]:
            x[start : start + 5000] = x[:5000]
    assert change.runs == launches
    assert_equal(tensor, array)


@pytest.mark.quick
def test_reductions_over_different_axes_of_equal_length(kernel_shape):
    code = "b = a - a.max(0, keepdims=True) + a.min(1, keepdims=True)"
    support.assert_runs_like_numpy(code, a=sample((40, 40, 40), np.int32))


@pytest.mark.quick
def test_a_running_value_is_not_recomputed_from_its_start():
    _, (x, _) = operands()
    with ct.profile() as profile:
        for _ in range(30):
            x = ct.tanh(x) + 1
            x.sum().item()
    operations = [launch.operations for launch in profile.launches]
    assert len(operations) == 30
    assert max(operations) <= 2 * operations[0]


def test_small_results_do_not_pin_large_inputs():
    with new_device(memory_limit=16 << 20):
        losses = [ct.asarray(np.full(1 << 17, step, np.float32)).max() for step in range(100)]
        assert [loss.item() for loss in losses] == list(range(100))


def test_a_failed_launch_leaves_the_graph_usable():
    with new_device(memory_limit=1 << 20):
        x = ct.asarray(np.arange(1000, dtype=np.int32))
        square = x[:, None] * x
        with pytest.raises(ct.OutOfMemoryError):
            ct.realize(square)
        assert square.max().item() == 999 * 999


def compiles_of(body, cache):
    code = f"import cltensor as ct, numpy as np\n{body}\nprint(ct.stats()['compiles'])"
    return int(support.run_python(code, cache_dir=cache, jit="auto").stdout)


@pytest.mark.device
def test_many_small_expressions_share_a_few_compiles_and_a_second_process_has_none(tmp_path):
    support.require_interpreter()
    pairs = itertools.product(["exp", "sin", "abs", "floor", "tanh"], repeat=2)
    expressions = [f"ct.{f}(x) {sign} ct.{g}(x)" for f, g in pairs for sign in "+-*/"]
    body = f"x = ct.asarray(np.ones(100, 'f4'))\nfor e in {expressions}: eval(e).numpy()"
    assert 1 <= compiles_of(body, tmp_path) <= 5
    assert compiles_of(body, tmp_path) == 0


LOOPS = {
    "scalars change": lambda x, step: x * (step / 7) + step,
    "lengths change": lambda x, step: ct.asarray(np.ones(2000 + step, np.float32)) * 2,
    "a running value": lambda x, step: x * 0.5 + 1,
}


@pytest.mark.parametrize("advance", LOOPS.values(), ids=LOOPS)
def test_a_loop_needs_few_kernels(advance):
    """Counts distinct sources, as the caches would hide compiles."""
    sources = set()
    with support.shared_device(jit="always"):
        x = ct.asarray(sample(2000))
        for step in range(200):
            x = advance(x, step)
            total = x.sum()
            text = ct.explain(total, source=True)
            sources.add(text[text.index("#define") : text.rindex("}")])
            total.item()
    assert len(sources) <= 5


@pytest.mark.quick
def test_explain_names_what_would_run_and_runs_nothing():
    _, (x, y) = operands()
    x.label = "activations"
    result = softmax(ct, x, y)
    with counting() as change:
        text = ct.explain(result)
    assert not any(vars(change).values())
    assert all(word in text for word in ("activations", "exp", "divide"))
    assert len(ct.explain(result, source=True)) > len(text)
    ct.realize(result)
    assert "exp" not in ct.explain(result)
