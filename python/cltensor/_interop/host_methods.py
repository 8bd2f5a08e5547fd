"""`astype` and `view` for what no tensor can be: strings, dates, other byte orders, subclasses.

NumPy then does the work, and the result is its own array.
"""

import sys
from typing import Any

import numpy as np

from .. import _core
from .._core import Tensor
from .numpy_dispatch import announce, is_ours


def _astype_on_host(x: Tensor, dtype: Any, order: Any, casting: Any) -> Any:
    """What `Tensor.astype` calls for a dtype that no tensor has."""
    if is_ours(sys._getframe(1)):
        # Our own functions hand on a user's `dtype=`, and need a tensor or an error.
        return _core.astype(x, dtype, order or "K", casting or "unsafe")
    result = np.asarray(x).astype(dtype, order or "K", casting or "unsafe")
    announce(f"astype({result.dtype})", [x], result)
    return result[()] if x._is_scalar else result


def _view_on_host(x: Tensor, dtype: Any, kind: Any) -> Any:
    """What `Tensor.view` calls for a dtype that no tensor has, or for a type of array."""
    if kind is None and isinstance(dtype, type) and issubclass(dtype, Tensor | np.ndarray):
        dtype, kind = None, dtype
    if kind is np.ndarray or (kind is not None and issubclass(Tensor, kind)):
        return x.view(dtype)
    # A subclass is meant to be used from now on. Other views are read-only, so no write is lost.
    array = np.asarray(x) if kind is None else x.numpy()
    result = array.view(x.dtype if dtype is None else dtype, kind or np.ndarray)
    announce("view", [x], result)
    return result
