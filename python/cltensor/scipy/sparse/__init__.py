"""Sparse matrices on the device, in SciPy's CSR, CSC and COO formats."""

import sys as _sys

from ... import _paths
from . import linalg
from ._construct import diags, diags_array, eye, eye_array, identity, kron
from ._fallback import forwarding as _forwarding
from ._formats import (
    coo_array,
    coo_matrix,
    csc_array,
    csc_matrix,
    csr_array,
    csr_matrix,
    issparse,
    isspmatrix,
    isspmatrix_coo,
    isspmatrix_csc,
    isspmatrix_csr,
    sparray,
    spmatrix,
)

__all__ = [
    "coo_array",
    "coo_matrix",
    "csc_array",
    "csc_matrix",
    "csr_array",
    "csr_matrix",
    "diags",
    "diags_array",
    "eye",
    "eye_array",
    "identity",
    "issparse",
    "isspmatrix",
    "isspmatrix_coo",
    "isspmatrix_csc",
    "isspmatrix_csr",
    "kron",
    "linalg",
    "sparray",
    "spmatrix",
]

__getattr__ = _forwarding("scipy.sparse")
_paths.publish(_sys.modules[__name__])
