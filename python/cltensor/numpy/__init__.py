"""All of NumPy's namespace, on tensors: `import cltensor.numpy as np`.

A function is cltensor's where that takes the call. Otherwise it is NumPy's own, on the host, with
tensors as its numeric results and a `HostFallbackWarning` if it had to download one.
"""

import sys as _sys

import numpy as _numpy

from .._interop.array_api import asnumpy as asnumpy
from .._interop.array_api import get_array_module as get_array_module
from . import _names
from ._types import bmat as bmat
from ._types import load as load
from ._types import ndarray as ndarray
from ._types import ufunc as ufunc
from ._types import vectorize as vectorize

__version__ = _numpy.__version__
__array_api_version__ = _numpy.__array_api_version__
__array_namespace_info__ = _names.counterpart("numpy", "__array_namespace_info__")

__getattr__, __dir__, __all__ = _names.serve("numpy")

# Before the others, which would load NumPy's files a second time under these names.
_sys.meta_path.insert(0, _names.OtherSubmodules())
