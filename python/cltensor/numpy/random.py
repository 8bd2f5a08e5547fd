"""All of `numpy.random`. What `cltensor.random` has is drawn on the device, with its own bits."""

from typing import Any as _Any

import numpy as _numpy

from . import _generators, _names
from ._generators import Generator as Generator
from ._generators import RandomState as RandomState
from ._generators import default_rng as default_rng
from ._generators import get_state as get_state
from ._generators import seed as seed
from ._generators import set_state as set_state


def _served(path: str, name: str) -> _Any:
    original = getattr(_numpy.random, name)
    if isinstance(original, type) or not callable(original) or name in _names.UNCHANGED:
        return original
    return _generators.draw(_names.counterpart(path, name), original, f"{path}.{name}")


__getattr__, __dir__, __all__ = _names.serve("numpy.random", _served)
