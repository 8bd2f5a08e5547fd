"""Tensors as the chunks of `dask.array`. Importing this module registers them with Dask."""

import sys as _sys

from . import _paths
from ._interop.dask import assign_devices

__all__ = ["assign_devices"]

_paths.publish(_sys.modules[__name__])
