"""NumPy's semantics on any OpenCL device, with plain array code fused into few kernels."""

from . import _host, _pickling, _printing  # noqa: F401
from . import lib as lib
from . import linalg as linalg
from . import nn as nn
from . import optim as optim
from . import random as random
from ._binning import *
from ._core import *
from ._creation import *
from ._cumulative import *
from ._custom import *
from ._custom_gradient import *
from ._dispatch import *
from ._dlpack import *
from ._dtype_functions import *
from ._dtypes import *
from ._editing import *
from ._einsum import *
from ._elementwise import *
from ._files import *
from ._grids import *
from ._indexing import *
from ._joining import *
from ._lapack import *
from ._modes import *
from ._namespace import *
from ._nan import *
from ._opencl import *
from ._products import *
from ._profile import *
from ._quantiles import *
from ._rearranging import *
from ._selecting import *
from ._sets import *
from ._shapes import *
from ._sorting import *
from ._statistics import *
from ._tensor import *
from ._triangles import *
from ._ufunc_methods import *

__version__ = "0.1.0"
