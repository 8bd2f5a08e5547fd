"""Products of vectors, matrices and tensors, through `matmul` or as fused sums."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, SupportsIndex

from .. import _core
from .._base.operands import (
    as_result,
    axis_index,
    axis_tuple,
    conjugated,
    is_several,
    operands,
    promoted,
    require_choice,
    require_ndim,
    widened,
    written,
)
from .._base.typing import ArrayLike, Axes, ShapeLike
from .._core import Tensor
from .join_split import concat, stack
from .repeat_roll_pad import pad
from .shapes import moveaxis, sliding_window_view, with_ndim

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
    "vecdot",
]


def sum_of_products(a: Tensor, b: Tensor, axes: Axes) -> Tensor:
    """Multiply tensors of one dtype and sum over `axes`, in one launch and with one rounding."""
    products = widened(a) * widened(b)
    if a.dtype.kind == "b":
        return products.any(axes)
    return products.sum(axes, products.dtype).astype(a.dtype, copy=False)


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


def _vectors(name: str, x1: ArrayLike, x2: ArrayLike, axis: SupportsIndex) -> tuple[Tensor, Tensor]:
    """Both operands in one dtype, with `axis`, whose lengths must agree, last."""
    a, b = promoted(*operands((x1, x2)))
    if a.shape[axis_index(axis, a.ndim)] != b.shape[axis_index(axis, b.ndim)]:
        raise ValueError(f"{name}: shapes {a.shape} and {b.shape} differ along axis {axis}")
    return moveaxis(a, axis, -1), moveaxis(b, axis, -1)


def vecdot(
    x1: ArrayLike, x2: ArrayLike, /, out: Tensor | None = None, *, axis: SupportsIndex = -1
) -> Tensor:
    """The dot products of the vectors along `axis`, those of `x1` conjugated."""
    a, b = _vectors("vecdot", x1, x2, axis)
    return written("vecdot", sum_of_products(conjugated(a), b, -1), out)


def vdot(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The dot product of the flattened tensors, the first conjugated."""
    return vecdot(*(x.reshape(-1) for x in operands((a, b))))


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: SupportsIndex = -1) -> Tensor:
    """The cross products of the vectors of three elements along `axis`."""
    a, b = _vectors("cross", x1, x2, axis)
    if a.shape[-1] != 3:
        raise ValueError(f"cross: vectors must have 3 elements, not {a.shape[-1]}")
    pairs = (1, 2), (2, 0), (0, 1)
    return stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in pairs], axis)


def kron(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The Kronecker product: a copy of `b` scaled by each element of `a`, laid out in blocks."""
    a, b = operands((a, b))
    a, b = with_ndim(a, b.ndim), with_ndim(b, a.ndim)
    blocks = a[(slice(None), None) * a.ndim] * b[(None, slice(None)) * b.ndim]
    return blocks.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


def _slid(signal: Tensor, kernel: Tensor, before: int = 0, after: int = 0) -> Iterator[Tensor]:
    """`kernel` along `signal`, from `before` places ahead of it to `after` places past its end.

    The sums come in pieces, as no tensor of products may exceed a buffer, even if never stored.
    """
    inside = None
    if before or after:
        # What overhangs is left out, since the padding times an infinity would be NaN.
        places = _core.iota(before + signal.size + after, signal.device) - before
        inside = sliding_window_view((places >= 0) & (places < signal.size), kernel.size)
        signal = pad(signal, (before, after))
    windows = sliding_window_view(signal, kernel.size)
    rows = max(signal.device.max_buffer_bytes // widened(kernel).nbytes, 1)
    for start in range(0, len(windows), rows):
        piece = slice(start, start + rows)
        weights = kernel if inside is None else _core.where(inside[piece], kernel, False)
        yield sum_of_products(windows[piece], weights, -1)


def convolve(
    a: ArrayLike, v: ArrayLike, /, mode: Literal["full", "same", "valid"] = "full"
) -> Tensor:
    """The convolution of two vectors, by direct sums."""
    require_choice("convolve", "mode", mode, ("full", "same", "valid"))
    vectors = [with_ndim(x, 1) for x in promoted(*operands((a, v)))]
    for vector in vectors:
        require_ndim("convolve", vector, 1, 1)
    signal, kernel = sorted(vectors, key=len, reverse=True)
    if not kernel.size:
        raise ValueError("convolve: neither vector may be empty")
    kernel, reach = kernel[::-1], kernel.size - 1
    before, after = (reach, reach) if mode == "full" else (reach - reach // 2, reach // 2)
    parts = [*_slid(signal, kernel)]
    if mode != "valid" and before:
        parts[:0] = _slid(signal[:reach], kernel, before=before)
    if mode != "valid" and after:
        parts += _slid(signal[-reach:], kernel, after=after)
    return concat(parts) if len(parts) > 1 else parts[0]


def correlate(
    a: ArrayLike, v: ArrayLike, /, mode: Literal["full", "same", "valid"] = "valid"
) -> Tensor:
    """The sum of products of `a` with the conjugate of `v`, at each shift between them."""
    a, v = operands((a, v))
    for vector in a, v:
        require_ndim("correlate", vector, 1, 1)
    if a.size >= v.size:
        return convolve(a, conjugated(v)[::-1], mode)
    return convolve(conjugated(v), a[::-1], mode)[::-1]
