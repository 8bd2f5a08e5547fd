"""Norms and condition numbers. No step overflows or underflows unless the answer does."""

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
from .._base.typing import ArrayLike, Axes, HostArray
from .._core import Tensor
from .._functions import shapes as _shapes
from .._tools.custom_gradient import is_tracked
from ._operation import Operation, Results, matrices, primitive
from ._solvers import inv
from ._spectral import svdvals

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
    if plain.size == 1:
        root = _core.sqrt(plain)
        if least_plain**0.5 < (_core.peek(root) or 0) < math.inf:
            return root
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
    """The norm of each matrix. The orders 2, -2 and "nuc" take its singular values."""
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


def _infinite_if_singular(ratio: Tensor, x: Tensor) -> Tensor:
    """A condition number of `x`, in which only a NaN of `x` itself stays a NaN."""
    return _core.where((ratio != ratio) & (x == x).all((-2, -1)), math.inf, ratio)


def _cond_on_host(a: HostArray, *, p: Any) -> Any:
    if p == "fro":
        # NumPy squares the elements as they are. A power of two changes no bit of the answer.
        largest = np.maximum(abs(a).max((-2, -1), keepdims=True), np.finfo(a.dtype).tiny)
        a = a * np.ldexp(a.real.dtype.type(1), -np.frexp(largest)[1])
    return np.linalg.cond(a, p).real


def _cond_on_device(a: Tensor, *, p: Any) -> Results:
    (inverse,) = primitive("solve", (a,))
    is_invertible = _core.isfinite(inverse).all((-2, -1))
    size = matrix_norm(_core.where(is_invertible[..., None, None], inverse, 0), ord=p)
    ratio = _core.where(is_invertible, size * matrix_norm(a, ord=p), math.nan)
    return (_infinite_if_singular(ratio, a),)


_cond = Operation("cond", _cond_on_host, _cond_on_device)


def cond(x: ArrayLike, /, p: _MatrixOrder = None) -> Tensor:
    """The condition number of each matrix in the norm `p`, by default the 2-norm."""
    x = matrices("cond", x, square=p not in (None, 2, -2))
    if 0 in x.shape[-2:]:
        raise np.linalg.LinAlgError("linalg.cond is not defined on empty matrices")
    if p in (None, 2, -2):
        s = svdvals(widened(x))
        ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
        return as_result(_infinite_if_singular(ratio, x).astype(real_dtype(x), copy=False))
    if is_tracked(x):
        return matrix_norm(x, ord=p) * matrix_norm(inv(x), ord=p)
    return _cond(x, p=p)[0]
