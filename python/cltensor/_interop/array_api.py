"""What makes the package an Array API namespace, and the constants of that and of NumPy."""

import importlib
import math
import sys
from types import ModuleType
from typing import Any

import numpy as np

from .. import _core
from .._array.host import asnumpy
from .._base import dtypes as _dtypes
from .._base.operands import fitted, require_choice
from .._base.typing import DeviceLike, DType
from .._core import Device, Tensor
from .._functions.data_types import isdtype

__all__ = [
    "__array_api_version__",
    "__array_namespace_info__",
    "asnumpy",
    "bool_",
    "complexfloating",
    "dtype",
    "e",
    "errstate",
    "floating",
    "get_array_module",
    "inexact",
    "inf",
    "integer",
    "intp",
    "nan",
    "ndarray",
    "ndindex",
    "newaxis",
    "number",
    "pi",
    "printoptions",
    "set_printoptions",
    "signedinteger",
    "unsignedinteger",
]

__array_api_version__ = "2025.12"
_VERSIONS = (None, "2021.12", "2022.12", "2023.12", "2024.12", __array_api_version__)

e = math.e
inf = math.inf
nan = math.nan
newaxis = None
pi = math.pi

ndarray = Tensor
dtype = np.dtype
bool_ = _dtypes.bool
intp = _dtypes.int64
number = np.number
integer = np.integer
signedinteger = np.signedinteger
unsignedinteger = np.unsignedinteger
inexact = np.inexact
floating = np.floating
complexfloating = np.complexfloating

ndindex = np.ndindex
printoptions = np.printoptions
set_printoptions = np.set_printoptions


def errstate(**treatments: str) -> np.errstate:
    """`with errstate(divide="ignore"):`, the only treatment that a device's arithmetic has."""
    for kind, treatment in treatments.items():
        require_choice("errstate", kind, treatment, ("ignore",))
    return np.errstate(**treatments)  # type: ignore[arg-type]


def get_array_module(*args: object) -> ModuleType:
    """`cltensor.numpy` if any of `args` is a tensor, and else `numpy`, as in CuPy."""
    has_tensor = any(isinstance(value, Tensor) for value in args)
    return importlib.import_module("cltensor.numpy") if has_tensor else np


def __array_namespace__(x: Tensor, /, *, api_version: str | None = None) -> ModuleType:
    """The `cltensor` package, which follows the Array API standard."""
    require_choice("__array_namespace__", "api_version", api_version, _VERSIONS)
    return sys.modules["cltensor"]


class __array_namespace_info__:
    """What this namespace and its devices can do, as the Array API standard asks."""

    def capabilities(self) -> dict[str, Any]:
        """The standard's optional features that are here, and the most axes a tensor may have."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 32}

    def default_device(self) -> Device:
        """The device on which tensors are made when none is named."""
        return _core.default_device()

    def devices(self) -> tuple[Device, ...]:
        """Every device."""
        return tuple(_core.devices())

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        """The dtypes that Python's numbers and indices take on `device`."""
        device = Device(device)
        return {
            "real floating": device._default_float,
            "complex floating": fitted(_dtypes.complex128, device),
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def dtypes(
        self, *, device: DeviceLike = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes of `kind` that `device` has. The 16-bit floats are not standard."""
        return {
            each.name: each
            for each in Device(device).dtypes
            if each not in (_dtypes.float16, _dtypes.bfloat16)
            and (kind is None or isdtype(each, kind))
        }
