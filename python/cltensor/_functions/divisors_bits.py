"""Common divisors and multiples of integers, and their bits."""

import operator
from typing import Literal, SupportsIndex

from .. import _core
from .._array.offsets import along, pick
from .._base.dtypes import uint8, uint32, uint64
from .._base.operands import (
    promoted,
    replaced,
    require_choice,
    sliced,
    with_axis,
)
from .._base.typing import ArrayLike
from .._core import Tensor
from .composed import composed

__all__ = ["bitwise_count", "gcd", "lcm", "packbits", "unpackbits"]

_BitOrder = Literal["big", "little"]

# So many steps of Euclid's algorithm make one kernel.
_STEPS = 8


def _magnitude(name: str, x: Tensor, kinds: str) -> Tensor:
    """`abs(x)` as unsigned integers of 32 or 64 bits, which hold that of the lowest number too."""
    if x.dtype.kind not in kinds:
        raise TypeError(f"{name} is not defined for {x.dtype}")
    return abs(x).astype(f"u{x.itemsize}").astype(uint64 if x.itemsize == 8 else uint32)


def _common_divisor(a: Tensor, b: Tensor, bits: int) -> Tensor:
    """Euclid's algorithm. With the remainder nearest to 0, each step at least halves `b`."""
    for step in range(bits):
        if step and step % _STEPS == 0:
            _core.realize(a, b)
            if not b.any():
                break
        rest = a % b
        a, b = _core.where(b == 0, a, b), _core.minimum(rest, b - rest)
    return a


@composed
def gcd(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The greatest common divisor. Beyond 8 bits, this waits for the device to find it."""
    x, y = promoted(x1, x2)
    divisor = _common_divisor(
        _magnitude("gcd", x, "iu"), _magnitude("gcd", y, "iu"), 8 * x.itemsize
    )
    return divisor.astype(x.dtype, copy=False)


@composed
def lcm(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The least common multiple. Beyond 8 bits, this waits for the device as `gcd` does."""
    x, y = promoted(x1, x2)
    a, b = _magnitude("lcm", x, "iu"), _magnitude("lcm", y, "iu")
    multiple = a // _common_divisor(a, b, 8 * x.itemsize) * b
    return multiple.astype(x.dtype, copy=False)


@composed
def bitwise_count(x: ArrayLike, /) -> Tensor:
    """How many bits of `abs(x)` are 1."""
    bits = _magnitude("bitwise_count", _core.asarray(x), "biu")
    width = 8 * bits.itemsize
    ones = (1 << width) - 1
    # Count in fields of 2, 4 and 8 bits. A product then adds all the bytes into the highest.
    bits = bits - (bits >> 1 & ones // 3)
    bits = (bits & ones // 5) + (bits >> 2 & ones // 5)
    bits = bits + (bits >> 4) & ones // 17
    return (bits * (ones // 255) >> width - 8).astype(uint8)


def _shifts(name: str, bitorder: _BitOrder, index: Tensor) -> Tensor:
    """The place in its byte of the bit that has each `index`."""
    require_choice(name, "bitorder", bitorder, ("big", "little"))
    places = (index & 7).astype(uint8)
    return 7 - places if bitorder == "big" else places


def _with_length(x: Tensor, axis: int, length: int) -> Tensor:
    """`x` cut to `length` along `axis`, or extended to it with zeros."""
    if length <= x.shape[axis]:
        return sliced(x, axis, None, length)
    zeros = _core.full(replaced(x.shape, axis, length - x.shape[axis]), 0, x.dtype, x.device)
    return _core.join((x, zeros), axis)


def packbits(
    a: ArrayLike, /, axis: SupportsIndex | None = None, bitorder: _BitOrder = "big"
) -> Tensor:
    """Bytes whose bits say which elements along `axis` are not zero, eight to a byte."""
    x, axis = with_axis(a, axis)
    if x.dtype.kind not in "biu":
        raise TypeError(f"packbits takes integers or bools, not {x.dtype}")
    count = -(-x.shape[axis] // 8)
    bits = _with_length((x != 0).astype(uint8), axis, 8 * count)
    bits = bits.reshape(replaced(x.shape, axis, count, 8))
    shifts = _shifts("packbits", bitorder, _core.iota(8, x.device))
    return (bits << along(shifts, axis, x.ndim)).sum(axis + 1, uint8)


def unpackbits(
    a: ArrayLike,
    /,
    axis: SupportsIndex | None = None,
    count: SupportsIndex | None = None,
    bitorder: _BitOrder = "big",
) -> Tensor:
    """The bits of bytes along `axis`: the first `count`, or if that is negative all but so many."""
    x, axis = with_axis(a, axis)
    if x.dtype != uint8:
        raise TypeError(f"unpackbits takes uint8, not {x.dtype}")
    total = 8 * x.shape[axis]
    length = total if count is None else operator.index(count)
    if length < -total:
        raise ValueError(f"unpackbits: cannot leave out {-length} of {total} bits")
    length = length if length >= 0 else total + length
    index = _core.iota(min(length, total), x.device)
    shifts = along(_shifts("unpackbits", bitorder, index), axis, x.ndim)
    return _with_length(pick(x, index >> 3, axis) >> shifts & 1, axis, length)
