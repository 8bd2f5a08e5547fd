"""Diagonals and triangles of matrices."""

import operator
from typing import Literal, SupportsIndex

from .. import _core
from .._array.offsets import pick
from .._base.operands import device_like, memory_order, operand_like, require_ndim, require_target
from .._base.typing import ArrayLike, DeviceLike, DTypeLike
from .._core import Tensor
from .creation import arange
from .insert_delete import Flat
from .selection import nonzero
from .shapes import diagonal, diagonal_view

__all__ = [
    "diag",
    "diag_indices",
    "eye",
    "fill_diagonal",
    "identity",
    "trace",
    "tri",
    "tril",
    "tril_indices",
    "triu",
    "triu_indices",
]


def _height(rows: SupportsIndex, columns: SupportsIndex | None, device: DeviceLike) -> Tensor:
    """How far above the main diagonal each element of a matrix is."""
    across = _core.iota(rows if columns is None else columns, device)
    return across - _core.iota(rows, across.device).reshape(rows, 1)


def eye(
    N: SupportsIndex,
    M: SupportsIndex | None = None,
    k: SupportsIndex = 0,
    dtype: DTypeLike | None = None,
    order: Literal["C", "F"] = "C",
    *,
    device: DeviceLike = None,
    like: Tensor | None = None,
) -> Tensor:
    """An `N` by `M` matrix of zeros, with ones on the diagonal `k` places above the main one."""
    mask = _height(N, M, device_like("eye", like, device)) == operator.index(k)
    return mask.astype(float if dtype is None else dtype, memory_order("eye", order, "CF"))


def identity(
    n: SupportsIndex,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    like: Tensor | None = None,
) -> Tensor:
    """The identity matrix of order `n`."""
    return eye(n, dtype=dtype, device=device, like=like)


def tri(
    N: SupportsIndex,
    M: SupportsIndex | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    like: Tensor | None = None,
) -> Tensor:
    """A matrix with ones at and below diagonal `k`, and zeros above."""
    mask = _height(N, M, device_like("tri", like, device)) <= operator.index(k)
    return mask.astype(float if dtype is None else dtype, "C")


def _height_in(name: str, x: Tensor) -> Tensor:
    require_ndim(name, x, 1)
    return _height(x.shape[-2:][0], x.shape[-1], x.device)


def tril(x: ArrayLike, /, k: int = 0) -> Tensor:
    """A copy of each matrix with zeros above diagonal `k`."""
    x = _core.asarray(x)
    return _core.where(_height_in("tril", x) <= operator.index(k), x, False)


def triu(x: ArrayLike, /, k: int = 0) -> Tensor:
    """A copy of each matrix with zeros below diagonal `k`."""
    x = _core.asarray(x)
    return _core.where(_height_in("triu", x) >= operator.index(k), x, False)


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """The rows and columns of the elements at and below diagonal `k` of an `n` by `m` matrix."""
    return nonzero(_height(n, m, None) <= operator.index(k))


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """The rows and columns of the elements at and above diagonal `k` of an `n` by `m` matrix."""
    return nonzero(_height(n, m, None) >= operator.index(k))


def diag_indices(n: int, ndim: int = 2) -> tuple[Tensor, ...]:
    """The indices of the main diagonal of `ndim` axes of length `n`."""
    return (arange(n),) * ndim


def diag(x: ArrayLike, /, k: int = 0) -> Tensor:
    """Diagonal `k` of a matrix as a read-only view, or a matrix with a vector on that diagonal."""
    x, k = _core.asarray(x), operator.index(k)
    require_ndim("diag", x, 1, 2)
    if x.ndim == 2:
        return diagonal(x, k)
    matrix = _core.full((x.size + abs(k),) * 2, 0, x.dtype, x.device)
    diagonal_view(matrix, k)[...] = x
    return matrix


def fill_diagonal(x: Tensor, /, val: ArrayLike, wrap: bool = False) -> None:
    """Write `val`, repeated if it is too short, at the elements whose indices are all equal.

    With `wrap`, the diagonal of a tall matrix skips a row and starts again.
    """
    require_target("fill_diagonal", x)
    require_ndim("fill_diagonal", x, 2)
    if x.ndim > 2 and len(set(x.shape)) > 1:
        raise ValueError(f"fill_diagonal: the axes of {x.shape} must be equally long")
    if wrap and len(x) > x.shape[1]:
        Flat(x)[:: x.shape[1] + 1] = val
        return
    length, values = min(x.shape), operand_like(val, x).reshape(-1)
    if values.size > 1 and values.size != length:
        values = pick(values, _core.iota(length, x.device) % values.size)
    if values.size:
        _core.restride(x, (length,), (sum(_core.strides_of(x)),))[...] = values


def trace(
    x: ArrayLike,
    /,
    offset: SupportsIndex = 0,
    axis1: SupportsIndex = 0,
    axis2: SupportsIndex = 1,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The sum along a diagonal."""
    return diagonal(x, offset, axis1, axis2).sum(-1, dtype, out)
