"""The methods `reduce`, `accumulate`, `reduceat`, `outer` and `at` of the elementwise functions."""

from typing import Any, SupportsIndex

from .. import _core
from .._base.dtypes import int64
from .._base.operands import (
    WEAK_TYPES,
    as_result,
    axis_index,
    axis_tuple,
    beside,
    dtype_for,
    is_several,
    operand,
    operands,
    promoted,
    require_cast,
    require_target,
    written,
)
from .._base.typing import ArrayLike, Axes, DTypeLike
from .._core import Tensor, ufunc
from .._functions import folds
from .._functions.cumulative import accumulated, total_dtype
from .._functions.masked_reductions import chosen, folded
from .._functions.segments import reduce_segments
from .indexing import assigned_value

# These have kernels of their own; `folds` serves the others.
_COMBINING = ("add", "multiply", "maximum", "minimum")

_REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "logical_and": "all",
    "logical_or": "any",
}


def _binary_name(function: ufunc, method: str) -> Any:
    if function.nin != 2:
        raise ValueError(f"{function.__name__}.{method} needs a function of two operands")
    return function.__name__


def reduce(
    function: ufunc,
    /,
    array: ArrayLike,
    axis: Axes = 0,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Tensor:
    """Combine the elements along `axis` that `where` chooses, and `initial` if it is given."""
    if (name := _binary_name(function, "reduce")) not in _REDUCTIONS:
        x = folds.foldable(function, beside(array, out), dtype)
        if initial is not None and is_several(initial):
            raise ValueError(f"{name}.reduce: initial must be one number")
        axes = () if not x.ndim and axis in (0, -1) else axis_tuple(axis, x.ndim)
        mask = None if where is True else chosen(name, where, x)
        total = folds.reduced(function, x, axes, initial, mask)
        if keepdims:
            total = total.reshape([1 if i in axes else n for i, n in enumerate(x.shape)])
        return written(name, as_result(total), out)
    name = _REDUCTIONS[name]
    x = _core.asarray(array, None if name in ("sum", "prod") else dtype)
    if name in ("sum", "prod"):
        dtype = dtype_for(out, dtype, x)
    return written(name, folded(name, x, axis, dtype, keepdims, initial, where), out)


def accumulate(
    function: ufunc,
    /,
    array: ArrayLike,
    axis: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The running combination along `axis`."""
    name, x = _binary_name(function, "accumulate"), _core.asarray(array)
    if not x.ndim:
        raise TypeError(f"{name}.accumulate needs a tensor with an axis")
    axis = axis_index(axis, x.ndim)
    if name not in _COMBINING:
        return written(name, folds.scanned(function, folds.foldable(function, x, dtype), axis), out)
    return written(name, accumulated(name, x, axis, dtype_for(out, dtype, x)), out)


def reduceat(
    function: ufunc,
    /,
    array: ArrayLike,
    indices: ArrayLike,
    axis: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Combine the elements along `axis` from each of `indices` up to the next, or to the end.

    Where the next is no higher, the result is the one element at the index.
    """
    name, x = _binary_name(function, "reduceat"), beside(array, indices, out)
    if not x.ndim:
        raise TypeError(f"{name}.reduceat needs a tensor with an axis")
    axis = axis_index(axis, x.ndim)
    starts = indices if isinstance(indices, Tensor) else _core.host_array(indices)
    if starts.size and starts.dtype.kind not in "biu":
        raise TypeError(f"{name}.reduceat: indices must be integers, not {starts.dtype}")
    if starts.ndim != 1:
        raise ValueError(f"{name}.reduceat: indices must be a vector, not of shape {starts.shape}")
    starts = operand(starts if starts.size else starts.astype(int64), x.device)
    starts = starts.astype(int64) if starts.dtype.kind == "b" else starts
    if not _core.are_within((starts, 0, x.shape[axis] - 1)):
        index = int(starts.min() if starts.min() < 0 else starts.max())
        raise IndexError(f"index {index} out-of-bounds in {name}.reduceat [0, {x.shape[axis]})")

    if name not in _COMBINING:
        x = folds.foldable(function, x, dtype)
        return written(name, folds.segmented(function, x, starts.astype(int64), axis), out)
    dtype = total_dtype(name, x, dtype_for(out, dtype, x))
    totals = reduce_segments(function, x, starts.astype(int64, copy=False), axis, dtype)
    return written(name, totals, out)


def outer(function: ufunc, a: ArrayLike, b: ArrayLike, /, **options: Any) -> Tensor:
    """The function, with its `options`, of every pair of an element of `a` and one of `b`."""
    _binary_name(function, "outer")
    a, b = operands((a, b))
    return function(a.reshape(a.shape + (1,) * b.ndim), b, **options)


def at(function: ufunc, a: Tensor, indices: object, b: ArrayLike | None = None, /) -> None:
    """Update `a[indices]` in place, with any second operand `b`, each time an index occurs."""
    name: Any = function.__name__
    require_target(f"{name}.at", a)
    if function.nin != 1 + (b is not None):
        raise ValueError(f"{name}.at needs as many operands as {name}, which takes {function.nin}")
    view, offsets = _core.locate(a, indices)
    if b is None:
        folds.scattered(function, view, offsets)
    elif name in _COMBINING or name == "subtract":
        values = b if isinstance(b, Tensor) and b.dtype == a.dtype else promoted(a, b)[1]
        require_cast(f"{name}.at", values.dtype, a.dtype)
        if name == "subtract":
            name, values = "add", -values
        _core.scatter(view, offsets, assigned_value(values, a), name)
    else:
        second = b if type(b) in WEAK_TYPES else operand(b, a.device)
        folds.scattered(function, view, offsets, second)
