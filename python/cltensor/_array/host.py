"""Tensors and the host: lending the elements to NumPy, and reading them in the background."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .. import _core
from .._base.dtypes import bfloat16
from .._base.operands import memory_order
from .._base.settings import no_grad
from .._base.typing import HostArray
from .._core import Tensor

if TYPE_CHECKING:
    from .download import Download


@contextlib.contextmanager
def mapped(self: Tensor) -> Iterator[HostArray]:
    """`with t.mapped() as array:` lends the elements as a writable ndarray.

    The tensor has the array's values when the block ends, and the array is then read-only. Using
    the tensor's storage on the device inside the block is an error.
    """
    if not self._writable:
        raise ValueError("cannot map a read-only tensor: use numpy() to read it")
    array = self.numpy()
    _core.set_mapped(self, True)
    try:
        yield array
    finally:
        _core.set_mapped(self, False)
        array.flags.writeable = False
        with no_grad():
            self[...] = array


def tobytes(self: Tensor, order: Literal["C", "F", "A"] = "C") -> bytes:
    """The bytes of the elements, in row-major or column-major order."""
    return self.ravel(memory_order("tobytes", order, "CFA")).numpy().tobytes()


def tofile(self: Tensor, fid: Any, /, sep: str = "", format: str = "%s") -> None:
    """Write the elements in row-major order to a path or a file: as bytes, or text with `sep`."""
    np.asarray(self).tofile(fid, sep, format)


def asnumpy(
    a: object,
    stream: None = None,
    order: Literal["C", "F", "A"] = "C",
    out: HostArray | None = None,
    *,
    blocking: bool = True,
) -> HostArray:
    """`a` as an ndarray, as in CuPy: a writable copy of a tensor, in `out` if that is given.

    It always waits for the copy, whatever `blocking` allows; `Tensor.numpy_async` does not.
    """
    if stream is not None:
        raise ValueError("asnumpy: stream must be None: a Device names its queue")
    letter = memory_order("asnumpy", order, "CFA")
    if not isinstance(a, Tensor):
        return np.asarray(a, order=letter)
    if out is None:
        return a.T.numpy().T if letter == "F" or (letter == "A" and a.flags.fnc) else a.numpy()
    if not isinstance(out, np.ndarray) or out.dtype != a.dtype:
        raise TypeError(f"asnumpy: out must be an ndarray of {a.dtype}")
    if out.shape != a.shape:
        raise ValueError(f"asnumpy: out must have the shape {a.shape}, not {out.shape}")
    out[...] = np.asarray(a)
    return out


def get(
    self: Tensor,
    stream: None = None,
    order: Literal["C", "F", "A"] = "C",
    out: HostArray | None = None,
    blocking: bool = True,
) -> HostArray:
    """A writable copy as an ndarray, under CuPy's name: see `asnumpy`."""
    return asnumpy(self, stream, order, out, blocking=blocking)


def _describe_snapshot(self: Tensor) -> dict[str, Any]:
    """NumPy's array interface to a read-only snapshot, for Pillow and others that ask for it.

    `data` is the snapshot and not its address, so that it lives as long as it is used.
    """
    if self.dtype == bfloat16:
        raise AttributeError("the array interface has no code for bfloat16")
    snapshot = self.__array__()
    return snapshot.__array_interface__ | {"data": snapshot}


array_interface = property(_describe_snapshot)


def numpy_async(self: Tensor) -> Download:
    """Start copying the present elements to the host, and return at once.

    The result is a `concurrent.futures.Future` of an ndarray, and can also be awaited.
    """
    from .download import Download  # futures are slow to import

    _core.realize(self)
    return Download(self.detach().copy())
