"""Interpolation on a rectilinear grid: a search along each axis, and then fused gathers."""

import functools
import importlib
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _core
from ..._array.offsets import spread
from ..._base.operands import (
    beside,
    casts_within_kind,
    floating,
    operand,
    require_choice,
)
from ..._base.typing import ArrayLike, Shape
from ..._core import Tensor
from ..._functions.sorting import searchsorted
from ..._interop.fallback import on_host

_NAME = "RegularGridInterpolator"
_ON_THE_DEVICE = ("linear", "nearest")
_METHODS = (
    *_ON_THE_DEVICE,
    *("slinear", "cubic", "quintic", "pchip", "slinear_legacy", "cubic_legacy", "quintic_legacy"),
)


def _cell(grid: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The grid points before and after each of `c`, and how far it lies from one to the other."""
    if grid.size == 1:
        only = _core.full(c.shape, 0, np.dtype(np.int64), c.device)
        return only, only, _core.full(c.shape, 0, c.dtype, c.device)
    low = searchsorted(grid[1:-1], c, "right")
    high, start = low + 1, _core.gather(grid, low)
    return low, high, (c - start) / (_core.gather(grid, high) - start)


class RegularGridInterpolator:
    """A function that interpolates `values`, which are given at every point of a grid.

    `points` has the coordinates along each of their first axes, which rise or fall. The methods
    "linear" and "nearest" run on the device, and the others in SciPy, on the host.
    """

    def __init__(
        self,
        points: Sequence[ArrayLike],
        values: ArrayLike,
        method: str = "linear",
        bounds_error: bool = True,
        fill_value: Any = np.nan,
        *,
        solver: Any = None,
        solver_args: dict[str, Any] | None = None,
    ) -> None:
        require_choice(_NAME, "method", method, _METHODS)
        if method in _ON_THE_DEVICE and (solver is not None or solver_args):
            raise ValueError(f"{_NAME}: method {method!r} takes no solver")
        table = floating(beside(values, *points))
        if len(points) > table.ndim:
            raise ValueError(f"{_NAME}: {len(points)} axes of points for values of {table.shape}")
        if fill_value is not None and not casts_within_kind(
            np.asarray(fill_value).dtype, table.dtype
        ):
            raise ValueError(f"{_NAME}: fill_value {fill_value!r} does not fit {table.dtype}")
        grid, self._bounds = [], []
        for axis, given in enumerate(points):
            line = np.asarray(given, table.device._default_float)
            if line.shape != (table.shape[axis],) or not line.size:
                raise ValueError(
                    f"{_NAME}: points of shape {line.shape} for {table.shape[axis]} values in "
                    f"dimension {axis}"
                )
            if line[0] > line[-1]:
                line, table = line[::-1], table[(*(slice(None),) * axis, slice(None, None, -1))]
            if not (line[1:] > line[:-1]).all():
                raise ValueError(
                    f"{_NAME}: the points in dimension {axis} must be strictly ascending or "
                    "descending"
                )
            grid.append(operand(line.copy(), table.device))
            self._bounds.append((float(line[0]), float(line[-1])))
        self.grid, self.values = tuple(grid), table
        self.method, self.bounds_error, self.fill_value = method, bounds_error, fill_value
        self._solver = dict(solver=solver, solver_args=solver_args)
        self._scipys: Any = None

    def __call__(self, xi: Any, method: str | None = None, *, nu: Any = None) -> Tensor:
        """The values at `xi`: points along its last axis, or a tuple of coordinates."""
        method = self.method if method is None else method
        require_choice(_NAME, "method", method, _METHODS)
        if method not in _ON_THE_DEVICE:
            result = on_host(self._in_scipy, f"{_NAME} with method {method!r}")(
                self.grid, self.values, xi, method, nu
            )
            return _core.asarray(result, device=self.values.device)
        if nu is not None:
            raise ValueError(f"{_NAME}: method {method!r} has no derivatives")
        coordinates, shape = self._coordinates(xi)
        bounded = list(zip(coordinates, self._bounds, strict=True))
        if self.bounds_error:
            self._require_inside([(c >= low) & (c <= high) for c, (low, high) in bounded])
        cells = [_cell(line, c) for line, c in zip(self.grid, coordinates, strict=True)]
        if method == "nearest":
            result = self._at([_core.where(share <= 0.5, low, high) for low, high, share in cells])
        else:
            sides = [((low, 1 - share), (high, share)) for low, high, share in cells]
            result = functools.reduce(_core.add, map(self._weighted, itertools.product(*sides)))

        if not self.bounds_error:
            if self.fill_value is not None:
                outside = [(c < low) | (c > high) for c, (low, high) in bounded]
                result = self._replaced(result, outside, self.fill_value)
            result = self._replaced(result, [_core.isnan(c) for c in coordinates], np.nan)
        return result.reshape(shape + self.values.shape[len(self.grid) :])

    def _in_scipy(self, grid: Any, values: Any, xi: Any, method: str, nu: Any) -> Any:
        if self._scipys is None:  # It is kept, since making it solves for a spline.
            make = importlib.import_module("scipy.interpolate").RegularGridInterpolator
            self._scipys = make(grid, values, self.method, **self._solver)
        self._scipys.bounds_error, self._scipys.fill_value = self.bounds_error, self.fill_value
        return self._scipys(xi, method, nu=nu)

    def _uploaded(self, c: ArrayLike) -> Tensor:
        device = self.values.device
        return (
            c if isinstance(c, Tensor) else _core.asarray(c, device._default_float, device=device)
        )

    def _coordinates(self, xi: Any) -> tuple[list[Tensor], Shape]:
        """A vector for each axis of the grid, and the shape in which the points were given."""
        device, ndim = self.values.device, len(self.grid)
        if isinstance(xi, tuple) and len(xi) > 1:
            rows = [self._uploaded(c) for c in xi]
            shape = np.broadcast_shapes(*(row.shape for row in rows))
            rows = [_core.broadcast_to(row, shape) for row in rows]
        else:
            points = self._uploaded(xi[0] if isinstance(xi, tuple) and xi else xi)
            if points.ndim == 1 and points.size % ndim == 0:
                points = points.reshape(-1, ndim)
            points = points if points.ndim else points[None]
            rows, shape = [points[..., i] for i in range(points.shape[-1])], points.shape[:-1]
        if len(rows) != ndim:
            raise ValueError(f"{_NAME}: points have dimension {len(rows)}, but the grid has {ndim}")
        return [row.astype(device._default_float).reshape(-1) for row in rows], shape

    def _require_inside(self, inside: list[Tensor]) -> None:
        if not functools.reduce(_core.logical_and, inside).all():
            axis = next(axis for axis, each in enumerate(inside) if not each.all())
            raise ValueError(f"{_NAME}: a point is out of bounds in dimension {axis}")

    def _per_point(self, vector: Tensor) -> Tensor:
        return vector.reshape(vector.shape + (1,) * (self.values.ndim - len(self.grid)))

    def _at(self, indices: Sequence[Tensor]) -> Tensor:
        strides = _core.strides_of(self.values)
        offsets = functools.reduce(_core.add, (i * strides[n] for n, i in enumerate(indices)))
        return _core.gather(self.values, spread(self.values, offsets, range(len(indices)), 0))

    def _weighted(self, corner: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        indices, weights = zip(*corner, strict=True)
        return self._at(indices) * self._per_point(functools.reduce(_core.multiply, weights))

    def _replaced(self, result: Tensor, conditions: list[Tensor], value: Any) -> Tensor:
        chosen = self._per_point(functools.reduce(_core.logical_or, conditions))
        return _core.where(chosen, _core.asarray(value, result.dtype, device=result.device), result)
