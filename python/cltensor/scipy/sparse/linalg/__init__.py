"""Iterative solvers for sparse matrices and linear operators."""

import sys as _sys

from .... import _paths
from .._fallback import forwarding as _forwarding
from .._operators import LinearOperator, aslinearoperator
from ._krylov import cg, gmres

__all__ = ["LinearOperator", "aslinearoperator", "cg", "gmres"]

__getattr__ = _forwarding("scipy.sparse.linalg")
_paths.publish(_sys.modules[__name__])
