"""Products of whole vectors and tensors, through `matmul` or as fused sums; and convolution."""

import math
from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

from .. import _core
from .._base.operands import (
    as_result,
    axis_tuple,
    conjugated,
    is_several,
    operands,
    promoted,
    require_choice,
    require_ndim,
    written,
)
from .._base.typing import ArrayLike, ShapeLike
from .._core import Tensor
from .._tools.custom_gradient import is_tracked, with_gradient
from .join_split import stack
from .scans import ARITHMETIC
from .shapes import moveaxis, with_ndim
from .stacked_products import sum_of_products, vecdot

__all__ = [
    "convolve",
    "correlate",
    "cross",
    "dot",
    "inner",
    "kron",
    "outer",
    "tensordot",
    "vdot",
]


def tensordot(a: ArrayLike, b: ArrayLike, /, axes: int | Sequence[ShapeLike] = 2) -> Tensor:
    """Sum products over the last `axes` axes of `a` and the first of `b`, or over listed pairs."""
    a, b = operands((a, b))
    given: Any = axes
    if is_several(given):
        of_a, of_b = given
    elif 0 <= given <= min(a.ndim, b.ndim):
        of_a, of_b = range(-given, 0), range(given)
    else:
        raise ValueError(f"tensordot: cannot sum over {axes} axes of {a.shape} and {b.shape}")
    summed_a, summed_b = axis_tuple(of_a, a.ndim), axis_tuple(of_b, b.ndim)
    lengths = [a.shape[axis] for axis in summed_a]
    if lengths != [b.shape[axis] for axis in summed_b]:
        raise ValueError(
            f"tensordot: axes {summed_a} of {a.shape} do not match axes {summed_b} of {b.shape}"
        )
    count, depth = len(lengths), math.prod(lengths)
    a, b = moveaxis(a, summed_a, range(-count, 0)), moveaxis(b, summed_b, range(count))
    rows, columns = a.shape[: a.ndim - count], b.shape[count:]
    product = a.reshape(math.prod(rows), depth) @ b.reshape(depth, math.prod(columns))
    return product.reshape(rows + columns)


def dot(a: ArrayLike, b: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """Sum products over the last axis of `a` and the last but one of `b`, or its only one."""
    a, b = operands((a, b))
    if not a.ndim or not b.ndim:
        return written("dot", a * b, out)
    return written("dot", a @ b if b.ndim <= 2 else tensordot(a, b, (-1, -2)), out)


def inner(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """Sum products over the last axes of both, for every pair of their other indices."""
    a, b = operands((a, b))
    return as_result(tensordot(a, b, (-1, -1))) if a.ndim and b.ndim else a * b


def outer(a: ArrayLike, b: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """The matrix of the products of every element of `a` with every element of `b`."""
    a, b = operands((a, b))
    return _core.multiply(a.reshape(-1, 1), b.reshape(-1), out=out)


def vdot(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The dot product of the flattened tensors, the first conjugated."""
    return vecdot(*(x.reshape(-1) for x in operands((a, b))))


def cross(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    axisa: SupportsIndex = -1,
    axisb: SupportsIndex = -1,
    axisc: SupportsIndex = -1,
    axis: SupportsIndex | None = -1,
) -> Tensor:
    """The cross products of vectors of three elements. An `axis` other than -1 sets all three.

    A vector of two lies in the plane, and for two such the result is only the third component.
    """
    if axis is not None and axis != -1:
        axisa = axisb = axisc = axis
    a, b = promoted(*operands((x1, x2)))
    a, b = moveaxis(a, axisa, -1), moveaxis(b, axisb, -1)
    lengths = a.shape[-1], b.shape[-1]
    if not {2, 3}.issuperset(lengths):
        raise ValueError(f"cross: vectors must have 2 or 3 elements, not {lengths}")

    def component(i: int, j: int) -> Tensor:
        # A term that lacks a factor is left out, as 0 would turn an infinity into NaN.
        plus, minus = (
            a[..., m] * b[..., n] if m < lengths[0] and n < lengths[1] else None
            for m, n in ((i, j), (j, i))
        )
        return _core.subtract(False if plus is None else plus, False if minus is None else minus)

    if lengths == (2, 2):
        return component(0, 1)
    parts = component(1, 2), component(2, 0), component(0, 1)
    return stack(parts, axisc if max(a.ndim, b.ndim) > 1 else 0)


def kron(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The Kronecker product: a copy of `b` scaled by each element of `a`, laid out in blocks."""
    a, b = operands((a, b))
    a, b = with_ndim(a, b.ndim), with_ndim(b, a.ndim)
    blocks = a[(slice(None), None) * a.ndim] * b[(None, slice(None)) * b.ndim]
    return blocks.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


def _slid(signal: Tensor, taps: Tensor, before: int, count: int) -> Tensor:
    """The sums of products at `count` shifts of `taps`, from `before` places ahead of `signal`."""
    (pieces,) = _core.call("correlate", (_core.asarray(signal, None, "C"), taps), before, count)
    result = pieces[0] if len(pieces) == 1 else pieces.sum(0, pieces.dtype)
    if not is_tracked(signal) and not is_tracked(taps):
        return result
    signal, taps = _core.freeze(signal), _core.freeze(taps)

    def backward(g: Tensor) -> tuple[Tensor, Tensor]:
        return (
            _slid(g, conjugated(taps)[::-1], taps.size - 1 - before, signal.size),
            _slid(conjugated(signal), g, before, taps.size),
        )

    return with_gradient("convolve", [result], [signal, taps], backward)[0]


def _correlated(name: str, signal: Tensor, taps: Tensor, mode: str) -> Tensor:
    """`taps` slid along a `signal` of their dtype that is at least as long."""
    require_choice(name, "mode", mode, ("full", "same", "valid"))
    if not taps.size:
        raise ValueError(f"{name}: neither vector may be empty")
    reach, dtype = taps.size - 1, signal.dtype
    before = reach if mode == "full" else reach - reach // 2 if mode == "same" else 0
    count = signal.size + (reach if mode == "full" else 0 if mode == "same" else -reach)
    if count == 1:
        return sum_of_products(signal[None], taps, -1)
    if dtype not in ARITHMETIC:
        return _slid(signal, taps, before, count)
    wide = ARITHMETIC[dtype]
    return _slid(signal.astype(wide), taps.astype(wide), before, count).astype(dtype)


def _vectors_of_one_dtype(name: str, a: ArrayLike, v: ArrayLike, least: int) -> list[Tensor]:
    vectors = operands((a, v))
    for vector in vectors:
        require_ndim(name, vector, least, 1)
    return vectors if vectors[0].dtype == vectors[1].dtype else promoted(*vectors)


def convolve(
    a: ArrayLike, v: ArrayLike, /, mode: Literal["full", "same", "valid"] = "full"
) -> Tensor:
    """The convolution of two vectors, by direct sums."""
    a, v = (x if x.ndim else x[None] for x in _vectors_of_one_dtype("convolve", a, v, 0))
    signal, taps = (a, v) if a.size >= v.size else (v, a)
    return _correlated("convolve", signal, taps[::-1], mode)


def correlate(
    a: ArrayLike, v: ArrayLike, /, mode: Literal["full", "same", "valid"] = "valid"
) -> Tensor:
    """The sum of products of `a` with the conjugate of `v`, at each shift between them."""
    a, v = _vectors_of_one_dtype("correlate", a, v, 1)
    if a.size >= v.size:
        return _correlated("correlate", a, conjugated(v), mode)
    return _correlated("correlate", conjugated(v), a, mode)[::-1]
