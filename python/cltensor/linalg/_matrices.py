"""The functions of `linalg` on stacks of matrices that run on the device: powers and traces."""

import operator
from typing import SupportsIndex

import numpy as np

from .. import _core
from .._base.operands import operands, require_ndim
from .._base.typing import ArrayLike, DTypeLike
from .._core import Tensor
from .._functions import products as _products
from .._functions import shapes as _shapes
from .._functions import triangles as _triangles
from ._lapack import inv


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Tensor:
    """A read-only view of a diagonal of each matrix in the last two axes."""
    return _shapes.diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    """The sum along a diagonal of each matrix in the last two axes."""
    return _triangles.trace(x, offset, -2, -1, dtype)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The outer product of two vectors."""
    vectors = operands((x1, x2))
    for vector in vectors:
        require_ndim("linalg.outer", vector, 1, 1)
    return _products.outer(*vectors)


def matrix_power(x: ArrayLike, /, n: SupportsIndex) -> Tensor:
    """Each matrix to an integer power, by squaring. A negative power inverts it on the host."""
    x, n = _core.asarray(x), operator.index(n)
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise np.linalg.LinAlgError(f"linalg.matrix_power: shape {x.shape} is not square")
    if n == 0:
        unit = _triangles.identity(x.shape[-1], x.dtype, device=x.device)
        return _core.broadcast_to(unit, x.shape).copy()
    power = base = x.copy() if n > 0 else inv(x)
    for bit in f"{abs(n):b}"[1:]:
        power = power @ power
        if bit == "1":
            power = power @ base
    return power
