"""Tensors in pools of processes, and the threads behind `numpy_async`."""

import threading
from concurrent.futures import Future
from unittest import mock

import pytest

import cltensor as ct
from support import new_device, run_python


@pytest.mark.device
@pytest.mark.posix
def test_a_forked_pool_passes_on_the_advice_to_spawn():
    code = """
        import multiprocessing, operator, numpy as np, cltensor as ct
        from concurrent.futures import ProcessPoolExecutor

        def make(n): return ct.asarray([n, n])
        def same(x): return x
        def double(x): return 2 * x
        def shape(x): return x.shape
        def is_tensor(x): return isinstance(x, ct.Tensor)
        def inherited(i): return tensors[i]
        def background(i): return tensors[i].numpy_async().result()

        fork = multiprocessing.get_context("fork")
        with fork.Pool(1) as pool:  # Forked before any use, so it works.
            tensors = pool.map_async(make, [1, 2]).get(60)
        assert [x.numpy_async().result().tolist() for x in tensors] == [[1, 1], [2, 2]]

        def advises(get):
            try:
                get(60)
            except Exception as error:
                print(type(error).__name__, "spawn" in str(error))

        with fork.Pool(1) as pool:
            for use in ct.sum, np.sum, np.asarray, double, shape, len, str, bool, is_tensor:
                advises(pool.map_async(use, tensors).get)
            advises(pool.map_async(background, [0]).get)
            advises(pool.map_async(inherited, [0]).get)
            returned = pool.map_async(same, [*tensors, tensors[0].device]).get(60)
        with ProcessPoolExecutor(1, fork) as pool:
            advises(pool.submit(double, tensors[0]).result)
        assert [x.tolist() for x in returned[:2]] == [[1, 1], [2, 2]]
        assert returned[2] is tensors[0].device
    """
    expected = ["DeviceError True"] * 10 + ["MaybeEncodingError True", "DeviceError True"]
    assert run_python(code).stdout.splitlines() == expected


def test_pending_downloads_share_a_few_threads_and_delay_no_other_queue():
    x, elsewhere = ct.asarray([0, 1]), ct.asarray([7], device=new_device())
    release, read, before = threading.Event(), ct.Tensor.numpy, threading.active_count()

    def slowly(tensor):
        assert tensor.device is elsewhere.device or release.wait(60)
        return read(tensor)

    with mock.patch.object(ct.Tensor, "numpy", slowly):
        futures = [(x + i).numpy_async() for i in range(400)]
        started = threading.active_count() - before
        assert elsewhere.numpy_async().result(60).tolist() == [7]
        release.set()
        assert [each.result(60).tolist() for each in futures] == [[i, i + 1] for i in range(400)]
    assert started <= 4


def test_a_downloads_callback_may_wait_for_another():
    x, outer = ct.asarray([3]), Future()
    x.numpy_async().add_done_callback(lambda _: outer.set_result(x.numpy_async().result(60)))
    assert outer.result(60).tolist() == [3]
