"""The functions of `linalg` that run on the device: norms, powers, and traces of stacks."""

import math
import operator
from typing import Literal, SupportsIndex, TypeAlias

import numpy as np

from . import _core, _products, _shapes, _triangles
from ._core import Tensor
from ._lapack import inv, svdvals
from ._operands import (
    axis_tuple,
    floating,
    operands,
    real_dtype,
    require_choice,
    require_ndim,
    squared_magnitude,
    widened,
)
from ._typing import ArrayLike, Axes, DTypeLike

_MatrixOrder: TypeAlias = float | Literal["fro", "nuc"] | None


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


def _largest(magnitudes: Tensor, axis: Axes, keepdims: bool = False) -> Tensor:
    """The maximum of numbers that are not negative, which is 0 if there are none."""
    reduce = _core.max if magnitudes.size else _core.sum
    return reduce(magnitudes, axis, keepdims=keepdims)


def _flat_at_zero(x: Tensor) -> Tensor:
    """`x`, such that a root of it has the gradient 0 at 0 that `abs` has, instead of NaN."""
    return _core.where(x == 0, 0, x) if x.requires_grad else x


def vector_norm(
    x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """The `ord`-norm of the vectors along `axis`, or of all the elements."""
    if isinstance(ord, str):
        raise ValueError(f"linalg.vector_norm: {ord!r} is not an order for vectors")
    x = floating(x)
    wide = widened(x)
    if ord == 2:
        result = _core.sqrt(_flat_at_zero(squared_magnitude(wide).sum(axis, keepdims=keepdims)))
    elif ord == 1:
        result = abs(wide).sum(axis, keepdims=keepdims)
    elif ord == 0:
        result = (x != 0).sum(axis, keepdims=keepdims)
    elif ord == math.inf:
        result = _largest(abs(x), axis, keepdims)
    elif ord == -math.inf:
        result = abs(x).min(axis, keepdims=keepdims)
    else:
        total = (_flat_at_zero(abs(wide)) ** ord).sum(axis, keepdims=keepdims)
        result = _flat_at_zero(total) ** (1 / ord)
    return result.astype(real_dtype(x), copy=False)


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: _MatrixOrder = "fro") -> Tensor:
    """The norm of each matrix. The orders 2, -2 and "nuc" take singular values, on the host."""
    orders = (None, "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
    require_choice("linalg.matrix_norm", "ord", ord, orders)
    x = floating(x)
    require_ndim("linalg.matrix_norm", x, 2)
    if ord is None or ord == "fro":
        result = vector_norm(x, axis=(-2, -1))
    elif ord == "nuc":
        result = svdvals(x).sum(-1)
    else:
        sizes = svdvals(x) if abs(ord) == 2 else abs(x).sum(-2 if abs(ord) == 1 else -1)
        result = _largest(sizes, -1) if ord > 0 else sizes.min(-1)
    return result[..., None, None] if keepdims else result


def norm(
    x: ArrayLike, /, ord: _MatrixOrder = None, axis: Axes = None, keepdims: bool = False
) -> Tensor:
    """A vector norm along one axis or a matrix norm over two; by default, the 2-norm of all."""
    x = _core.asarray(x)
    if ord is None and axis is None:
        return vector_norm(x, keepdims=keepdims)
    axes = axis_tuple(axis, x.ndim)
    if len(axes) == 1:
        order = 2 if ord is None else ord
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=order)  # type: ignore[arg-type]
    if len(axes) != 2:
        raise ValueError(f"linalg.norm: needs one or two axes of {x.shape}, not {len(axes)}")
    result = matrix_norm(_shapes.moveaxis(x, axes, (-2, -1)), ord=ord)
    return _shapes.expand_dims(result, axes) if keepdims else result
