"""Weighted sums of neighbours.

Terms are added in SciPy's order, so that float64 sums have its bits, and integers its rounding.
"""

from typing import Any

import numpy as np

from ... import _core
from ..._base.operands import conjugated, sliced
from ..._base.typing import DType, HostArray, Shape
from ..._core import Tensor
from ..._functions.products import correlate
from ._windows import neighbours

# Beyond this, a sum of views no longer fits one kernel, and the primitive is faster.
_MOST_FUSED_TAPS = 60
_NEGLIGIBLE = 2.0**-52  # a weight, as in SciPy


def _times(x: Tensor, weight: Any) -> Tensor:
    return x if type(weight) is float and weight == 1 else x * weight


def _listed(weights: HostArray | Tensor, working: DType) -> list[Any]:
    if isinstance(weights, Tensor):
        return list(weights.astype(working).reshape(-1))
    return list(weights.reshape(-1).tolist())


def _by_primitive(padded: Tensor, weights: HostArray | Tensor, axis: int, working: DType) -> Tensor:
    """All lines end to end as one signal. The sums that span two lines are left out."""
    if axis < padded.ndim - 1:
        _core.realize(padded)  # A buffer is transposed in tiles, but pending margins are not.
    lines = padded.swapaxes(axis, -1).astype(working, order="C")
    taps = _core.asarray(weights, working, device=padded.device)
    sums = correlate(lines.reshape(-1), conjugated(taps), "full")[taps.size - 1 :]
    return sums.reshape(lines.shape)[..., : 1 - taps.size].swapaxes(axis, -1).copy()


def sum_along(
    padded: Tensor, *, weights: HostArray | Tensor, axis: int, working: DType, in_order: bool
) -> Tensor:
    """The correlation with a vector, wherever it fits. Long sums keep their order if `in_order`."""
    size = len(weights)
    if size > _MOST_FUSED_TAPS and not in_order and padded.size:
        return _by_primitive(padded, weights, axis, working)
    length, middle, taps = padded.shape[axis] - size + 1, size // 2, _listed(weights, working)

    def view(i: int) -> Tensor:
        return sliced(padded, axis, i, i + length).astype(working, copy=False)

    if size % 2 and not isinstance(weights, Tensor):
        for sign, pair in ((1, _core.add), (-1, _core.subtract)):
            if all(taps[i] == sign * taps[-1 - i] for i in range(middle)):
                total = _core.multiply(view(middle), taps[middle])
                for i in range(middle):
                    total = total + _times(pair(view(i), view(size - 1 - i)), taps[i])
                return total
    total = _core.multiply(view(size - 1), taps[-1])
    for i in range(size - 1):
        total = total + _times(view(i), taps[i])
    return total


def sum_over(padded: Tensor, weights: HostArray | Tensor, shape: Shape, working: DType) -> Tensor:
    """The correlation with an array of the image's rank. Negligible weights read nothing."""
    if isinstance(weights, Tensor):
        footprint = np.ones(weights.shape, bool)
    else:
        footprint = ~(np.abs(weights) <= _NEGLIGIBLE)
        weights = weights[footprint]
    views = neighbours(padded, footprint, shape)
    if padded.dtype != working:
        views = [view.astype(working) for view in views]
    total = _core.full(shape, 0, working, padded.device)
    for view, weight in zip(views, _listed(weights, working), strict=True):
        total = total + view * weight
    return total
