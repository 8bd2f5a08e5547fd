"""SciPy's submodules, names and signatures, on tensors.

A submodule is imported when it is first used. One that cltensor lacks is SciPy's own, whose
functions run on the host.
"""

import importlib as _importlib
import sys as _sys
from typing import Any as _Any

from . import _stand_ins

__all__ = ["fft", "interpolate", "linalg", "ndimage", "signal", "sparse", "special"]

_sys.meta_path.append(_stand_ins.Finder())


def __getattr__(name: str) -> _Any:
    if name in __all__ or name in _stand_ins.SUBMODULES:
        return _importlib.import_module(f"{__name__}.{name}")
    if name.startswith("_") and name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_importlib.import_module("scipy"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *_stand_ins.SUBMODULES})
