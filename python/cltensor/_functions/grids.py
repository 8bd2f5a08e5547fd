"""Ranges on a logarithmic scale, and the objects that build grids and joins from a subscript."""

import math
from typing import Any, SupportsIndex

from .. import _core
from .._base.operands import device_among, promoted
from .._base.settings import require_constant
from .._base.typing import ArrayLike, DeviceLike, DTypeLike
from .._core import Tensor
from .creation import arange, linspace
from .join_split import concat, stack
from .repeat_roll_pad import meshgrid
from .shapes import with_ndim

__all__ = ["c_", "geomspace", "logspace", "mgrid", "ogrid", "r_"]


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`base` to the powers that `linspace` gives."""
    require_constant("the base of logspace", base)
    return _core.asarray(float(base) ** linspace(start, stop, num, endpoint, device=device), dtype)


def geomspace(
    start: float,
    stop: float,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Tensor:
    """`num` numbers from `start` to `stop`, each a fixed multiple of the one before."""
    require_constant("geomspace", start, stop)
    start, stop = float(start), float(stop)
    if not (min(start, stop) > 0 or max(start, stop) < 0):
        raise ValueError(f"geomspace: no ratio leads from {start} to {stop}")
    sizes = logspace(math.log10(abs(start)), math.log10(abs(stop)), num, endpoint, device=device)
    values = _core.copysign(sizes, start)
    if endpoint:
        values[-1:] = stop
    values[:1] = start
    return _core.asarray(values, dtype)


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


class _Join:
    """`r_[a, 0, 1:4]` joins tensors, numbers and ranges along the first axis; `c_`, as columns."""

    def __init__(self, as_columns: bool) -> None:
        self._as_columns = as_columns

    def __getitem__(self, key: Any) -> Tensor:
        items = key if isinstance(key, tuple) else (key,)
        if any(isinstance(item, str) for item in items):
            raise ValueError("r_ and c_ take no directive: use concat with an axis")
        with _core.Device(device_among(*items)):
            parts = promoted(*(_range(x) if isinstance(x, slice) else x for x in items))
        if self._as_columns:
            return concat([part if part.ndim > 1 else part.reshape(-1, 1) for part in parts], -1)
        return concat([with_ndim(part, 1) for part in parts])


mgrid, ogrid = _Grid(sparse=False), _Grid(sparse=True)
r_, c_ = _Join(as_columns=False), _Join(as_columns=True)
