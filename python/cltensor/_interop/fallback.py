"""The names that a drop-in module lacks, served by the module that it stands in for."""

import functools
import importlib
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._core import Tensor
from .numpy_dispatch import HostFallbackWarning, _replaced


def _uploaded(result: Any) -> Any:
    if type(result) in (tuple, list):
        return type(result)(map(_uploaded, result))
    is_numeric = type(result) is np.ndarray and result.dtype in _core.Device(None).dtypes
    return _core.asarray(result) if is_numeric else result


def on_host(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """`function`, run on copies of the tensors that it is given, with tensors as results."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        downloaded = []

        def download(x: Tensor) -> Any:
            downloaded.append(x)
            return x.numpy()

        args, kwargs = _replaced((args, kwargs), download)
        if downloaded:
            warnings.warn(f"{name} ran on the host", HostFallbackWarning, stacklevel=2)
        return _uploaded(function(*args, **kwargs))

    return call


def forwarding(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, which takes what that module lacks from the one named."""

    @functools.cache
    def find(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(importlib.import_module(module), name)
        is_function = callable(value) and not isinstance(value, type)
        return on_host(value, f"{module}.{name}") if is_function else value

    return find
