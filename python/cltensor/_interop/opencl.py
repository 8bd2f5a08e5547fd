"""Sharing queues and buffers with other OpenCL libraries, PyOpenCL above all."""

import operator
import weakref
from typing import Any

from .. import _core
from .._core import Device, Tensor

__all__ = ["from_pyopencl"]

# One handle for each queue, so that the tensors which come from it can meet in an expression.
_by_queue: weakref.WeakValueDictionary[int, Device] = weakref.WeakValueDictionary()


def cl_handles(self: Device) -> dict[str, int]:
    """The addresses of the "context", the "queue" and the "device", valid while this lives."""
    handles = self._handles()
    _by_queue[handles["queue"]] = self
    return handles


def from_queue(queue: Any) -> Device:
    """The Device on an in-order PyOpenCL queue, or on the `cl_command_queue` at an address."""
    address = operator.index(getattr(queue, "int_ptr", queue))
    return _by_queue.get(address) or _by_queue.setdefault(address, _core.adopt_queue(address))


def cl_buffer(self: Tensor) -> tuple[int, int]:
    """The address of the `cl_mem`, and the offset in bytes of the first element in it.

    The tensor keeps this buffer for as long as it lives, and sees what others write there.
    """
    if not self._writable:
        raise ValueError("cannot share a read-only tensor: share a copy() of it")
    return _core.share(self), self._offset * self.itemsize


def to_pyopencl(self: Tensor) -> Any:
    """A `pyopencl.array.Array` on the same memory and the same queue."""
    import pyopencl.array

    queue = pyopencl.CommandQueue.from_int_ptr(self.device.cl_handles()["queue"])
    if not self.size:
        return pyopencl.array.Array(queue, self.shape, self.dtype)
    address, offset = self.cl_buffer()
    memory = pyopencl.Buffer.from_int_ptr(address)
    return pyopencl.array.Array(
        queue, self.shape, self.dtype, data=memory, offset=offset, strides=self.strides
    )


def from_pyopencl(array: Any, /) -> Tensor:
    """A tensor on the memory of a `pyopencl.array.Array`, on the Device of that array's queue."""
    import pyopencl.array
    import pyopencl.tools

    if not isinstance(array, pyopencl.array.Array):
        raise TypeError(f"from_pyopencl takes a pyopencl.array.Array, not {type(array).__name__}")
    if array.queue is None:
        raise ValueError("the array has no queue: pass array.with_queue(queue)")
    device, size = from_queue(array.queue), array.dtype.itemsize
    if not array.size:
        return _core.empty(array.shape, array.dtype, device)
    if not isinstance(array.base_data, pyopencl.MemoryObjectHolder):
        raise TypeError("the array is in shared virtual memory, and not in a buffer")
    if isinstance(array.base_data, pyopencl.tools.PooledBuffer):
        raise ValueError("a PyOpenCL pool would reuse this memory under the tensor: copy the array")
    if not array.dtype.isnative or any(step % size for step in (array.offset, *array.strides)):
        raise ValueError(f"the array's elements are not aligned {array.dtype.name} in native order")
    array.finish()  # its earlier work may be on other queues
    strides = [stride // size for stride in array.strides]
    address = array.base_data.int_ptr
    return _core.adopt(device, address, array.dtype, array.shape, strides, array.offset // size)
