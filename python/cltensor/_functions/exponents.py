"""The binary exponents of floats, and the powers and logarithms that are formulas of others."""

import math

import numpy as np

from .. import _core
from .._array.offsets import pick
from .._base.dtypes import float64, int32, int64
from .._base.operands import beside, fitted, promote, widened
from .._base.typing import ArrayLike
from .._core import Tensor
from .composed import composed, composed_pair
from .elementwise import real_float, real_floats

__all__ = ["float_power", "frexp", "ldexp", "logaddexp2"]

# A scale by 2 to this power makes every subnormal number normal.
_LIFT = 64


def _times_powers_of_two(x: Tensor, *exponents: Tensor) -> Tensor:
    """`x` times 2 to each of `exponents` in turn, which must be those of normal numbers.

    A table is exact, which `pow` need not be, and fuses, which a view of the bits does not.
    """
    limits = np.finfo(x.dtype)
    powers = np.ldexp(x.dtype.type(1), np.arange(limits.minexp, limits.maxexp))
    table = _core.asarray(powers, device=x.device)
    for exponent in exponents:
        x = x * pick(table, (exponent - limits.minexp).astype(int64))
    return x


def _scaled(x: Tensor, exponent: Tensor) -> Tensor:
    """`x * 2**exponent` with one rounding, though that power may be no float."""
    limits = np.finfo(x.dtype)
    lowest, highest = limits.minexp, limits.maxexp - 1
    steps = []
    for _ in range(2):
        # A step down stops a whole significand short, so that only the last product rounds.
        down = _core.where(exponent < lowest, np.int32(lowest + limits.nmant + 1), 0)
        steps.append(_core.where(exponent > highest, highest, down))
        exponent = exponent - steps[-1]
    return _times_powers_of_two(x, *steps, exponent.clip(lowest, highest))


@composed
def ldexp(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """`x1` times 2 to the power of the integer `x2`."""
    x = real_float("ldexp", beside(x1, x2))
    exponent = beside(x2, x)
    if exponent.dtype.kind not in "biu":
        raise TypeError(f"ldexp: the exponent must be an integer, not {exponent.dtype}")
    exponent = exponent.clip(-4096, 4096) if exponent.itemsize > 2 else exponent
    scaled = _scaled(widened(x), exponent.astype(int32, copy=False))
    return scaled.astype(x.dtype, copy=False)


@composed_pair
def frexp(x: ArrayLike, /) -> tuple[Tensor, Tensor]:
    """The mantissa, of a size from 0.5 up to 1, and the exponent that `ldexp` makes `x` from."""
    x = real_float("frexp", x)
    wide = widened(x)
    size = abs(wide.detach())
    is_regular, is_tiny = _core.isfinite(size) & (size != 0), size < 2.0**-_LIFT
    lifted = _core.where(is_tiny, size * 2.0**_LIFT, size)
    guess = _core.floor(_core.log2(_core.where(is_regular, lifted, 0.5))).astype(int32) + 1
    guess = _core.where(is_tiny & is_regular, guess - _LIFT, guess)
    half = guess >> 1  # the whole power may be no float
    near = _times_powers_of_two(wide, -half, half - guess)
    # Beside a power of two, the logarithm may have rounded to the wrong side.
    is_high, is_low = is_regular & (abs(near) >= 1), is_regular & (abs(near) < 0.5)
    mantissa = _core.where(is_high, near * 0.5, _core.where(is_low, near * 2, near))
    exponent = guess + is_high - is_low
    return mantissa.astype(x.dtype, copy=False), exponent


@composed
def float_power(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """`x1` to the power `x2`, in the device's widest floats."""
    a, b = beside(x1, x2), beside(x2, x1)
    dtype = fitted(promote((a.dtype, b.dtype, float64)), a.device)
    return _core.pow(a.astype(dtype, copy=False), b.astype(dtype, copy=False))


@composed
def logaddexp2(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """`log2(2**x1 + 2**x2)`, without overflow."""
    a, b = real_floats("logaddexp2", x1, x2)
    dtype, a, b = a.dtype, widened(a), widened(b)
    is_first = a > b
    high, low = _core.where(is_first, a, b), _core.where(is_first, b, a)
    gap = _core.where(_core.isinf(high) & (a == b), 0, low - high)
    total = high + _core.log1p(2**gap) / math.log(2)
    return total.astype(dtype, copy=False)
