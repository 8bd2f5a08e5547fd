"""NumPy's other names for the elementwise functions, and those that are a formula of them."""

import math
import operator
from typing import SupportsIndex

import numpy as np

from .. import _core
from .._base.dtypes import float16, float32, int64, uint64
from .._base.operands import (
    as_result,
    beside,
    conjugated,
    delivered,
    fitted,
    floating,
    is_inexact,
    operands,
    promote,
    promoted,
    widened,
)
from .._base.typing import ArrayLike
from .._core import Tensor
from .composed import composed, composed_pair
from .data_types import finfo, iinfo

__all__ = [
    "absolute",
    "allclose",
    "angle",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "around",
    "array_equal",
    "bitwise_not",
    "cbrt",
    "conjugate",
    "deg2rad",
    "degrees",
    "divmod",
    "exp2",
    "fabs",
    "fix",
    "fmax",
    "fmin",
    "fmod",
    "heaviside",
    "imag",
    "invert",
    "isclose",
    "iscomplex",
    "isneginf",
    "isposinf",
    "isreal",
    "left_shift",
    "mod",
    "modf",
    "nan_to_num",
    "polyval",
    "power",
    "rad2deg",
    "radians",
    "real",
    "right_shift",
    "rint",
    "round",
    "sinc",
    "true_divide",
]

absolute = _core.abs
arccos = _core.acos
arccosh = _core.acosh
arcsin = _core.asin
arcsinh = _core.asinh
arctan = _core.atan
arctan2 = _core.atan2
arctanh = _core.atanh
bitwise_not = invert = _core.bitwise_invert
conjugate = _core.conj
fix = _core.trunc
left_shift = _core.bitwise_left_shift
mod = _core.remainder
power = _core.pow
right_shift = _core.bitwise_right_shift
true_divide = _core.divide


def real(x: ArrayLike, /) -> Tensor:
    """A view of the real parts."""
    return beside(x).real


def imag(x: ArrayLike, /) -> Tensor:
    """A view of the imaginary parts."""
    return _core.asarray(x).imag


def _conjugate(x: Tensor, /) -> Tensor:
    """The complex conjugate."""
    return conjugated(x)


def _smallest_float(value: ArrayLike) -> Tensor:
    """Integers as the smallest float that holds them, as for `exp` and its kin."""
    x = _core.asarray(value)
    return x if is_inexact(x) else x.astype(fitted(promote((x.dtype, float16)), x.device))


