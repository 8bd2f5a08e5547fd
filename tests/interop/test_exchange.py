"""Tensors on the move: DLPack, pickles, copies, other queues and background reads."""

import asyncio
import copy
import ctypes
import hashlib
import io
import pickle
import weakref

import numpy as np
import pytest

import cltensor as ct
import support
from support import assert_equal, assert_same_bits, counting, pair, sample

pytestmark = pytest.mark.quick


class Relay:
    """Another library's array: nothing but the protocol of the one inside."""

    def __init__(self, inner, **wishes):
        self.__dlpack_device__ = inner.__dlpack_device__
        self.__dlpack__ = lambda **asked: inner.__dlpack__(**asked | wishes)


@pytest.mark.parametrize("dtype", [dtype for dtype in support.DTYPES if dtype != ct.bfloat16])
def test_dlpack_with_numpy(dtype):
    for layout in support.LAYOUTS:
        a, x = pair(sample((3, 4), dtype), layout)
        assert_same_bits(np.from_dlpack(x, device="cpu"), a, layout)
        assert_same_bits(ct.from_dlpack(a), a, layout)


@pytest.mark.parametrize("version", [None, (1, 0)])
def test_dlpack_between_tensors_shares(version):
    x = ct.arange(6).astype(ct.bfloat16)
    shared, relayed = ct.from_dlpack(x), ct.from_dlpack(Relay(x[::2], max_version=version))
    copied = ct.from_dlpack(x, copy=True)
    by_host = ct.from_dlpack(Relay(x, max_version=version, dl_device=(1, 0)))
    x += 10
    assert (shared.tolist(), relayed.tolist()) == (x.tolist(), [10, 12, 14])
    assert copied.tolist() == by_host.tolist() == [0, 1, 2, 3, 4, 5]


def test_dlpack_lets_go():
    array, x = np.arange(3), ct.arange(3)
    references = weakref.ref(array), weakref.ref(x)
    ct.from_dlpack(array), ct.from_dlpack(Relay(x)), x.__dlpack__()
    del array, x
    assert [reference() for reference in references] == [None, None]


def test_dlpack_copies_to_the_host_unless_told_not_to():
    x = ct.arange(3)
    assert np.from_dlpack(x[::-1]).tolist() == [2, 1, 0]
    with pytest.raises((BufferError, RuntimeError), match="device"):
        np.from_dlpack(x, copy=False)


def test_dlpack_refusals():
    x = ct.arange(3)
    for call in (
        lambda: x.__dlpack__(dl_device=(1, 0), copy=False),
        lambda: x.__dlpack__(dl_device=(2, 0)),
        lambda: ct.from_dlpack(np.arange(3), copy=False),
        lambda: ct.from_dlpack(x, device=x.device.new_queue(), copy=False),
    ):
        with pytest.raises(BufferError):
            call()


@pytest.mark.parametrize("dtype", [ct.bfloat16, ct.float32, ct.bool, ct.complex64])
def test_dlpack_with_pytorch(dtype):
    torch = pytest.importorskip("torch", minversion="2.9")
    a, x = pair(sample((3, 4), dtype), "reversed")
    theirs = torch.from_dlpack(x, device="cpu")
    assert theirs.tolist() == torch.from_dlpack(x).tolist() == x.tolist()
    assert_same_bits(ct.from_dlpack(theirs.T[1:]), a.T[1:])
    if torch.cuda.is_available():
        assert_same_bits(ct.from_dlpack(theirs.cuda()), a)


@pytest.mark.parametrize("layout", support.LAYOUTS)
def test_a_buffer_has_the_order_that_its_consumer_needs(layout):
    a, x = pair(sample((3, 4), "int16"), layout)
    view = memoryview(x)
    assert (view.readonly, view.shape, view.tolist()) == (True, a.shape, a.tolist())
    assert hashlib.md5(x).digest() == hashlib.md5(a.tobytes()).digest()


