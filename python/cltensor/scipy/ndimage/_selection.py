"""The neighbour of a given rank.

Few neighbours go through a network of minima and maxima, which fuses into one kernel and keeps them
in registers. Among many, the result is found one bit at a time, by counting the neighbours below a
trial value. That needs no copy of the windows, and is faster than sorting each.
"""

import functools
from collections.abc import Iterator

import numpy as np

from ... import _core
from ..._base.dtypes import int32, uint8
from ..._base.operands import is_inexact
from ..._base.typing import HostArray, Shape
from ..._core import Tensor
from ._windows import neighbours

_LARGEST_NETWORK = 25  # inputs; a larger one is more than a kernel holds
_COUNTED_AT_ONCE = 56  # neighbours, which is as many as a kernel holds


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


def _in_order(bits: Tensor) -> Tensor:
    """The bits of floats as integers that compare as the floats do, or the reverse."""
    return _core.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def _bisected(keys: list[Tensor], rank: int) -> Tensor:
    """The greatest integer that at most `rank` of `keys` lie below."""
    shape, dtype, device = keys[0].shape, keys[0].dtype, keys[0].device
    lowest = np.iinfo(dtype).min
    found = _core.full(shape, lowest, dtype, device)
    for bit in reversed(range(8 * dtype.itemsize)):
        _core.realize(found)  # Every step then runs the same kernels.
        trial = found ^ (lowest if 1 << bit == -lowest else 1 << bit)
        below = _core.full((), 0, int32, device)
        for done, key in enumerate(keys):
            if done and done % _COUNTED_AT_ONCE == 0:
                _core.realize(below)
            below = below + (key < trial)
        found = _core.where(below <= rank, trial, found)
        del trial, below  # A value that is still named might be stored too.
    return found


def _by_counting(padded: Tensor, footprint: HostArray, rank: int, shape: Shape) -> Tensor:
    if not is_inexact(padded):
        keys = padded.astype(uint8) if padded.dtype.kind == "b" else padded
        return _bisected(neighbours(keys, footprint, shape), rank).astype(padded.dtype, copy=False)
    keys = _in_order(padded.detach().view(f"i{padded.itemsize}"))
    result = _in_order(_bisected(neighbours(keys, footprint, shape), rank)).view(padded.dtype)
    if padded.requires_grad:  # The gradient goes to one of the neighbours that have this value.
        found = result
        for view in neighbours(padded, footprint, shape):
            result = _core.where(view == found, view, result)
    return result


def selected(padded: Tensor, footprint: HostArray, rank: int, shape: Shape) -> Tensor:
    """A new image of the neighbours under `footprint` that have `rank`, counted from 0."""
    count = int(np.count_nonzero(footprint))
    if rank in (0, count - 1) or 0 in shape:
        combine = _core.maximum if rank else _core.minimum
        return functools.reduce(combine, neighbours(padded, footprint, shape)).copy()
    if count <= _LARGEST_NETWORK:
        return _by_network(neighbours(padded, footprint, shape), rank)
    return _by_counting(padded, footprint, rank, shape)
