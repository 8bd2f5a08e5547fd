"""NumPy's other names for the elementwise functions, and those that are a formula of them."""

import math
import operator
from typing import SupportsIndex

from . import _core
from ._core import Tensor
from ._dtype_functions import finfo
from ._dtypes import float16
from ._methods import method
from ._operands import (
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
from ._typing import ArrayLike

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
    "conjugate",
    "deg2rad",
    "degrees",
    "divmod",
    "exp2",
    "fabs",
    "fmax",
    "fmin",
    "imag",
    "invert",
    "isclose",
    "isneginf",
    "isposinf",
    "left_shift",
    "mod",
    "nan_to_num",
    "polyval",
    "power",
    "rad2deg",
    "radians",
    "real",
    "right_shift",
    "rint",
    "round",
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
left_shift = _core.bitwise_left_shift
mod = _core.remainder
power = _core.pow
right_shift = _core.bitwise_right_shift
true_divide = _core.divide


def real(x: ArrayLike, /) -> Tensor:
    """A view of the real parts."""
    return _core.asarray(x).real


def imag(x: ArrayLike, /) -> Tensor:
    """A view of the imaginary parts."""
    return _core.asarray(x).imag


@method("conj")
@method("conjugate")
def _conjugate(x: Tensor, /) -> Tensor:
    """The complex conjugate."""
    return conjugated(x)


def _smallest_float(value: ArrayLike) -> Tensor:
    """Integers as the smallest float that holds them, as for `exp` and its kin."""
    x = _core.asarray(value)
    return x if is_inexact(x) else x.astype(fitted(promote((x.dtype, float16)), x.device))


def _rounded(x: Tensor, decimals: int) -> Tensor:
    if x.dtype.kind == "c":
        return _core.complex(_rounded(_core.real(x), decimals), _rounded(_core.imag(x), decimals))
    wide, scale = widened(floating(x)), 10.0 ** abs(decimals)
    rounded = (
        _core.round(wide * scale) / scale if decimals > 0 else _core.round(wide / scale) * scale
    )
    return rounded.astype(x.dtype, copy=False)


@method
def round(x: ArrayLike, /, decimals: SupportsIndex = 0, out: Tensor | None = None) -> Tensor:
    """Round to `decimals` places, halves to even."""
    if places := operator.index(decimals):
        x = _core.asarray(x)
        if places < 0 or is_inexact(x):
            return delivered(_rounded(x, places), out)
    return _core.round(x, out=out)


around = round


@method("__round__")
def _round_scalar(x: Tensor, ndigits: SupportsIndex | None = None, /) -> Tensor | int:
    """Python's `round`: to an int, or given `ndigits` to a tensor."""
    return int(round(x)) if ndigits is None else round(x, ndigits)


def rint(x: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """Round to whole numbers, halves to even, as floats."""
    return _core.round(_smallest_float(x), out=out)


def fabs(x: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """The absolute value of real numbers, as floats."""
    x = _smallest_float(x)
    if x.dtype.kind == "c":
        raise TypeError(f"fabs is not defined for {x.dtype}")
    return _core.abs(x, out=out)


def exp2(x: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """2 to the power of each element."""
    return _core.pow(2, _smallest_float(x), out=out)


def _scaled(value: ArrayLike, factor: float, out: Tensor | None) -> Tensor:
    x = _smallest_float(value)
    return delivered((widened(x) * factor).astype(x.dtype, copy=False), out)


def deg2rad(x: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """Degrees as radians."""
    return _scaled(x, math.pi / 180, out)


def rad2deg(x: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """Radians as degrees."""
    return _scaled(x, 180 / math.pi, out)


radians = deg2rad
degrees = rad2deg


def angle(z: ArrayLike, /, deg: bool = False) -> Tensor:
    """The angle of each complex number, in radians or degrees."""
    z = _core.asarray(z)
    result = _core.atan2(_core.imag(z), _core.real(z))
    return rad2deg(result) if deg else result


def divmod(x1: ArrayLike, x2: ArrayLike, /) -> tuple[Tensor, Tensor]:
    """The floor of the quotient, and the remainder."""
    return _core.floor_divide(x1, x2), _core.remainder(x1, x2)


def _ignoring_nan(choose: _core.ufunc, x1: ArrayLike, x2: ArrayLike, out: Tensor | None) -> Tensor:
    a, b = promoted(x1, x2)
    return _core.where(b != b, a, _core.where(a != a, b, choose(a, b)), out=out)


def fmax(x1: ArrayLike, x2: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """The larger of each pair, and the other where one is NaN."""
    return _ignoring_nan(_core.maximum, x1, x2, out)


def fmin(x1: ArrayLike, x2: ArrayLike, /, out: Tensor | None = None) -> Tensor:
    """The smaller of each pair, and the other where one is NaN."""
    return _ignoring_nan(_core.minimum, x1, x2, out)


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


def nan_to_num(
    x: ArrayLike,
    /,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """Replace NaN, and infinities by default with the largest floats; in place unless `copy`."""
    x = _core.asarray(x, copy=copy or None)
    if is_inexact(x):
        largest = finfo(x).max
        for part in (x.real, x.imag) if x.dtype.kind == "c" else (x,):
            masks = _core.isnan(part), part == math.inf, part == -math.inf
            part[masks[0]] = nan
            part[masks[1]] = largest if posinf is None else posinf
            part[masks[2]] = -largest if neginf is None else neginf
    return x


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
