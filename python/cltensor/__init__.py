"""NumPy's semantics on any OpenCL device, with plain array code fused into few kernels."""

from ._core import *
from ._dtypes import *

__version__ = "0.1.0"
