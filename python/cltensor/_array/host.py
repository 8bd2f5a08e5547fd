"""Tensors and the host: lending the elements to NumPy, and reading them in the background."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from .. import _core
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


def tobytes(self: Tensor, order: Literal["C", "F"] = "C") -> bytes:
    """The bytes of the elements, in row-major or column-major order."""
    return self.ravel(order).numpy().tobytes()


def numpy_async(self: Tensor) -> Download:
    """Start copying the present elements to the host, and return at once.

    The result is a `concurrent.futures.Future` of an ndarray, and can also be awaited.
    """
    from .download import Download  # futures are slow to import

    _core.realize(self)
    return Download(self.detach().copy())
