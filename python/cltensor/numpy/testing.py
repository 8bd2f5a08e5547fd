"""All of `numpy.testing`. Its comparisons read tensors as they would ndarrays."""

from typing import Any as _Any

import numpy.testing as _testing

from .._interop.fallback import on_host as _on_host
from . import _names


def _served(path: str, name: str) -> _Any:
    original = getattr(_testing, name)
    compares = name.startswith("assert_array") or name.endswith(("_equal", "_allclose"))
    return _on_host(original, f"{path}.{name}", warns=False) if compares else original


__getattr__, __dir__, __all__ = _names.serve("numpy.testing", _served)
