"""A million ops, some of them refused, leave reference counts, memory and OpenCL objects flat."""

import contextlib
import gc
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

import cltensor as ct
import shim
from support import require_full_groups

ERRORS = (ValueError, TypeError, IndexError, OverflowError, BufferError, MemoryError)
SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")

# Recorded but never computed, so cheap. Each is at least two ops.
RECORDED = [
    lambda t, a: t * 2.5 + t,
    lambda t, a: ct.exp(-t) > t,
    lambda t, a: ct.where(t > 0, t, 0),
    lambda t, a: t[1:, ::2].T,
    lambda t, a: t.reshape(2, -1)[None, ..., 1],
    lambda t, a: t.astype("int8").copy(),
    lambda t, a: t.sum(axis=0, keepdims=True) + t.max(),
    lambda t, a: ct.broadcast_to(t, (3, 4, 4)).mT,
    lambda t, a: (t.shape, t.dtype, t.device, t.strides),
    lambda t, a: ct.zeros((2, 3), dtype="float32") + 1,
]
REFUSED = [
    lambda t, a: (t + 1) + t[:3],
    lambda t, a: t.T[9],
    lambda t, a: t.T["row"],
    lambda t, a: (t * 2).sum(axis=5),
    lambda t, a: (-t).reshape(5, -1),
    lambda t, a: -t & t,
    lambda t, a: t.astype("uint8") + 300,
    lambda t, a: t.T @ t[:3],
    lambda t, a: ct.asarray([[1, 2], [t.ndim]]),
    lambda t, a: ct.broadcast_to(t, (2, 4, 4)).fill(1),
    lambda t, a: ct.add(t, t, out=t[0]),
    lambda t, a: ct.empty((1 << 40, 1 << 40)),
    lambda t, a: float(t + 1),
]


def write(t, a):
    copy = t.copy()
    copy[1:] += copy[:-1]
    copy[0] = a[0]
    with copy.mapped() as lent:
        lent[0] = 1


def differentiate(t, a):
    weights = ct.asarray(a, requires_grad=True)
    (ct.tanh(weights * t) ** 2).sum().backward()
    ct.realize(weights.grad)


COMPUTED = [
    lambda t, a: (t + a).numpy(),
    lambda t, a: np.asarray(t * 2),
    lambda t, a: (t.sum().item(), t[0].tolist()),
    lambda t, a: ct.realize(t[[0, 2]]),
    lambda t, a: pickle.loads(pickle.dumps(t)),
    lambda t, a: np.from_dlpack(t + 1, device="cpu"),
    lambda t, a: t.__dlpack__(max_version=(1, 0), dl_device=(1, 0)),
    write,
    differentiate,
]


def work(tensor, array, rounds):
    for step in range(rounds):
        for action in RECORDED:
            action(tensor, array)
        for action in REFUSED:
            with contextlib.suppress(*ERRORS):
                action(tensor, array)
                pytest.fail(f"refused action {REFUSED.index(action)} raised nothing")
        if step % 64 == 0:
            for action in COMPUTED:
                action(tensor, array)


def references(target):
    """The count of an immortal object means nothing, and drifts under Python 3.11's stable ABI."""
    return min(sys.getrefcount(target), 1 << 30)


def measure(*objects):
    gc.collect()
    ct.synchronize()
    ct.empty_cache()
    sys._clear_type_cache()  # it keeps thousands of names alive
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    exact = [*map(references, objects), ct.stats()["live_bytes"], shim.objects()]
    return np.array([resident, sys.getallocatedblocks(), references(None), *exact])


def leave_nothing_behind(rounds):
    array = np.arange(16, dtype=np.float32).reshape(4, 4)
    tensor = ct.asarray(array)
    watched = (tensor, array, array.dtype, np.dtype("int8"), tensor.device, ct.Tensor, ct.add)
    work(tensor, array, 2000)
    before = measure(*watched)
    work(tensor, array, int(rounds))
    resident, blocks, nones, *exact = measure(*watched) - before
    assert not any(exact), exact
    # Far below one for each time that the rarest action ran.
    assert max(blocks, abs(nones)) < 100, (blocks, nones)
    # The smallest allocation, leaked once a round, would be more. ASan delays the reuse of memory.
    assert SANITIZED or resident < 32 * int(rounds), resident


@pytest.mark.quick
def test_nothing_is_left_behind():
    # A kernel that is compiled midway, for having run often, would count as a leak.
    shim.run(leave_nothing_behind, 500 if SANITIZED else 22_000, jit="never")


def multiply_with_clblast():
    matrix = ct.asarray(np.eye(40, dtype=np.complex64))

    def after(products):
        for _ in range(products):
            ct.realize(matrix @ matrix)
        return measure()[3:].tolist()

    assert "clblast" in ct.explain(matrix @ matrix)
    assert after(2) == after(50)
    ct.realize(matrix @ matrix)


@pytest.mark.skipif(not ct._core.has_clblast(), reason="CLBlast is not installed")
def test_clblast_leaves_nothing_behind_and_exits_cleanly_in_mid_product():
    require_full_groups()
    assert shim.run(multiply_with_clblast, matmul="clblast").stderr == ""
