"""The protocol by which `scipy.fft.register_backend(ct.fft)` sends transforms of tensors here."""

from collections.abc import Callable
from typing import Any

from .._base import dtypes
from .._core import Tensor
from ._plans import FFT, HFFT, IFFT, IHFFT, IRFFT, RFFT
from ._transforms import along_axes, along_axis

__ua_domain__ = "numpy.scipy.fft"

_FUNCTIONS = {function.name: function for function in (FFT, IFFT, RFFT, IRFFT, HFFT, IHFFT)}


def __ua_function__(method: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """SciPy keeps other arrays, and the transforms that are not here. Its hints are ignored."""
    name = method.__name__
    function = _FUNCTIONS.get(name.rstrip("2n"))
    has_one_axis = name in _FUNCTIONS
    parameters = ("x", "n", "axis", "norm") if has_one_axis else ("x", "s", "axes", "norm")
    given = dict(zip(parameters, args, strict=False)) | kwargs
    x, norm = given.get("x"), given.get("norm")
    if function is None or not isinstance(x, Tensor):
        return NotImplemented
    if x.dtype == dtypes.float16:
        x = x.astype(dtypes.float32)  # which SciPy, unlike NumPy, never rounds back from
    if has_one_axis:
        return along_axis(function, x, given.get("n"), given.get("axis", -1), norm, None)
    s, axes = given.get("s"), given.get("axes", (-2, -1) if name.endswith("2") else None)
    return along_axes(name, function, x, _as_sequence(s), _as_sequence(axes), norm, None)


def _as_sequence(integers: Any) -> Any:
    """SciPy takes one integer for a sequence of them."""
    return integers if integers is None or hasattr(integers, "__len__") else (integers,)