def test_only_a_copy_or_mapped_is_writable():
    for dtype in (ct.float32, ct.bfloat16):
        x = ct.ones(3, dtype)
        assert not np.asarray(x).flags.writeable
        assert np.array(x).flags.writeable
    with pytest.raises(TypeError):
        io.BytesIO(b"abc").readinto(x)
    with pytest.raises(BufferError, match="mapped"):
        ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(x), (ctypes.c_char * 128)(), 1)
    with pytest.raises(KeyError), x[1:].mapped() as array:
        array[0] = 5
        raise KeyError
    assert (x.tolist(), array.flags.writeable) == ([1, 5, 1], False)


@pytest.mark.parametrize("dtype", support.DTYPES)
def test_a_pickle_lands_on_the_default_device(dtype):
    other = support.shared_device()
    for layout in support.LAYOUTS:
        a, x = pair(sample((3, 4), dtype, special=True), layout)
        data = pickle.dumps(x)
        with other:
            loaded = pickle.loads(data)
        assert loaded.device is other
        assert_same_bits(loaded, a, layout)


def test_a_pickles_values_travel_out_of_band():
    x, buffers = ct.Tensor(np.ones(5000), ct.bfloat16, requires_grad=True), []
    x.label = "weights"
    data = pickle.dumps(x, protocol=5, buffer_callback=buffers.append)
    loaded = pickle.loads(data, buffers=buffers)
    assert len(data) < 1000
    assert (loaded.label, loaded.requires_grad, loaded.tolist()) == ("weights", True, x.tolist())


def test_a_pickle_from_elsewhere():
    restore, (version, state) = ct.asarray([1 + 2j], "complex64").__reduce__()
    swapped = {"bytes": np.array([1 + 2j], ">c8").view(np.uint8), "byteorder": "big"}
    assert restore(version, state | swapped).tolist() == [1 + 2j]
    with pytest.raises(ValueError, match="version 1, not 2"):
        restore(2, state)


def test_functions_and_devices_pickle_by_name():
    things = [ct.add, ct.sum, ct.asarray, ct.Tensor, ct.default_device()]
    assert pickle.loads(pickle.dumps(things)) == things


def test_a_deep_copy_is_independent_and_stays_on_the_device():
    x = ct.asarray([1, 2], "float32", device=support.shared_device(), requires_grad=True)
    (x * x).sum().backward()
    with x.device, counting() as change:
        twin, device = copy.deepcopy([x, x.device])
    assert (twin.device, device, change.bytes_to_host) == (x.device, x.device, 0)
    twin.sum().backward()
    assert (x.grad.tolist(), twin.grad.tolist()) == ([2, 4], [3, 5])


@pytest.mark.parametrize("length", [0, 1, 1000, 65_537, 10_000_000])
def test_to_every_other_device_and_back(length):
    host = np.arange(length, dtype=np.int32)
    x = ct.asarray(host)
    for device in [support.shared_device(), *ct.devices()]:
        there = x.to_device(device)
        assert there.device is device
        assert np.array_equal(there.to_device(x.device).numpy(), host)


@pytest.mark.parametrize("layout", support.LAYOUTS)
def test_a_moved_tensor_is_a_copy_of_pending_work(layout):
    a, x = pair(sample((3, 4)), layout)
    pending = x + 1
    moved = pending.to_device(support.shared_device())
    pending += 1
    assert_equal(moved, a + 1)
    assert x.to_device(x.device) is x
    assert_equal(x.astype("int8", device=moved.device), a.astype("int8"))


def test_a_background_read_has_the_values_of_its_call():
    x = ct.arange(5) * 2
    future = x.numpy_async()
    x[0] = 7

    async def read():
        return await x.numpy_async()

    assert future.result(timeout=60).tolist() == [0, 2, 4, 6, 8]
    assert asyncio.run(read()).tolist() == [7, 2, 4, 6, 8]