def _rounded_exactly(x: Tensor, unit: int) -> Tensor:
    """Integers to a multiple of `unit`, on a device whose widest float would lose their digits."""
    wide = x.astype(uint64 if x.dtype.kind == "u" else int64)
    if unit > iinfo(wide).max:
        return x * 0
    units, rest = wide // unit, wide % unit
    return ((units + (rest + units % 2 > unit // 2)) * unit).astype(x.dtype)


def _rounded(x: Tensor, decimals: int) -> Tensor:
    if x.dtype.kind == "c":
        return _core.complex(_rounded(_core.real(x), decimals), _rounded(_core.imag(x), decimals))
    if x.dtype.kind in "iu" and x.device._default_float == float32:
        return _rounded_exactly(x, 10**-decimals)
    wide, scale = widened(floating(x)), 10.0 ** abs(decimals)
    rounded = (
        _core.round(wide * scale) / scale if decimals > 0 else _core.round(wide / scale) * scale
    )
    return rounded.astype(x.dtype, copy=False)


def round(x: ArrayLike, /, decimals: SupportsIndex = 0, out: Tensor | None = None) -> Tensor:
    """Round to `decimals` places, halves to even."""
    if places := operator.index(decimals):
        x = _core.asarray(x)
        if places < 0 or is_inexact(x):
            return delivered(_rounded(x, places), out)
    return _core.round(x, out=out)


around = round


def __trunc__(x: Tensor, /) -> int:
    return int(x)


def _round_scalar(x: Tensor, ndigits: SupportsIndex | None = None, /) -> Tensor | int:
    """Python's `round`: to an int, or given `ndigits` to a tensor."""
    return int(round(x)) if ndigits is None else round(x, ndigits)


@composed
def rint(x: ArrayLike, /) -> Tensor:
    """Round to whole numbers, halves to even, as floats."""
    return _core.round(_smallest_float(x))


def real_float(name: str, value: ArrayLike) -> Tensor:
    """`value` as the real floats that the function `name` computes in."""
    x = _smallest_float(value)
    if x.dtype.kind == "c":
        raise TypeError(f"{name} is not defined for {x.dtype}")
    return x


@composed
def fabs(x: ArrayLike, /) -> Tensor:
    """The absolute value of real numbers, as floats."""
    return _core.abs(real_float("fabs", x))


def _unit(x: Tensor) -> Tensor:
    """1 with the sign of `x`. A product with this keeps the gradient at 0, unlike `abs`."""
    return _core.copysign(1, x.detach())


@composed
def cbrt(x: ArrayLike, /) -> Tensor:
    """The real cube root."""
    x = real_float("cbrt", x)
    wide = widened(x)
    sign = _unit(wide)
    root = sign * (sign * wide) ** (1 / 3)
    # A third is not a float, and one step of Newton's method makes up for that.
    is_exact = (root == 0) | _core.isinf(root)
    guess = _core.where(is_exact, 1, root)
    better = guess - (guess - wide / (guess * guess)) / 3
    return _core.where(is_exact, root, better).astype(x.dtype, copy=False)


def sinc(x: ArrayLike, /) -> Tensor:
    """`sin(pi * x) / (pi * x)`, and 1 at 0."""
    x = floating(x)
    angle = widened(x) * math.pi
    # The quotient's derivatives cancel near 0, so there Taylor's series takes over.
    is_near = abs(angle) < 1
    square, far = _core.square(_core.where(is_near, angle, 0)), _core.where(is_near, 1, angle)
    series: Tensor | float = 0.0
    for k in range(9 if finfo(angle).bits == 64 else 6, 0, -1):
        series = (series + (-1) ** k / math.factorial(2 * k + 1)) * square
    return _core.where(is_near, 1 + series, _core.sin(far) / far).astype(x.dtype, copy=False)


@composed_pair
def modf(x: ArrayLike, /) -> tuple[Tensor, Tensor]:
    """The fractional and the whole parts, each with the sign of `x`."""
    x = real_float("modf", x)
    whole, sign = _core.trunc(x), _unit(x)
    size = _core.where(_core.isinf(x), 0, sign * x - sign * whole)
    return sign * size, whole


def real_floats(name: str, x1: ArrayLike, x2: ArrayLike) -> list[Tensor]:
    """`real_float` of two operands, in their common dtype."""
    pair = [x1, x2]
    if float not in map(type, pair):
        # Each integer dtype finds its own float, which may be narrower than their common one's.
        for i, value in enumerate(pair):
            if isinstance(value, Tensor | np.ndarray | np.generic) and value.dtype.kind in "iu":
                pair[i] = _smallest_float(beside(value, x1, x2))
    return [real_float(name, value) for value in promoted(*pair)]


@composed
def heaviside(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """0 where `x1` is negative, 1 where it is positive, and `x2` where it is 0."""
    x, at_zero = real_floats("heaviside", x1, x2)
    return _core.where(x == 0, at_zero, _core.maximum(_core.sign(x), 0))


@composed
def fmod(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The remainder with the sign of `x1`, as in C."""
    a, b = promoted(x1, x2)
    if is_inexact(a):
        sign = _unit(a)
        return sign * (sign * a % fabs(b))
    rest = a % b
    return rest - b * ((rest != 0) & ((a < 0) != (b < 0)))


@composed
def exp2(x: ArrayLike, /) -> Tensor:
    """2 to the power of each element."""
    return _core.pow(2, _smallest_float(x))


def _scaled(value: ArrayLike, factor: float) -> Tensor:
    x = _smallest_float(value)
    return (widened(x) * factor).astype(x.dtype, copy=False)


@composed
def deg2rad(x: ArrayLike, /) -> Tensor:
    """Degrees as radians."""
    return _scaled(x, math.pi / 180)


@composed
def rad2deg(x: ArrayLike, /) -> Tensor:
    """Radians as degrees."""
    return _scaled(x, 180 / math.pi)


radians = deg2rad
degrees = rad2deg


def angle(z: ArrayLike, /, deg: bool = False) -> Tensor:
    """The angle of each complex number, in radians or degrees."""
    z = _core.asarray(z)
    result = _core.atan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return rad2deg(result) if deg else result


@composed_pair
def divmod(x1: ArrayLike, x2: ArrayLike, /) -> tuple[Tensor, Tensor]:
    """The floor of the quotient, and the remainder."""
    return _core.floor_divide(x1, x2), _core.remainder(x1, x2)


def _ignoring_nan(choose: _core.ufunc, x1: ArrayLike, x2: ArrayLike) -> Tensor:
    a, b = promoted(x1, x2)
    return _core.where(b != b, a, _core.where(a != a, b, choose(a, b)))


@composed
def fmax(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The larger of each pair, and the other where one is NaN."""
    return _ignoring_nan(_core.maximum, x1, x2)


@composed
def fmin(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The smaller of each pair, and the other where one is NaN."""
    return _ignoring_nan(_core.minimum, x1, x2)


def polyval(p: ArrayLike, x: ArrayLike, /) -> Tensor:
    """The polynomial with the coefficients `p`, highest power first, at `x`."""
    p, x = operands((p, x))
    value = _core.full(x.shape, 0, x.dtype, x.device)
    for coefficient in p:
        value = value * x + coefficient
    return value


def isposinf(x: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """Whether each element is positive infinity."""
    return _core.logical_and(_core.isinf(x), ~_core.signbit(x), out=out)


def isneginf(x: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """Whether each element is negative infinity."""
    return _core.logical_and(_core.isinf(x), _core.signbit(x), out=out)


def iscomplex(x: ArrayLike, /) -> Tensor:
    """Whether each element has an imaginary part that is not 0."""
    return imag(x) != 0


def isreal(x: ArrayLike, /) -> Tensor:
    """Whether each element has the imaginary part 0."""
    return imag(x) == 0


def nan_to_num(
    x: ArrayLike,
    /,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """Replace NaN, and infinities by default with the largest floats; in place unless `copy`."""
    given, x = x, _core.asarray(x, copy=copy or None)
    if is_inexact(x):
        largest = finfo(x).max
        for part in (x.real, x.imag) if x.dtype.kind == "c" else (x,):
            ends = _core.where(part == math.inf, largest if posinf is None else posinf, part)
            ends = _core.where(part == -math.inf, -largest if neginf is None else neginf, ends)
            part[...] = _core.where(_core.isnan(part), nan, ends)
        if not copy and isinstance(given, np.ndarray) and given.flags.writeable:
            given[...] = x.numpy()
    return as_result(x)


def isclose(
    a: ArrayLike,
    b: ArrayLike,
    /,
    rtol: Tensor | float = 1e-5,
    atol: Tensor | float = 1e-8,
    equal_nan: bool = False,
) -> Tensor:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`, or both are the same infinity."""
    a, b = promoted(a, b, inexact=True)
    close = ((abs(a - b) <= atol + rtol * abs(b)) & _core.isfinite(b)) | (a == b)
    return close | (_core.isnan(a) & _core.isnan(b)) if equal_nan else close


def allclose(
    a: ArrayLike,
    b: ArrayLike,
    /,
    rtol: Tensor | float = 1e-5,
    atol: Tensor | float = 1e-8,
    equal_nan: bool = False,
) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a: ArrayLike, b: ArrayLike, /, equal_nan: bool = False) -> bool:
    """Whether both have the same shape and the same elements."""
    a, b = operands((a, b))
    if a.shape != b.shape:
        return False
    return bool(((a == b) | ((a != a) & (b != b)) if equal_nan else a == b).all())
