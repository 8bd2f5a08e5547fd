"""SciPy's interpolation on grids, on the device.

A name that is not in `__all__` is SciPy's own, and runs on the host.
"""

import sys as _sys

from ..._interop.fallback import forwarding as _forwarding
from ..._paths import publish as _publish
from ._grid import RegularGridInterpolator

__all__ = ["RegularGridInterpolator"]

__getattr__ = _forwarding("scipy.interpolate")
_publish(_sys.modules[__name__])
