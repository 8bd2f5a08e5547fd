"""Routes on which NumPy does the work: whether to take one, and how its results become tensors."""

from .. import _core
from .._core import Device, Tensor
from .typing import HostArray


def takes_host_route(device: Device, *, is_small: bool) -> bool:
    """Whether NumPy is the better route: for small work, and for any on a CPU device.

    The caller judges `is_small` by sizes alone, so that the route never depends on timing.
    """
    return device._uses_host and (is_small or device.kind == "cpu")


def host_result(origin: str, array: HostArray, device: Device) -> Tensor:
    """A tensor of `array`, which NumPy's function `origin` has just computed."""
    result = _core.asarray(array, device=device)
    _core.note_origin(result, origin)
    return result
