"""Running sums and products along an axis, differences, and integrals."""

from typing import SupportsIndex

from .. import _core
from .._array.offsets import along
from .._base import dtypes as _dtypes
from .._base.operands import (
    axis_index,
    beside,
    dtype_for,
    operand,
    replaced,
    require_ndim,
    sliced,
    with_axis,
    written,
)
from .._base.typing import ArrayLike, DType, DTypeLike
from .._core import Tensor
from .join_split import concat
from .scans import scan

__all__ = [
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "diff",
    "trapezoid",
]

_TOTAL_DTYPES = {"b": _dtypes.int64, "i": _dtypes.int64, "u": _dtypes.uint64}


def total_dtype(op: str, x: Tensor, dtype: DTypeLike | None) -> DType:
    """`dtype`, or by default a reduction's: sums and products of integers take 64 bits."""
    if dtype is None:
        return _TOTAL_DTYPES.get(x.dtype.kind, x.dtype) if op in ("add", "multiply") else x.dtype
    return _core.full((), 0, dtype, x.device).dtype


def accumulated(op: str, x: Tensor, axis: int, dtype: DTypeLike | None) -> Tensor:
    """A scan by `op`."""
    return scan(op, x, axis, total_dtype(op, x, dtype))


def _running(
    op: str, x: ArrayLike, axis: SupportsIndex | None, dtype: DTypeLike | None, out: Tensor | None
) -> Tensor:
    """The scan in the dtype that suits `out`, but not yet written to it."""
    x, axis = with_axis(beside(x, out), axis)
    return accumulated(op, x, axis, dtype_for(out, dtype, x))


def cumsum(
    x: ArrayLike,
    /,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The running sum along `axis`, or of the flattened tensor."""
    return written("cumsum", _running("add", x, axis, dtype, out), out)


def cumprod(
    x: ArrayLike,
    /,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The running product along `axis`, or of the flattened tensor."""
    return written("cumprod", _running("multiply", x, axis, dtype, out), out)


def _cumulative(
    op: str,
    x: ArrayLike,
    axis: SupportsIndex | None,
    dtype: DTypeLike | None,
    out: Tensor | None,
    initial: int | None,
) -> Tensor:
    x = beside(x, out)
    if axis is None and x.ndim > 1:
        raise ValueError(f"a running total of shape {x.shape} needs an axis")
    x, axis = with_axis(x, axis)
    totals = _running(op, x, axis, dtype, out)
    if initial is not None:
        first = _core.full(replaced(x.shape, axis, 1), initial, totals.dtype, x.device)
        totals = concat((first, totals), axis)
    return written("a running total", totals, out)


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The running sum along `axis`, which a vector need not name; on request from 0."""
    return _cumulative("add", x, axis, dtype, out, 0 if include_initial else None)


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The running product along `axis`, which a vector need not name; on request from 1."""
    return _cumulative("multiply", x, axis, dtype, out, 1 if include_initial else None)


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: SupportsIndex = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Tensor:
    """The `n`th difference along `axis`, after `prepend` and `append` are joined to its ends."""
    x = beside(x, prepend, append)
    if n < 0:
        raise ValueError(f"diff: the order cannot be negative, but is {n}")
    if n == 0:
        return x
    require_ndim("diff", x, 1)
    axis = axis_index(axis, x.ndim)
    if prepend is not None or append is not None:
        parts = [operand(part, x.device) for part in (prepend, x, append) if part is not None]
        end = replaced(x.shape, axis, 1)
        x = concat([part if part.ndim else _core.broadcast_to(part, end) for part in parts], axis)
    difference = _core.not_equal if x.dtype.kind == "b" else _core.subtract
    for _ in range(min(n, x.shape[axis])):
        x = difference(sliced(x, axis, 1, None), sliced(x, axis, None, -1))
    return x


def trapezoid(
    y: ArrayLike, /, x: ArrayLike | None = None, dx: float = 1.0, axis: SupportsIndex = -1
) -> Tensor:
    """The integral along `axis` by the trapezoid rule, for samples at `x` or `dx` apart."""
    y = beside(y, x, dx)
    axis = axis_index(axis, y.ndim)
    widths: Tensor | float = dx
    if x is not None:
        x = operand(x, y.device)
        widths = along(diff(x), axis, y.ndim) if x.ndim == 1 else diff(x, axis=axis)
    return (widths * (sliced(y, axis, 1, None) + sliced(y, axis, None, -1)) / 2.0).sum(axis)
