"""Linear algebra: the Array API standard's extension, and the rest of NumPy's `linalg`.

Factorisations and solvers run on the device, but for small ones, those on a CPU device, and `eig`,
which NumPy's LAPACK does on the host. All but `eig` have gradients.
"""

from numpy.linalg import LinAlgError

from .. import _paths
from .._core import matmul
from .._functions.products import cross, tensordot
from .._functions.shapes import matrix_transpose
from .._functions.stacked_products import vecdot
from ._factorisations import cholesky, qr
from ._least_squares import lstsq, matrix_rank, pinv
from ._matrices import diagonal, matrix_power, multi_dot, outer, trace
from ._norms import cond, matrix_norm, norm, vector_norm
from ._solvers import det, inv, slogdet, solve, tensorinv, tensorsolve
from ._spectral import eig, eigh, eigvals, eigvalsh, svd, svdvals

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]

_paths.settle(__name__)
