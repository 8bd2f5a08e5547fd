"""Products of stacks of vectors and matrices: NumPy's generalized ufuncs.

Each operand and the result have *core* axes, by default the last, which hold one vector or matrix.
The other axes broadcast.
"""

from collections.abc import Callable, Sequence
from typing import SupportsIndex, TypeAlias

from .. import _core
from .._array.ufunc_options import cast_inputs, finished
from .._base.operands import (
    beside,
    conjugated,
    integers,
    promoted,
    require_ndim,
    require_target,
    widened,
    written,
)
from .._base.typing import ArrayLike, Axes, Casting, DTypeLike, Shape, ShapeLike
from .._core import Tensor
from .shapes import moveaxis

__all__ = ["matvec", "vecdot", "vecmat"]

_CoreAxes: TypeAlias = Sequence[ShapeLike] | None


def sum_of_products(a: Tensor, b: Tensor, axes: Axes) -> Tensor:
    """Multiply tensors of one dtype and sum over `axes`, in one launch and with one rounding."""
    products = widened(a) * widened(b)
    if a.dtype.kind == "b":
        return products.any(axes)
    return products.sum(axes, products.dtype).astype(a.dtype, copy=False)


def _core_axes(name: str, axes: Sequence[ShapeLike], counts: Shape) -> list[Shape]:
    """The argument `axes`, checked against `counts`: the core axes of each operand and result."""
    listed = [integers(each) for each in axes]
    if len(listed) == 2 and not counts[2]:
        listed.append(())
    if tuple(map(len, listed)) != counts:
        raise ValueError(f"{name}: axes must list {counts} core axes, in turn, but is {axes}")
    return listed


def _product(
    name: str,
    product: Callable[[Tensor, Tensor], Tensor],
    counts: Shape,
    given: tuple[ArrayLike, ArrayLike],
    out: Tensor | tuple[Tensor] | None,
    axes: _CoreAxes,
    dtype: DTypeLike | None,
    casting: Casting,
    order: str | None,
) -> Tensor:
    """`product`, whose operands and result end in `counts` core axes, with NumPy's keywords."""
    (out,) = out if isinstance(out, tuple) else (out,)
    if out is not None:
        require_target(name, out)
    inputs = [beside(x, *given, out) for x in given]
    for x, count in zip(inputs, counts, strict=False):
        require_ndim(name, x, max(count, 1))
    a, b = cast_inputs("matmul", inputs, dtype, casting)
    if axes is None:
        result = product(a, b)
    else:
        of_a, of_b, of_result = _core_axes(name, axes, counts)
        a, b = moveaxis(a, of_a, range(-len(of_a), 0)), moveaxis(b, of_b, range(-len(of_b), 0))
        result = moveaxis(product(a, b), range(-len(of_result), 0), of_result)
    return written(name, finished(name, result, inputs, out, casting, order), out)


def _matmul_with(
    x1: ArrayLike,
    x2: ArrayLike,
    out: Tensor | None,
    axes: _CoreAxes,
    dtype: DTypeLike | None,
    casting: Casting | None,
    order: str | None,
) -> Tensor:
    """What `matmul` calls when it is given more than `out`."""
    a, b = beside(x1, x2, out), beside(x2, x1, out)
    counts = min(a.ndim, 2), min(b.ndim, 2), (a.ndim > 1) + (b.ndim > 1)
    rule = casting or "same_kind"
    return _product("matmul", _core.matmul, counts, (a, b), out, axes, dtype, rule, order)


def vecdot(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    out: Tensor | None = None,
    *,
    axis: SupportsIndex = -1,
    axes: _CoreAxes = None,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
    order: str | None = "K",
    subok: bool = True,
) -> Tensor:
    """The dot products of the vectors along `axis`, those of `x1` conjugated."""

    def product(a: Tensor, b: Tensor) -> Tensor:
        if a.shape[-1] != b.shape[-1]:
            raise ValueError(
                f"vecdot: lengths {a.shape[-1]} and {b.shape[-1]} differ along the axis"
            )
        a, b = (a, b) if a.dtype == b.dtype else promoted(a, b)
        total = sum_of_products(conjugated(a), b, -1)
        return total[..., None] if keepdims else total

    if axis != -1:
        if axes is not None:
            raise TypeError("vecdot: give either axis or axes, not both")
        axes = [axis] * (3 if keepdims else 2)
    elif keepdims and axes is not None and len(axes) == 2:
        axes = [*axes, -1]
    counts = 1, 1, int(keepdims)
    return _product("vecdot", product, counts, (x1, x2), out, axes, dtype, casting, order)


def _matrices_by_vectors(matrices: Tensor, vectors: Tensor) -> Tensor:
    return (matrices @ vectors[..., None])[..., 0]


def _vectors_by_matrices(vectors: Tensor, matrices: Tensor) -> Tensor:
    return (conjugated(vectors)[..., None, :] @ matrices)[..., 0, :]


def matvec(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    out: Tensor | None = None,
    *,
    axes: _CoreAxes = None,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
    order: str | None = "K",
    subok: bool = True,
) -> Tensor:
    """The product of each matrix of `x1` with a vector of `x2`."""
    options = out, axes, dtype, casting, order
    return _product("matvec", _matrices_by_vectors, (2, 1, 1), (x1, x2), *options)


def vecmat(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    out: Tensor | None = None,
    *,
    axes: _CoreAxes = None,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
    order: str | None = "K",
    subok: bool = True,
) -> Tensor:
    """The product of each vector of `x1`, conjugated, with a matrix of `x2`."""
    options = out, axes, dtype, casting, order
    return _product("vecmat", _vectors_by_matrices, (1, 2, 1), (x1, x2), *options)
