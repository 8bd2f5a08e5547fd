"""The host runs small work itself: with the device's bits, unseen, and shown when asked."""

import re
from pathlib import Path

import numpy as np
import pytest

import cltensor as ct
import support
from support import assert_same_bits, counting, dtypes, new_device, sample, shared_device

pytestmark = pytest.mark.device

OPS = [
    getattr(ct, name)
    for name in re.findall(
        r"X\(\w+, (\w+), \d,", (Path(__file__).parents[2] / "csrc/base/op.h").read_text()
    )
    if isinstance(getattr(ct, name, None), type(ct.add))
]


def every_op(values):
    """Each op that takes this dtype, on all pairs of the values. They share a few kernels."""
    x, y = map(ct.asarray, np.meshgrid(values, values))
    results = {}
    for op in OPS:
        operands = (x, abs(y) & 63 if op is ct.pow and y.dtype.kind == "i" else y)[: op.nin]
        try:
            results[op.__name__] = op(*operands)
        except TypeError:
            continue
    ct.realize(*results.values())
    return {name: result.numpy() for name, result in results.items()}


@pytest.mark.quick
@pytest.mark.parametrize("dtype", dtypes())
def test_every_op_has_the_devices_bits(dtype):
    """Zero divisors and the least integer over -1 are among the pairs, and must not trap."""
    values = np.append(support.special_values(dtype), sample(9, dtype))
    with shared_device(host="auto"), counting() as change:
        on_host = every_op(values)
    if any(x.dtype in (ct.bfloat16, ct.float32, ct.complex64) for x in on_host.values()):
        support.require_exact_rounding()
    assert change.host_runs
    with shared_device(host="never"), counting() as change:
        on_device = every_op(values)
    assert change.host_runs == 0
    assert len(on_host) > 20
    different = []
    for name, expected in on_device.items():
        try:
            assert_same_bits(on_host[name], expected)
        except AssertionError:
            different.append(name)
    assert different == []


@pytest.mark.quick
def test_a_loop_over_elements_launches_nothing():
    code = """if True:
        for i in range(12):
            for j in range(i):
                a[i, j] -= a[i, :j] @ a[:j, j]
                if abs(a[i, j]) > 50:
                    a[i, j] //= 7
    """
    with shared_device(host="auto"), counting() as change:
        support.assert_runs_like_numpy(code, a=sample((12, 12), "int64"))
    assert (change.launches, change.waits) == (0, 0)


def made_by_a_kernel(values):
    """A tensor on the current handle whose only copy is the device's."""
    with shared_device(host="never"):
        result = ct.asarray(values) + 0
        ct.realize(result)
    result = result.to_device(ct.default_device())
    ct.synchronize()
    return result


@pytest.mark.parametrize(
    "read", [list, max, lambda t: ct.array([*t]).tolist(), lambda t: sum(t).item()]
)
def test_iteration_takes_one_transfer(read):
    values = sample(500, "int32") // 50
    with shared_device(host="auto"):
        x = made_by_a_kernel(values)
        with counting() as change:
            result = read(x)
        assert result == read(ct.asarray(values))
    assert change.launches == 0
    assert change.waits <= 1
    assert change.bytes_to_host <= values.nbytes


def test_a_large_array_moves_to_the_host_once_its_elements_are_read_often():
    values = sample(1 << 18, "int32")
    with shared_device(host="auto"):
        x = made_by_a_kernel(values)
        with counting() as change:
            for i in range(1, 3000):
                if x[i] > x[i - 1]:
                    x[i] = x[i - 1]
        assert_same_bits(x[:3000], np.minimum.accumulate(values[:3000]))
    assert change.launches + change.waits < 100


def test_explain_profile_and_stats_show_the_host():
    with new_device(host="auto"):
        x = ct.asarray([3, 1, 2], "int32")
        result = ct.sort(x * 2 + 1)
        first, second = re.findall(r"^kernel.*", ct.explain(result), re.MULTILINE)
        assert "host" in first
        assert "host" in second
        with ct.profile() as profile:
            assert result.tolist() == [3, 5, 7]
        assert ["host" in launch.label for launch in profile.launches] == [True, True]
        assert (ct.stats()["host_runs"], ct.stats()["launches"]) == (2, 0)


@pytest.mark.parametrize("setting", [{"host": "never"}, {"host": "auto", "jit": "never"}])
def test_the_host_can_be_turned_off(setting):
    with shared_device(**setting), counting() as change:
        assert (ct.asarray(2, "int32") + 1).item() == 3
    assert (change.host_runs, change.launches) == (0, 1)


def test_the_memory_limit_counts_what_the_host_holds():
    with new_device(host="auto", memory_limit=64 << 10):
        kept = []
        with pytest.raises(ct.OutOfMemoryError):
            for _ in range(17):
                kept.append(ct.asarray(np.zeros(1024, "int32")))
        assert len(kept) >= 15


def test_scalar_draws_have_the_devices_bits():
    """The host computes them in batches, which other draws must not disturb."""

    def draws():
        rng = ct.random.default_rng(5)
        kinds = [rng.random, rng.standard_normal, lambda: rng.random(3)[1], lambda: rng.integers(9)]
        return [float(kinds[kind]()) for kind in [0] * 40 + [1] * 40 + [0, 1, 2, 0, 3, 0, 0, 1]]

    with shared_device(host="auto"):
        on_host = draws()
    with shared_device(host="never"):
        assert on_host == draws()
