"""NumPy's semantics on any OpenCL device, with plain array code fused into few kernels."""

import typing as _typing

from . import _lazy, _paths  # noqa: F401
from . import lib as lib
from ._array import methods as _methods  # noqa: F401
from ._array.members import *
from ._base.dtypes import *
from ._base.settings import *
from ._core import *
from ._functions.assembly import *
from ._functions.choosing import *
from ._functions.creation import *
from ._functions.cumulative import *
from ._functions.data_types import *
from ._functions.differences import *
from ._functions.divisors_bits import *
from ._functions.einsum import *
from ._functions.elementwise import *
from ._functions.exponents import *
from ._functions.grids import *
from ._functions.histograms import *
from ._functions.insert_delete import *
from ._functions.join_split import *
from ._functions.joint_histograms import *
from ._functions.nan_reductions import *
from ._functions.products import *
from ._functions.quantiles import *
from ._functions.repeat_roll_pad import *
from ._functions.selection import *
from ._functions.sets import *
from ._functions.shapes import *
from ._functions.sorting import *
from ._functions.stacked_products import *
from ._functions.statistics import *
from ._functions.triangles import *
from ._functions.windows import *
from ._interop.array_api import *
from ._interop.dlpack import *
from ._interop.files import *
from ._interop.numpy_dispatch import *
from ._interop.opencl import *
from ._tools.checkpoint import *
from ._tools.custom_gradient import *
from ._tools.custom_kernels import *
from ._tools.profile import *

if _typing.TYPE_CHECKING:
    from . import fft as fft
    from . import linalg as linalg
    from . import nn as nn
    from . import optim as optim
    from . import random as random
    from .linalg._least_squares import polyfit as polyfit

__version__ = "0.1.0"

_paths.settle(__name__, lib.stride_tricks.__name__)
