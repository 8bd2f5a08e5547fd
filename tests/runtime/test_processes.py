"""Threads, forks, and the end of a process."""

import asyncio
import gc
import pickle
import random
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cltensor as ct
from cltensor import _core
from support import assert_equal, new_device, run_python, sample

pytestmark = pytest.mark.quick

THREADS = 8


def in_threads(work):
    """Run `work(number)` in each thread at once, switching between them as often as can be."""
    barrier, interval = threading.Barrier(THREADS), sys.getswitchinterval()
    device = ct.default_device()

    def start(number):
        barrier.wait()
        with device:
            work(number)

    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(start, range(THREADS)))
    finally:
        sys.setswitchinterval(interval)


def test_threads_share_tensors_that_are_still_pending():
    array = sample((THREADS, 50), "int32")
    base = ct.asarray(array)
    pending = [(base + step) * 3 for step in range(60)]

    def work(number):
        for step, shared in enumerate(pending):
            expected = (array + step) * 3
            assert_equal((shared - number).max(axis=1), (expected - number).max(axis=1))
            assert np.array_equal(np.asarray(shared[number]), expected[number])

    in_threads(work)


def test_threads_write_their_own_rows_of_one_tensor():
    table = ct.asarray(np.zeros((THREADS, 40), np.int32))

    def work(number):
        for step in range(1, 101):
            table[number] += number
            table[number, :2] = np.int32([step, -step])
            if step % 10 == 0:
                assert table[number].tolist() == [step, -step] + [number * step] * 38

    in_threads(work)
    assert table[:, 2].tolist() == [100 * number for number in range(THREADS)]


def test_threads_add_to_one_gradient():
    weights = ct.asarray(np.ones(4, np.float32), requires_grad=True)

    def work(number):
        for _ in range(200):
            (weights * 2).sum().backward()

    in_threads(work)
    assert weights.grad.tolist() == [THREADS * 400] * 4


def test_the_tape_has_every_thread_s_writes():
    weights = ct.asarray(np.ones(4, np.float32), requires_grad=True)
    table = ct.asarray(np.zeros((THREADS, 200, 2), np.float32))

    def work(number):
        for step in range(200):  # A slice of a pending value is computed in the midst of the write.
            table[number, step] = (weights * 2)[:2] if step % 3 else weights[:2] * 2

    in_threads(work)
    table.sum().backward()
    assert weights.grad.tolist() == [THREADS * 400] * 2 + [0, 0]


def test_one_thread_collects_what_the_others_drop():
    array = sample((4, 50), "int32")

    def work(number):
        for step in range(40):
            if not number:
                gc.collect(1)
            tensor = ct.asarray(array) + step
            cycle = [tensor * 2, np.asarray(tensor), tensor[1:]]
            cycle.append(cycle)
            assert_equal(tensor.max(axis=0), array.max(axis=0) + step)

    with new_device():
        in_threads(work)
        gc.collect()
        assert ct.stats()["live_bytes"] == 0


@pytest.mark.parametrize("kernels", ["cpu", "gpu"])
def test_threads_transfer_at_once(kernels):
    """A new handle has no pool, so large buffers are also made while the queue is busy."""

    def work(number):
        array = np.arange(number, number + 1_200_000, dtype=np.int32)
        for _ in range(3):
            assert np.array_equal(ct.asarray(array).numpy(), array)

    for _ in range(4):
        with new_device(kernels=kernels):
            in_threads(work)


def test_threads_take_snapshots_of_one_tensor():
    tensor = ct.arange(1000)

    def work(number):
        for _ in range(600):
            assert np.asarray(tensor).sum() == 499500

    in_threads(work)


FILL = "kernel void fill(global float *x, const global float *y) { x[get_global_id(0)] = y[0]; }"


@pytest.mark.parametrize("kernels", ["auto", "gpu"])
def test_threads_mix_every_export_transfer_write_and_backward_pass(kernels):
    """Each write makes all of a tensor's elements equal, so every read must find them so."""
    other = ct.default_device().new_queue()
    fill = ct.Kernel(FILL, "fill")

    def read_later(x):
        snapshot = np.asarray(x)
        first = snapshot.copy()
        x[:] = x[0] + 1
        assert_equal(snapshot, first)
        return snapshot

    reads = [
        read_later,
        np.asarray,
        ct.Tensor.numpy,
        ct.Tensor.tolist,
        memoryview,
        np.from_dlpack,
        lambda x: x.numpy_async().result(),
        lambda x: x.to_device(other),
        lambda x: pickle.loads(pickle.dumps(x)),
        lambda x: ct.sort(x[::-2]),
        lambda x: x[ct.arange(0, x.size, 7)],
    ]
    writes = [
        lambda x, k: x.fill(k),
        lambda x, k: ct.add(x, 1, out=x),
        lambda x, k: ct.copyto(x, np.full(x.shape, k, "float32")),
        lambda x, k: fill(x.size, None, x, ct.full(1, k, "float32") + 1),
        lambda x, k: ct.put(x, ct.arange(x.size), k),
    ]

    with new_device(kernels=kernels):
        shared = [ct.zeros(size, "float32") for size in (16, 3000, 200_000)]
        leaf = ct.ones(50, "float32")
        leaf.requires_grad = True
        passes = [0] * THREADS

        def work(number):
            choose = random.Random(number).choice
            for step in range(60):
                choose(writes)(choose(shared), step)
                seen = np.array(choose(reads)(choose(shared)))
                assert (seen == seen[0]).all()
                if step % 4 == 0:
                    (leaf * 2 + shared[0][0]).sum().backward()
                    passes[number] += 1

        in_threads(work)
    assert_equal(leaf.grad, np.full(50, 2 * sum(passes), "float32"))


