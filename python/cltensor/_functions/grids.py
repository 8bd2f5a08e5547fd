"""Ranges on a logarithmic scale, and the objects that build grids and joins from a subscript."""

import re
from typing import Any, SupportsIndex

import numpy as np

from .. import _core
from .._base.operands import device_among, fitted, is_several, operand, promoted
from .._base.settings import require_constant
from .._base.typing import ArrayLike, DeviceLike, DTypeLike
from .._core import Tensor
from .creation import arange, linspace
from .join_split import concat, stack
from .repeat_roll_pad import meshgrid
from .shapes import moveaxis, ndim

__all__ = ["c_", "geomspace", "logspace", "mgrid", "ogrid", "r_"]


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`base` to the powers that `linspace` gives."""
    require_constant("the base of logspace", base)
    device = device_among(start, stop, base) if device is None else device
    powers = linspace(start, stop, num, endpoint, device=device)
    if is_several(base):
        powers = powers[(slice(None), *[None] * (ndim(base) + 1 - powers.ndim))]
        values = operand(base, powers.device) ** powers
    else:
        values = _core.host_array(base).item() ** powers
    return _core.asarray(moveaxis(values, 0, axis), dtype)


def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`num` numbers from `start` to `stop`, each a fixed multiple of the one before."""
    require_constant("geomspace", start, stop)
    target = _core.Device(device_among(start, stop) if device is None else device)
    # Python's integers may be too big for any dtype but a float.
    ends = [_core.host_array(float(x) if isinstance(x, int) else x) for x in (start, stop)]
    is_complex = any(np.dtype(each).kind == "c" for each in (dtype, *(x.dtype for x in ends)))
    first, last = (x.astype(complex if is_complex else float) for x in ends)
    sign = np.sign(first)
    if not np.all((first != 0) & (last != 0) & (is_complex or sign == np.sign(last))):
        raise ValueError(f"geomspace: no ratio leads from {start} to {stop}")

    def uploaded(values: Any) -> Tensor:
        return _core.asarray(values, fitted(values.dtype, target), device=target)

    exponents = (uploaded(np.log10(x / sign)) for x in (first, last))
    values = 10.0 ** linspace(next(exponents), next(exponents), num, endpoint) * uploaded(sign)
    if endpoint:
        values[-1:] = uploaded(last)
    values[:1] = uploaded(first)
    return _core.asarray(moveaxis(values, 0, axis), dtype)


def _range(cut: slice) -> Tensor:
    """The numbers that a slice stands for. An imaginary step is a count, with the stop included."""
    if not isinstance(cut, slice):
        raise TypeError(f"a grid is made from slices, not from {type(cut).__name__}")
    start = 0 if cut.start is None else cut.start
    if isinstance(cut.step, complex):
        return linspace(start, cut.stop, int(abs(cut.step)))
    return arange(start, cut.stop, cut.step)


class _Grid:
    """`mgrid[0:3, 0:1:5j]` stacks the coordinates of a grid; `ogrid` gives ones that broadcast."""

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        if not isinstance(key, tuple):
            return _range(key)
        grids = meshgrid(*promoted(*map(_range, key)), sparse=self._sparse, indexing="ij")
        return grids if self._sparse else stack(grids)


def _extended(x: Tensor, least: int, place: int) -> Tensor:
    """`x` with at least `least` axes. Its own start at `place`, or end there if negative."""
    added = max(least - x.ndim, 0)
    before = min(place, added) if place >= 0 else max(added + place + 1, 0)
    return x.reshape((1,) * before + x.shape + (1,) * (added - before))


class _Join:
    """`r_[a, 0, 1:4]` joins tensors, numbers and ranges along the first axis; `c_`, as columns.

    A first string, such as "0,2,1", names the axis, the least number of axes, and the place among
    those of a part that has fewer. "r" and "c" make a vector of the result a row or a column.
    """

    def __init__(self, as_columns: bool) -> None:
        self._as_columns = as_columns

    def __getitem__(self, key: Any) -> Tensor:
        items = key if isinstance(key, tuple) else (key,)
        axis, least, place = (-1, 2, 0) if self._as_columns else (0, 1, -1)
        if items and isinstance(items[0], str) and items[0] in ("r", "c"):
            joined = self[items[1:]]
            return _extended(joined, 2, 0 if items[0] == "c" else -1)
        if items and isinstance(items[0], str):
            if not re.fullmatch(r" *-?\d+ *(, *-?\d+ *){0,2}", items[0]):
                raise ValueError(f"a directive is r, c or one to three integers, not {items[0]!r}")
            given = [int(number) for number in items[0].split(",")]
            (axis, least, place), items = [*given, *(axis, least, place)[len(given) :]], items[1:]
        with _core.Device(device_among(*items)):
            parts = promoted(*(_range(x) if isinstance(x, slice) else x for x in items))
        return concat([_extended(part, least, place) for part in parts], axis)


mgrid, ogrid = _Grid(sparse=False), _Grid(sparse=True)
r_, c_ = _Join(as_columns=False), _Join(as_columns=True)
