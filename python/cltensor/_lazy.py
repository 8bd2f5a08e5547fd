"""The submodules that are imported at their first use, so that `import cltensor` need not wait."""

import importlib
import sys

import numpy as np

from . import _paths

_SUBMODULES = ("fft", "linalg", "nn", "optim", "random")


def _names() -> list[str]:
    return sorted({*vars(sys.modules["cltensor"]), *_SUBMODULES, "polyfit"})


def _find(name: str) -> object:
    """A submodule, or the names for `import *`. For a name of NumPy's, it says what to do."""
    if name in _SUBMODULES:
        return importlib.import_module(f"cltensor.{name}")
    if name == "polyfit":  # the one function of the main namespace that needs `linalg`
        package = sys.modules["cltensor"]
        vars(package)[name] = importlib.import_module("cltensor.linalg._least_squares").polyfit
        _paths.publish(package)
        return vars(package)[name]
    if name == "__all__":
        return [each for each in _names() if not each.startswith("_")]
    advice = f"; use cltensor.numpy.{name}" if name in np.__all__ else ""
    raise AttributeError(f"module 'cltensor' has no attribute {name!r}{advice}")


# Were these defined in the package itself, type checkers would accept any name.
vars(sys.modules["cltensor"]).update(__getattr__=_find, __dir__=_names)
