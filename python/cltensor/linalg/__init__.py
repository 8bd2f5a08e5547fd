"""Linear algebra: the Array API standard's extension, with NumPy's `norm` and `lstsq`.

Products and norms run on the device. Factorisations and solvers run on the host, through NumPy's
LAPACK, and have no gradient.
"""

from numpy.linalg import LinAlgError

from .._core import matmul
from .._functions.products import cross, tensordot, vecdot
from .._functions.shapes import matrix_transpose
from ._lapack import (
    cholesky,
    cond,
    det,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    inv,
    lstsq,
    matrix_rank,
    pinv,
    qr,
    slogdet,
    solve,
    svd,
    svdvals,
)
from ._matrices import diagonal, matrix_power, outer, trace
from ._norms import matrix_norm, norm, vector_norm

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
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]
