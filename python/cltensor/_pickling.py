"""`pickle` and `copy`. A pickle holds values and no handles, so it loads on any machine."""

import contextlib
import pickle
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ._core import Device, DeviceError, Tensor
from ._interop.forking import Unusable, is_forked

_VERSION = 1


def restore(version: int, state: dict[str, Any]) -> Tensor | Unusable:
    """The tensor that `__reduce__` described, on the default device. Pickles name this function."""
    if version != _VERSION:
        raise ValueError(f"this cltensor reads pickles of version {_VERSION}, not {version}")
    values = state["bytes"].view(state["dtype"]).reshape(state["shape"])
    if state["byteorder"] != sys.byteorder:
        values = values.byteswap()
    try:
        tensor = Tensor(values)[()] if state["is_scalar"] else Tensor(values)
    except DeviceError as error:
        if not is_forked():
            raise
        return Unusable(error, restore, version, state)
    tensor.requires_grad = state["requires_grad"]
    tensor.label = state["label"]
    return tensor


def __reduce__(self: Tensor) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    # With protocol 5, NumPy offers plain bytes as an out-of-band buffer; bfloat16 it would copy.
    state = {
        "bytes": self.numpy().reshape(-1).view(np.uint8),
        "byteorder": sys.byteorder,
        "dtype": self.dtype.name,
        "shape": self.shape,
        "is_scalar": self._is_scalar,
        "label": self.label,
        "requires_grad": self.requires_grad,
    }
    return restore, (_VERSION, state)


def dumps(self: Tensor) -> bytes:
    """The tensor's pickle."""
    return pickle.dumps(self)


def dump(self: Tensor, file: Any) -> None:
    """Write the tensor's pickle to a path or an open file."""
    with contextlib.nullcontext(file) if hasattr(file, "write") else open(file, "wb") as stream:
        pickle.dump(self, stream)


def __copy__(self: Tensor) -> Tensor:
    return self.copy("K")


def __deepcopy__(self: Tensor, memo: object) -> Tensor:
    """As a round trip through `pickle` would give, but on the same device and with the gradient."""
    twin = self.detach().copy("K")
    twin.label = self.label
    if self.requires_grad:
        twin.requires_grad = True
        twin.grad = self.grad
    return twin


def restore_device(index: int) -> Device | Unusable:
    """The device of this index. Pickles name this function."""
    try:
        return Device(index)
    except DeviceError as error:
        if not is_forked():
            raise
        return Unusable(error, restore_device, index)


def _reduce_device(self: Device) -> tuple[Callable[..., Any], tuple[int]]:
    return restore_device, (self._info["index"],)


def _same_device(self: Device, memo: object = None) -> Device:
    return self
