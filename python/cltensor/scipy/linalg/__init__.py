"""Factorisations to solve with, and the matrix exponential. All take stacks of matrices."""

import sys as _sys

from numpy.linalg import LinAlgError

from ... import _paths
from ..._interop.fallback import forwarding as _forwarding
from ._exponential import expm
from ._solvers import cho_factor, cho_solve, cholesky, lu_factor, lu_solve, solve_triangular

__all__ = [
    "LinAlgError",
    "cho_factor",
    "cho_solve",
    "cholesky",
    "expm",
    "lu_factor",
    "lu_solve",
    "solve_triangular",
]

__getattr__ = _forwarding("scipy.linalg")
_paths.publish(_sys.modules[__name__])
