"""The neighbour of a given rank.

Few neighbours go through a network of minima and maxima, which fuses into one kernel and keeps them
in registers. More go to a primitive, which compares integers that stand for the elements.
"""

import functools
import math
from collections.abc import Iterator

import numpy as np

from ... import _core
from ..._base.dtypes import int64
from ..._base.operands import is_inexact
from ..._base.typing import DType, HostArray, Shape
from ..._core import Tensor
from ..._tools.custom_gradient import is_tracked
from ._windows import neighbours

_LARGEST_NETWORK = 12  # inputs; a larger one is slower than the primitive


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


def _keys(x: Tensor) -> Tensor:
    """Unsigned integers in the order of `x`, which use no more bits than its dtype has."""
    size = x.itemsize
    if is_inexact(x):
        x = _in_order(x.view(f"i{size}"))
    if x.dtype.kind == "i":
        x = (x ^ np.iinfo(x.dtype).min).astype(f"u{size}")
    return x.astype(f"u{max(size, 4)}", "C", copy=False)


def _elements(keys: Tensor, dtype: DType) -> Tensor:
    """The reverse of `_keys`."""
    if dtype.kind in "bu":
        return keys.astype(dtype, "C")
    signed = np.dtype(f"i{dtype.itemsize}")
    bits = keys.astype(signed, "C") ^ np.iinfo(signed).min
    return bits if dtype == signed else _in_order(bits).view(dtype)


def _by_primitive(padded: Tensor, footprint: HostArray, rank: int, shape: Shape) -> Tensor:
    """The image is filtered as one long line. The windows that span two of its own are left out."""
    strides = [math.prod(padded.shape[axis + 1 :]) for axis in range(padded.ndim)]
    offsets = _core.asarray(np.argwhere(footprint) @ strides, int64, device=padded.device)
    outputs = 1 + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    keys = _keys(padded.detach()).reshape(-1)
    (line,) = _core.call("rank", (keys, offsets), rank, 8 * padded.itemsize, outputs)
    result = _elements(_core.restride(line, shape, strides), padded.dtype)
    if is_tracked(padded):  # The gradient goes to one of the neighbours that have this value.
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
    return _by_primitive(padded, footprint, rank, shape)
