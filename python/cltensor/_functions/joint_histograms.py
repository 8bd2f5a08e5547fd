"""Histograms of points in several dimensions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._array.offsets import along
from .._base.dtypes import float64, uint8
from .._base.operands import (
    device_among,
    fitted,
    is_several,
    operands,
    promoted,
    require_cast,
    require_ndim,
    widened,
)
from .._base.settings import require_constant
from .._base.typing import ArrayLike
from .._core import Tensor
from .histograms import bin_totals, extremes_of, weights_for
from .shapes import ndim, with_ndim
from .sorting import searchsorted

__all__ = ["histogram2d", "histogramdd"]

_Ranges = Sequence[Sequence[float] | None] | None


def _coordinates(sample: Any) -> list[Tensor]:
    """One vector for each dimension, from a matrix of points or a sequence of such vectors."""
    if isinstance(sample, Tensor | np.ndarray) or not (len(sample) and is_several(sample[0])):
        points = _core.asarray(sample)
        require_ndim("histogramdd", points, 0, 2)
        vectors = list(points.T if points.ndim == 2 else with_ndim(points, 2))
    else:
        vectors = promoted(*operands(sample))
    if len({x.shape for x in vectors}) != 1 or vectors[0].ndim != 1:
        shapes = [x.shape for x in vectors]
        raise ValueError(f"histogramdd: coordinates must be vectors of one length, not {shapes}")
    require_cast("histogramdd", vectors[0].dtype, float64)
    return [(x.astype(uint8) if x.dtype.kind == "b" else widened(x)).detach() for x in vectors]


def _edges(x: Tensor, bins: ArrayLike, span: Sequence[float] | None) -> Tensor:
    """NumPy's edges, which depend on the data only through its dtype and its extremes."""
    require_constant("the binning of histogramdd", bins, span)
    extremes = extremes_of(x) if span is None and not ndim(bins) else np.empty(0, x.dtype)
    limits: Any = span if span is None else tuple(map(_on_host, span))
    (edges,) = np.histogramdd(extremes[:, None], [_on_host(bins)], [limits])[1]
    return _core.asarray(edges, fitted(edges.dtype, x.device), device=x.device)


def _on_host(value: Any) -> Any:
    return _core.host_array(value)[()] if isinstance(value, Tensor) or is_several(value) else value


def histogramdd(
    sample: ArrayLike,
    bins: Any = 10,
    range: _Ranges = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """The counts of points in a grid of bins, as floats; and the edges along each dimension.

    `sample` is a matrix with a point in each row, or a sequence with a vector for each dimension.
    """
    others = [*(sample if isinstance(sample, list | tuple) else [sample]), weights]
    with _core.Device(device_among(*others)):
        vectors = _coordinates(sample)
    rank, dtype = len(vectors), vectors[0].device._default_float
    bins = bins if is_several(bins) else [bins] * rank
    spans = [None] * rank if range is None else range
    if len(bins) != rank or len(spans) != rank:
        raise ValueError(f"histogramdd: bins and range need an entry for each of {rank} dimensions")
    edges = [_edges(*each) for each in zip(vectors, bins, spans, strict=True)]
    shape = tuple(each.size - 1 for each in edges)

    keys: Any = 0
    is_inside: Any = True
    for x, own, count in zip(vectors, edges, shape, strict=True):
        # Only the last bin holds its upper edge.
        index = searchsorted(own, x, "right") - 1 - (x == own[-1])
        keys, is_inside = keys * count + index, is_inside & (index >= 0) & (index < count)
    if weights is not None:
        weights = weights_for("histogramdd", vectors[0], weights)
        require_cast("histogramdd", weights.dtype, float64)
        weights = weights.astype(dtype, copy=False)
    totals = bin_totals(_core.where(is_inside, keys, -1), None, weights, math.prod(shape))
    totals = totals.astype(dtype, copy=False).reshape(shape)
    if density:
        whole = totals.sum()
        for axis, own in enumerate(edges):
            totals = totals / along(own[1:] - own[:-1], axis, rank)
        totals = totals / whole
    return totals, edges


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: _Ranges = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The counts of the points `(x, y)` in a grid of bins; and the edges along `x` and `y`."""
    if is_several(bins) and len(bins) not in (1, 2):
        bins = [bins, bins]  # the edges of both
    totals, (across, down) = histogramdd([x, y], bins, range, density, weights)
    return totals, across, down
