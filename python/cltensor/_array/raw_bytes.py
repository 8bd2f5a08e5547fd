"""The members of Tensor that see its elements as bytes, on the device or through a pointer."""

import functools
import operator
import weakref
from typing import Any, SupportsIndex

import numpy as np

from .._base.dtypes import uint8
from .._base.operands import as_result, as_target, real_dtype
from .._base.typing import ArrayLike, DTypeLike, HostArray
from .._core import Tensor
from .host import mapped


def _bytes_of(x: Tensor) -> Tensor:
    """A view with the bytes of each element along a new last axis."""
    return x[..., None].view(uint8)


def byteswap(self: Tensor, inplace: bool = False) -> Tensor:
    """The elements with their bytes reversed; a complex number's parts are reversed separately."""
    parts = self.detach()[..., None].view(real_dtype(self))
    swapped = _bytes_of(parts)[..., ::-1].reshape(*self.shape, self.itemsize).copy()
    result = self if inplace else self.detach().copy("A")
    result[...] = swapped.view(self.dtype)[..., 0]
    return result


def getfield(self: Tensor, dtype: DTypeLike, offset: SupportsIndex = 0) -> Tensor:
    """A view as `dtype` of the bytes that start `offset` bytes into each element."""
    start, width = operator.index(offset), np.dtype(dtype).itemsize
    if not 0 <= start <= self.itemsize - width:
        raise ValueError(f"getfield: {width} bytes at offset {start} are not within {self.dtype}")
    field = _bytes_of(self)[..., start : start + width].view(dtype)[..., 0]
    return as_result(field) if self._is_scalar else field


def setfield(self: Tensor, val: ArrayLike, /, dtype: DTypeLike, offset: SupportsIndex = 0) -> None:
    """Write `val` to the view that `getfield` gives."""
    getfield(as_target(self), dtype, offset)[...] = val


def _snapshot_buffer(self: Tensor) -> memoryview:
    """A read-only buffer of a snapshot."""
    return np.asarray(self).data


data = property(_snapshot_buffer)


class Ctypes:
    """`x.ctypes`, by which a foreign function on the host reads and writes the elements.

    A pointer is to a copy with the tensor's memory order. While the pointer lives, a writable
    tensor is mapped, as by `mapped()`, so that neither side can see stale elements.
    """

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    @functools.cached_property
    def _array(self) -> HostArray:
        x = self._tensor
        if not x.flags.forc:
            raise ValueError("ctypes: a pointer needs a contiguous tensor: use ascontiguousarray")
        rows = x.T if x.flags.fnc else x
        if not x._writable:
            return rows.numpy()
        loan = mapped(rows)
        array = loan.__enter__().view()
        weakref.finalize(array, loan.__exit__, None, None, None).atexit = False
        return array

    def data_as(self, obj: Any) -> Any:
        """A pointer of the ctypes type `obj`. The tensor gets what was written when that dies."""
        return self._array.ctypes.data_as(obj)

    @property
    def _as_parameter_(self) -> Any:
        return self._array.ctypes._as_parameter_

    @property
    def data(self) -> int:
        """Refused, as a bare address would not keep its memory alive."""
        raise BufferError(
            "ctypes: a tensor has no lasting address on the host: pass `x.ctypes` itself, or use "
            "`data_as`, or the array of `with x.mapped() as array`"
        )

    @property
    def shape(self) -> Any:
        """The length of each axis, as a C array."""
        return self.shape_as(np.ctypeslib.c_intp)

    @property
    def strides(self) -> Any:
        """The strides in bytes, as a C array."""
        return self.strides_as(np.ctypeslib.c_intp)

    def shape_as(self, obj: Any) -> Any:
        """`shape` as a C array of the ctypes type `obj`."""
        return (obj * self._tensor.ndim)(*self._tensor.shape)

    def strides_as(self, obj: Any) -> Any:
        """`strides` as a C array of the ctypes type `obj`."""
        return (obj * self._tensor.ndim)(*self._tensor.strides)


ctypes = property(Ctypes, doc="Pointers to the elements, for foreign functions on the host.")