def test_settings_belong_to_the_task():
    leaf = ct.asarray([1.0], requires_grad=True)

    def settings():
        return (leaf * 2).requires_grad, _core.precision.get()

    async def inside(entered, leave):
        with ct.no_grad(), ct.matmul_precision("tf32"):
            entered.set()
            await leave.wait()
            assert settings() == (False, "tf32")
        assert settings() == (True, "full")

    async def overlap():
        events = [(asyncio.Event(), asyncio.Event()) for _ in range(2)]
        tasks = [asyncio.create_task(inside(*pair)) for pair in events]
        for entered, _ in events:
            await entered.wait()
        assert settings() == (True, "full")
        for task, (_, leave) in zip(tasks, events, strict=True):
            leave.set()
            await task

    asyncio.run(overlap())
    assert settings() == (True, "full")


def test_threads_build_one_program_at_once():
    source = f"kernel void bump(global int *a) {{ a[0]++; }} // {uuid.uuid4()}"

    def work(number):
        tensor = ct.asarray([number], dtype="int32")
        ct.Kernel(source, "bump")((1,), (1,), tensor)
        assert tensor.item() == number + 1

    in_threads(work)


@pytest.mark.parametrize("wait", [lambda tensor: ct.synchronize(), ct.Tensor.numpy, np.asarray])
def test_other_threads_run_during_a_wait(wait):
    """With switching all but off, the other thread can only run if the wait lets it."""
    source = """kernel void spin(global uint *a) {
        for (int i = 0; i < 20000000; i++) a[0] = a[0] * a[0] + i;
    }"""
    tensor, interval = ct.asarray([3], dtype="uint32"), sys.getswitchinterval()
    go, ran = threading.Event(), []
    thread = threading.Thread(target=lambda: ran.append(go.wait()))
    thread.start()
    sys.setswitchinterval(1000)
    try:
        ct.Kernel(source, "spin")((1,), (1,), tensor)
        go.set()
        wait(tensor)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@pytest.mark.device
@pytest.mark.posix
def test_a_forked_child_is_told_to_spawn_and_ends_cleanly():
    code = """
        import os, signal, numpy as np, cltensor as ct

        def in_child(action):
            if not os.fork():
                signal.alarm(30)
                action()
                raise SystemExit
            assert os.wait()[1] == 0

        in_child(lambda: print(ct.asarray([1, 2]).tolist()))

        queue = ct.default_device().new_queue()
        tensor, other = ct.asarray([1, 2]), ct.asarray(np.zeros(1 << 20, "i4"), device=queue)
        export = np.asarray(other)

        def use_the_device():
            global queue, other, export
            for use in (tensor.numpy, ct.synchronize, queue.new_queue, lambda: ct.asarray([1]),
                        lambda: ct.realize(tensor + 1), lambda: tensor[:1].fill(0)):
                try:
                    use()
                except ct.DeviceError as error:
                    print("'spawn'" in str(error))
            del queue, other, export
            ct.empty_cache()

        in_child(use_the_device)
        assert (tensor + 1).tolist() == [2, 3]
    """
    assert run_python(code).stdout.splitlines() == ["[1, 2]"] + ["True"] * 6


# A CPU driver is then at some stage of generating the new kernel's code.
@pytest.mark.parametrize("pause", [0, 0.06])
def test_exit_is_clean_with_work_pending_and_buffers_exported(pause):
    code = """
        import sys, time, uuid, numpy as np, cltensor as ct
        tensor = ct.asarray(np.ones(1 << 20, "f4"))
        export, lent = np.asarray(tensor + 1), (tensor + 2).mapped()
        array, unread = lent.__enter__(), tensor * 3
        elsewhere = ct.asarray([1], device=tensor.device.new_queue())
        source = f"kernel void f{(name := uuid.uuid4().hex)}(global float *a) {{ *a = sin(*a); }}"
        ct.Kernel(source, f"f{name}")((1,), (1,), ct.asarray([1], dtype="float32"))
        time.sleep(float(sys.argv[1]))
    """
    assert run_python(code, pause).stderr == ""
