"""The scan primitive, and the gradients of scans and of products.

None of the gradients divides, so they hold at zeros, and can be differentiated to any order.
"""

import math

from .. import _core
from .._base import dtypes as _dtypes
from .._base.operands import as_result, axis_index, conjugated, replaced, sliced, widened
from .._base.typing import DType, Shape
from .._core import Tensor
from .._tools.custom_gradient import is_tracked, with_gradient

_OPS = {op.__name__: op for op in (_core.add, _core.multiply, _core.maximum, _core.minimum)}

# Kernels compute the narrow dtypes in these.
ARITHMETIC = {
    **dict.fromkeys((_dtypes.bool, _dtypes.int8, _dtypes.int16), _dtypes.int32),
    **dict.fromkeys((_dtypes.uint8, _dtypes.uint16), _dtypes.uint32),
    **dict.fromkeys((_dtypes.float16, _dtypes.bfloat16), _dtypes.float32),
}


def scan(op: str, x: Tensor, axis: int, dtype: DType) -> Tensor:
    """The running "add", "multiply", "maximum" or "minimum" along `axis`, as `dtype`."""
    wide = ARITHMETIC.get(dtype, dtype)
    if dtype == _dtypes.bool and op == "add":
        op = "maximum"
    if x.dtype != wide and not (x.dtype == _dtypes.bool and wide.kind in "iu"):
        x = x.astype(dtype, copy=False).astype(wide, copy=False)
    (result,) = _core.call("scan", (x,), _OPS[op], axis, wide)
    if is_tracked(x):
        result = _with_scan_gradient(op, result, _core.freeze(x), axis_index(axis, x.ndim))
    return result if wide == dtype else result.astype(dtype)


def _with_scan_gradient(op: str, result: Tensor, x: Tensor, axis: int) -> Tensor:
    if op == "add":
        return with_gradient("cumsum", [result], [x], lambda g: _from_the_end("add", g, axis))[0]
    if op == "multiply":
        return with_gradient("cumprod", [result], [x], lambda g: _cumprod_gradient(x, g, axis))[0]
    # Each running extreme came from the latest element so far that equals it. In row-major order,
    # that is the one with the largest offset.
    x = _core.asarray(x, None, "C")
    offsets = _core.iota(x.size, x.device).reshape(x.shape)
    sources = _core.where((x == result) | (x != x), offsets, 0)
    return _core.gather(x, scan("maximum", sources, axis, _dtypes.int64))


def _flipped(x: Tensor, axis: int) -> Tensor:
    return x[(slice(None),) * axis + (slice(None, None, -1),)]


def _from_the_end(op: str, x: Tensor, axis: int) -> Tensor:
    return _flipped(scan(op, _flipped(x, axis), axis, x.dtype), axis)


def _shifted(x: Tensor, axis: int, distance: int, fill: int) -> Tensor:
    """`x` moved towards the start of `axis` by `distance`, with `fill` coming in at the end."""
    moved = _core.full(x.shape, fill, x.dtype, x.device)
    sliced(moved, axis, None, -distance)[...] = sliced(x, axis, distance, None)
    return moved


def _products_after(x: Tensor, axis: int) -> Tensor:
    return _from_the_end("multiply", _shifted(x, axis, 1, 1), axis)


def _products_before(x: Tensor, axis: int) -> Tensor:
    return _flipped(_products_after(_flipped(x, axis), axis), axis)


def _weighted(product: Tensor, weight: Tensor) -> Tensor:
    """Their product, in which a weight of 0 counts for more than a `product` that overflowed."""
    return _core.where(_core.isfinite(product) | (weight != 0), product, 0) * weight


def _cumprod_gradient(x: Tensor, g: Tensor, axis: int) -> Tensor:
    """The product before each element, times s[i] = g[i] + x[i + 1] * s[i + 1]."""
    x = conjugated(x)
    # Each round doubles the number of terms that every s[i] has.
    sums, factors, distance = g, _shifted(x, axis, 1, 0), 1
    while distance < x.shape[axis]:
        sums = sums + _weighted(factors, _shifted(sums, axis, distance, 0))
        factors = factors * _shifted(factors, axis, distance, 0)
        distance *= 2
    return _weighted(_products_before(x, axis), sums)


def with_product_gradient(result: Tensor, x: Tensor, axes: Shape) -> Tensor:
    """`result`, the product of `x` over `axes`, with the product of the others as its gradient."""
    wide = widened(result)
    x = _core.freeze(x.astype(wide.dtype, copy=False))
    order = [axis for axis in range(x.ndim) if axis not in axes] + list(axes)
    last = x.ndim - len(axes)

    def backward(g: Tensor) -> Tensor:
        moved = _core.permute_dims(conjugated(x), order)
        rows = moved.reshape((*moved.shape[:last], math.prod(moved.shape[last:])))
        others = _products_before(rows, last) * _products_after(rows, last)
        gradient = _weighted(others, g.reshape(replaced(rows.shape, last, 1))).reshape(moved.shape)
        return _core.permute_dims(gradient, [order.index(axis) for axis in range(x.ndim)])

    (wide,) = with_gradient("prod", [wide], [x], backward)
    return as_result(wide.astype(result.dtype, copy=False))
