"""The neighbour of a given rank.

Few neighbours go through a network of minima and maxima, which fuses into one kernel and keeps them
in registers. Many are copied side by side and sorted, one slab of the image at a time.
"""

import functools
import math
from collections.abc import Iterator

import numpy as np

from ... import _core
from ..._base.operands import sliced
from ..._base.typing import HostArray, Shape
from ..._core import Tensor
from ..._functions.shapes import sliding_window_view
from ..._functions.sorting import sort
from ._windows import neighbours

_LARGEST_NETWORK = 27  # inputs; a larger one is more than a kernel holds
_SLAB_ELEMENTS = 2**26


def _comparators(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's merge exchange, which sorts any number of wires (Knuth's algorithm 5.2.2M)."""
    top = bit = 1 << (count - 1).bit_length() >> 1
    while bit:
        span, wanted, distance = top, 0, bit
        while distance:
            yield from ((i, i + distance) for i in range(count - distance) if i & bit == wanted)
            span, wanted, distance = span // 2, bit, span - bit
        bit //= 2


@functools.cache
def network(count: int, rank: int) -> list[tuple[int, int, bool, bool]]:
    """The comparators on which wire `rank` depends, and whether each of their results is needed."""
    needed, kept = {rank}, []
    for low, high in reversed(list(_comparators(count))):
        if low in needed or high in needed:
            kept.append((low, high, low in needed, high in needed))
            needed |= {low, high}
    return kept[::-1]


def _by_network(wires: list[Tensor], rank: int) -> Tensor:
    for low, high, needs_low, needs_high in network(len(wires), rank):
        a, b = wires[low], wires[high]
        if needs_low:
            wires[low] = _core.minimum(a, b)
        if needs_high:
            wires[high] = _core.maximum(a, b)
    return wires[rank]


def _by_sorting(padded: Tensor, footprint: HostArray, rank: int, shape: Shape) -> Tensor:
    windows = sliding_window_view(padded, footprint.shape)
    axis = shape.index(max(shape))
    step = max(_SLAB_ELEMENTS // (math.prod(shape) // shape[axis] * footprint.size), 1)
    slabs = []
    for start in range(0, shape[axis], step):
        slab = sliced(windows, axis, start, start + step)
        rows = slab.reshape(-1, footprint.size)
        if not footprint.all():
            rows = rows[:, np.flatnonzero(footprint)]
        slabs.append(sort(rows)[:, rank].copy().reshape(slab.shape[: len(shape)]))
        if step < shape[axis]:  # so that only one slab's neighbours are in memory at once
            _core.realize(slabs[-1])
    return _core.join(tuple(slabs), axis)


def selected(padded: Tensor, footprint: HostArray, rank: int, shape: Shape) -> Tensor:
    """A new image of the neighbours under `footprint` that have `rank`, counted from 0."""
    count = int(np.count_nonzero(footprint))
    if rank in (0, count - 1) or 0 in shape:
        combine = _core.maximum if rank else _core.minimum
        return functools.reduce(combine, neighbours(padded, footprint, shape)).copy()
    if count <= _LARGEST_NETWORK:
        return _by_network(neighbours(padded, footprint, shape), rank)
    return _by_sorting(padded, footprint, rank, shape)
