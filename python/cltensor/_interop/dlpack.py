"""DLPack: between tensors with no copy, and to and from the host by copy."""

from typing import Any

import numpy as np

from .. import _core
from .._base.typing import DeviceLike
from .._core import Tensor

__all__ = ["from_dlpack"]

_HOST = (1, 0)
_OPENCL = 4


def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    """DLPack's number for OpenCL, and the index of the device."""
    return _OPENCL, self.device._info["index"]


def __dlpack__(
    self: Tensor,
    /,
    *,
    stream: None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[Any, int] | None = None,
    copy: bool | None = None,
) -> object:
    """A capsule of the tensor's `cl_mem`, or of a copy on the host.

    It is the copy if `dl_device` is the host's, and also by default for a consumer of DLPack 1.0
    that allows one: PyTorch never asks for the host, and cannot read OpenCL's memory.
    """
    if stream is not None:
        raise ValueError(f"stream must be None, not {stream!r}: OpenCL has no streams")
    versioned = max_version is not None and max_version[0] >= 1
    own = self.__dlpack_device__()
    if dl_device is None:
        dl_device = _HOST if versioned and copy is not False else own
    wanted = getattr(dl_device[0], "value", dl_device[0]), dl_device[1]
    if wanted == _HOST:
        if copy is False:
            raise BufferError("copy=False, but a tensor reaches the host only by copy")
        return _core.to_capsule(self, True, True, versioned)
    if wanted != own:
        raise BufferError(f"a tensor on DLPack's device {own} goes to {_HOST}, but not to {wanted}")
    if not self._writable:
        if copy is False:
            raise BufferError("copy=False, but a read-only tensor is exported only by copy")
        copy = True
    return _core.to_capsule(self.detach().copy() if copy else self, False, bool(copy), versioned)


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Tensor:
    """A tensor from any array that speaks DLPack. A tensor is shared; anything else is copied."""
    if not isinstance(x, Tensor):
        if isinstance(x, np.ndarray):
            x = _core.host_array(x)  # which refuses a mask, where DLPack would drop it
        kind, index = x.__dlpack_device__()
        if kind != _OPENCL and copy is False:
            raise BufferError("copy=False, but memory outside OpenCL reaches a tensor only by copy")
        wanted = (kind, index) if kind in (_OPENCL, _HOST[0]) else _HOST
        try:
            capsule = x.__dlpack__(max_version=(1, 0), dl_device=wanted)
        except TypeError:  # a producer older than these keywords, as the standard prescribes
            capsule = x.__dlpack__()
        x = _core.from_capsule(capsule, device)
    if copy is False and device is not None and _core.Device(device) is not x.device:
        raise BufferError("copy=False, but another device needs a copy")
    return _core.asarray(x[...], device=device, copy=copy)
