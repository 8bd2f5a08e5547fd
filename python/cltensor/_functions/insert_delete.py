"""Inserting, deleting and overwriting elements, and indexing a tensor as if it were flat."""

import operator
from collections.abc import Callable, Iterator
from typing import Any, SupportsIndex

import numpy as np

from .. import _core
from .._array.indexing import index_array
from .._array.offsets import offsets_of, pick, scatter_last
from .._base import dtypes as _dtypes
from .._base.operands import (
    WEAK_TYPES,
    beside,
    operand,
    operand_like,
    replaced,
    require_cast,
    require_choice,
    require_target,
    with_axis,
)
from .._base.typing import ArrayLike, Casting, HostArray
from .._core import Tensor
from .data_types import result_type
from .selection import MODES, Mode, confined, flatnonzero
from .shapes import moveaxis, with_ndim

__all__ = ["copyto", "delete", "insert", "put"]


def delete(x: ArrayLike, /, obj: ArrayLike | slice, axis: SupportsIndex | None = None) -> Tensor:
    """A copy without the slices that the index `obj` selects along `axis`."""
    x, axis = with_axis(beside(x, obj), axis)
    kept = _core.full(x.shape[axis], True, _dtypes.bool, x.device)
    key = obj if isinstance(obj, slice) else index_array(obj)
    if not isinstance(key, slice) and key.dtype.kind == "b" and key.shape != kept.shape:
        raise ValueError(f"delete: a mask must have the shape {kept.shape}, not {key.shape}")
    kept[key] = False
    return pick(x, flatnonzero(kept), axis)


def _places(obj: ArrayLike | slice, length: int) -> HostArray:
    """The index, or the vector of indices, that `insert` is given."""
    if isinstance(obj, slice):
        return np.arange(*obj.indices(length))
    places = np.asarray(index_array(obj))
    if places.dtype.kind == "b" and places.ndim == 1:
        return np.flatnonzero(places)
    if places.ndim > 1 or places.dtype.kind == "b":
        raise ValueError(f"insert: obj must be an integer, a slice or a vector, not {obj!r}")
    return places


def insert(
    x: ArrayLike, /, obj: ArrayLike | slice, values: ArrayLike, axis: SupportsIndex | None = None
) -> Tensor:
    """A copy with `values` before the index, or each of the indices, `obj` along `axis`."""
    x, axis = with_axis(beside(x, obj, values), axis)
    places, length = _places(obj, x.shape[axis]), x.shape[axis]
    if places.size and not -length <= int(places.min()) <= int(places.max()) <= length:
        raise IndexError(f"index {obj} is out of bounds for axis {axis} with size {length}")
    values = with_ndim(operand_like(values, x), x.ndim)
    if places.size == 1:
        values = values if places.ndim else moveaxis(values, 0, axis)
        places = places.repeat(values.shape[axis])
    places = places.astype(np.int64) + length * (places < 0)
    places[places.argsort(kind="stable")] += np.arange(places.size)
    is_old = np.ones(length + places.size, bool)
    is_old[places] = False
    result = _core.empty(replaced(x.shape, axis, is_old.size), x.dtype, x.device)
    leading = (slice(None),) * axis
    result[(*leading, places)], result[(*leading, is_old)] = values, x
    return result


def copyto(
    dst: Tensor,
    src: ArrayLike,
    casting: Casting = "same_kind",
    where: ArrayLike = True,
) -> None:
    """Write `src` to `dst`, at the elements where the mask `where` holds."""
    require_target("copyto", dst)
    if type(src) in WEAK_TYPES:
        dtype = result_type(dst, src)
    else:
        dtype = (src := operand(src, dst.device)).dtype
    require_cast("copyto", dtype, dst.dtype, casting)
    dst[...] = src if where is True else _core.where(where, operand_like(src, dst), dst)


def _flat_comparison(compare: Callable[[Any, Any], Any]) -> Any:
    def method(self: "Flat", other: Any) -> Any:
        return compare(self[:], other[:] if isinstance(other, Flat) else other)

    return method


class Flat:
    """The elements of a tensor in row-major order, to iterate, read and assign by one index.

    Each loop starts from the first element, unless `next` has moved on from it. As in NumPy,
    indexing goes back to the start.
    """

    _rest: Iterator[Tensor] | None = None  # on the class, as the pickles of 0.1 lack it

    def __init__(self, x: Tensor) -> None:
        self._x = x

    def __len__(self) -> int:
        return self._x.size

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self._x.reshape(-1)) if self._rest is None else self._rest

    def __next__(self) -> Tensor:
        self._rest = iter(self)
        return next(self._rest)

    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(
        _flat_comparison,
        (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge),
    )

    @property
    def base(self) -> Tensor:
        """The tensor."""
        return self._x

    def copy(self) -> Tensor:
        """The elements along one axis."""
        return self._x.flatten()

    def __getitem__(self, key: Any) -> Tensor:
        self._rest = None
        chosen = self._x.reshape(-1)[key]
        return chosen.copy() if chosen.ndim else chosen

    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        """As in NumPy, `values` repeat if they are too few."""
        x = self._x
        offsets = offsets_of(x.shape, _core.strides_of(x), x.device).reshape(-1)[key].reshape(-1)
        values = operand_like(values, x).reshape(-1)
        if values.size > 1:
            values = pick(values, _core.iota(offsets.size, x.device) % values.size)
        if values.size:
            scatter_last(x, offsets, values)


def _set_flat(x: Tensor, values: ArrayLike) -> None:
    Flat(x)[:] = values


flat = property(Flat, _set_flat)


def put(x: Tensor, /, ind: ArrayLike, v: ArrayLike, mode: Mode = "raise") -> None:
    """Write `v`, repeated if it is too short, at the row-major indices `ind`."""
    require_target("put", x)
    require_choice("put", "mode", mode, MODES)
    places = index_array(ind)
    if mode != "raise" and x.size:
        places = confined(operand(places, x.device), x.size, mode)
    # Here, as in `take`, bools are the indices 0 and 1, and not a mask.
    Flat(x)[places.astype(_dtypes.int64) if places.dtype.kind == "b" else places] = v
