"""Norms of vectors and matrices. No step overflows or underflows unless the answer does."""

import functools
import math
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import numpy as np

from .. import _core
from .._base.dtypes import float16
from .._base.operands import (
    as_result,
    axis_tuple,
    floating,
    real_dtype,
    require_choice,
    require_ndim,
    widened,
)
from .._base.typing import ArrayLike, Axes
from .._core import Tensor
from .._functions import shapes as _shapes
from ._lapack import svdvals

_MatrixOrder: TypeAlias = float | Literal["fro", "nuc"] | None


def _largest(magnitudes: Tensor, axis: Axes, keepdims: bool = False) -> Tensor:
    """The maximum of numbers that are not negative, which is 0 if there are none."""
    reduce = _core.max if magnitudes.size else _core.sum
    return reduce(magnitudes, axis, keepdims=keepdims)


def _flat_at_zero(x: Tensor) -> Tensor:
    """`x`, such that a root of it has the gradient 0 at 0 that `abs` has, instead of NaN."""
    return _core.where(x == 0, 0, x) if x.requires_grad else x


@functools.cache
def _scales(dtype: np.dtype[Any]) -> tuple[np.floating[Any], float, float]:
    """The factor between the scales, the least large element, and the least plain sum to trust."""
    limits = np.finfo(dtype)
    # The least that keeps every square from vanishing. More would take the gradient out of range.
    boost = 2.0 ** math.ceil((limits.nmant - limits.minexp) / 2)
    return dtype.type(boost), boost * 2.0 ** (limits.minexp // 2), 2.0 ** (-limits.maxexp * 3 // 4)


def _euclidean(x: Tensor, axis: Axes) -> Tensor:
    """The 2-norm, with unit axes kept, in one pass.

    As in Blue's method, that pass sums the squares at three scales, which are powers of two. The
    plain sum is the answer unless it overflows, or is so small that squares which underflow count.
    """
    parts = (_core.real(x), _core.imag(x)) if x.dtype.kind == "c" else (widened(x),)

    def sum_of_squares(terms: Iterable[Tensor]) -> Tensor:
        first, *rest = (term * term for term in terms)
        return sum(rest, first).sum(axis, keepdims=True)

    plain = sum_of_squares(parts)
    if x.dtype == float16:  # float32 holds any sum of its squares
        return _core.sqrt(_flat_at_zero(plain))
    boost, least_large, least_plain = _scales(plain.dtype)
    # To look at the sum of a short vector is quicker than to record the other two.
    if plain.size == 1 and least_plain <= (_core.peek(plain) or 0) < math.inf:
        return _core.sqrt(plain)
    # Small elements are left out of the large sum, as subnormal squares slow many CPUs. Large ones
    # are left out of the small sum, as an infinity there would spoil the gradient.
    split = [(part, abs(part) > least_large) for part in parts]
    large = sum_of_squares(_core.where(is_over, part, 0) * (1 / boost) for part, is_over in split)
    small = sum_of_squares(_core.where(is_over, 0, part) * boost for part, is_over in split)
    is_large, is_small = plain == math.inf, plain < least_plain
    total = _core.where(is_large, large, _core.where(is_small, small, plain))
    unit = _core.where(is_large, boost, _core.where(is_small, 1 / boost, 1))
    return _core.sqrt(_flat_at_zero(total)) * unit


def _p_norm(sizes: Tensor, p: float, axis: Axes) -> Tensor:
    """The `p`-norm, with unit axes kept. The size that counts most is taken as 1."""
    unit: Tensor | int = 1
    # Lesser powers stay in range as they are, where the ratios might not.
    if abs(p) >= 1 and sizes.size:
        unit = (_core.max if p > 0 else _core.min)(sizes.detach(), axis, keepdims=True)
        unit = _core.where((unit > 0) & (unit < math.inf), unit, 1)
    total = (_flat_at_zero(sizes / unit) ** p).sum(axis, keepdims=True)
    return _flat_at_zero(total) ** (1 / p) * unit


def vector_norm(
    x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """The `ord`-norm of the vectors along `axis`, or of all the elements."""
    if isinstance(ord, str):
        raise ValueError(f"linalg.vector_norm: {ord!r} is not an order for vectors")
    x = floating(x)
    if ord == 1:
        result = abs(widened(x)).sum(axis, keepdims=keepdims)
    elif ord == 0:
        result = (x != 0).sum(axis, keepdims=keepdims)
    elif ord == math.inf:
        result = _largest(abs(x), axis, keepdims)
    elif ord == -math.inf:
        result = abs(x).min(axis, keepdims=keepdims)
    else:
        result = _euclidean(x, axis) if ord == 2 else _p_norm(abs(widened(x)), ord, axis)
        result = result if keepdims else as_result(_shapes.squeeze(result, axis))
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
