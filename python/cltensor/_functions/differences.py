"""What follows from the differences of neighbours: slopes, steps and unwrapped phases."""

import math
from typing import Any, Literal, SupportsIndex

from .. import _core
from .._array.offsets import along
from .._base.operands import (
    axis_index,
    axis_tuple,
    beside,
    floating,
    is_inexact,
    is_several,
    operand,
    operand_like,
    promoted,
    require_cast,
    sliced,
    widened,
)
from .._base.settings import require_constant
from .._base.typing import ArrayLike, Axes
from .._core import Tensor
from .cumulative import diff
from .join_split import concat

__all__ = ["ediff1d", "gradient", "unwrap"]


def _even_slopes(f: Tensor, axis: int, spacing: float, edge_order: int) -> list[Tensor]:
    """The slopes at the first element, at the inner ones and at the last."""

    def at(index: int) -> Tensor:
        return sliced(f, axis, index, index + 1 or None)

    central = (sliced(f, axis, 2, None) - sliced(f, axis, None, -2)) / (2 * spacing)
    if edge_order == 1:
        return [(at(1) - at(0)) / spacing, central, (at(-1) - at(-2)) / spacing]
    first = (2 * (at(1) - at(0)) - (at(2) - at(0)) / 2) / spacing
    last = (2 * (at(-1) - at(-2)) - (at(-1) - at(-3)) / 2) / spacing
    return [first, central, last]


def _uneven_slopes(f: Tensor, axis: int, places: Tensor, edge_order: int) -> list[Tensor]:
    """As `_even_slopes`, from the parabola through each three neighbours at `places`."""
    if places.shape != (f.shape[axis],):
        raise ValueError(
            f"gradient: coordinates of shape {places.shape} do not fit axis {axis} of {f.shape}"
        )
    widths = diff(widened(floating(places)))
    before, after = along(widths[:-1], axis, f.ndim), along(widths[1:], axis, f.ndim)
    span, chords = before + after, diff(f, axis=axis) / along(widths, axis, f.ndim)
    left, right = sliced(chords, axis, None, -1), sliced(chords, axis, 1, None)
    # Evenly spaced, the middle element has no weight, and must not count even if it is NaN.
    skips = (widths == widths[0]).all() & ~_core.isfinite(sliced(f, axis, 1, -1))
    across = (sliced(f, axis, 2, None) - sliced(f, axis, None, -2)) / span
    central = _core.where(skips, across, (after * left + before * right) / span)
    if edge_order == 2:
        bend = (right - left) / span
        left, right = left - before * bend, right + after * bend
    else:
        left = right = chords
    return [sliced(left, axis, None, 1), central, sliced(right, axis, -1, None)]


def _slopes(f: Tensor, axis: int, spacing: Any, edge_order: int) -> Tensor:
    if f.shape[axis] <= edge_order:
        least = edge_order + 1
        raise ValueError(f"gradient: axis {axis} of {f.shape} needs at least {least} elements")
    if is_several(spacing):
        parts = _uneven_slopes(widened(f), axis, operand(spacing, f.device), edge_order)
    else:
        require_constant("the spacing of gradient", spacing)
        parts = _even_slopes(f, axis, float(spacing), edge_order)
    return concat([part.astype(f.dtype, copy=False) for part in parts], axis)


def gradient(
    f: ArrayLike, /, *spacings: ArrayLike, axis: Axes = None, edge_order: Literal[1, 2] = 1
) -> Any:
    """Central differences along each of `axis`: a tensor, or a tuple of them.

    `spacings` is one number for all axes, or for each a number or the coordinates along it.
    """
    f = floating(beside(f, *spacings))
    axes = axis_tuple(axis, f.ndim)
    if edge_order not in (1, 2):
        raise ValueError(f"gradient: edge_order must be 1 or 2, not {edge_order}")
    if len(spacings) <= 1 and not any(map(is_several, spacings)):
        spacings = (spacings or (1.0,)) * len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"gradient: {len(spacings)} spacings do not fit {len(axes)} axes")
    slopes = [_slopes(f, *pair, edge_order) for pair in zip(axes, spacings, strict=True)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def ediff1d(
    ary: ArrayLike, to_end: ArrayLike | None = None, to_begin: ArrayLike | None = None
) -> Tensor:
    """The differences of the flattened tensor, after `to_begin` and before `to_end`."""
    x = beside(ary, to_end, to_begin).reshape(-1)

    def extra(values: ArrayLike | None) -> list[Tensor]:
        if values is None:
            return []
        require_cast("ediff1d", operand(values, x.device).dtype, x.dtype)
        return [operand_like(values, x).reshape(-1)]

    return concat([*extra(to_begin), x[1:] - x[:-1], *extra(to_end)])


def unwrap(
    p: ArrayLike,
    discont: float | None = None,
    axis: SupportsIndex = -1,
    *,
    period: float = math.tau,
) -> Tensor:
    """`p`, with each step along `axis` of at least `discont` shortened by whole periods."""
    p, whole = promoted(_core.asarray(p), period)
    axis = axis_index(axis, p.ndim)
    if p.dtype.kind in "buc":
        raise TypeError(f"unwrap needs real numbers that can be negative, not {p.dtype}")
    steps = diff(p.detach(), axis=axis)
    half = whole / 2 if is_inexact(p) else whole // 2
    short = (steps + half) % whole - half
    if is_inexact(p) or period % 2 == 0:  # a step of half a period keeps its direction
        short = _core.where((short == -half) & (steps > 0), half, short)
    is_small = abs(steps) < (period / 2 if discont is None else discont)
    corrections = _core.where(is_small, 0, short - steps).cumsum(axis, p.dtype)
    return concat((sliced(p, axis, None, 1), sliced(p, axis, 1, None) + corrections), axis)
