"""The error function and its kin."""

import math

from ... import _core
from ..._base.typing import ArrayLike
from ..._core import Tensor, copysign, exp, minimum, where
from . import _coefficients as terms
from ._evaluation import evaluate, polynomial, special_function

_ROOT_HALF = math.sqrt(0.5)
_SLOPE = 2 / math.sqrt(math.pi)  # of erf at 0


def _scaled_erfc(x: Tensor) -> Tensor:
    """`exp(x^2) erfc(x)`, from 1/3 to 30."""
    return polynomial((x - 3) / (x + 3), terms.ERFC) / (1 + 2 * x)


def _bell(x: Tensor, rate: float) -> Tensor:
    """`exp(-rate x^2)`, for x from 0 to 42 and a rate of 1 or 1/2.

    The exponential would magnify the rounding of x^2, so x is split into a part whose square is
    exact and a small rest.
    """
    head = _core.round(x * 64) * (1 / 64)
    return exp(head * head * -rate) * exp((head - x) * (head + x) * rate)


def _erfc(x: Tensor) -> Tensor:
    far = minimum(x, 30)
    return where(x < 0.5, 1 - _core.erf(x), _scaled_erfc(far) * _bell(far, 1))


def _ndtr(x: Tensor) -> Tensor:
    far = minimum(-x, 42)
    tail = _scaled_erfc(far * _ROOT_HALF) * _bell(far, 0.5)
    return 0.5 * where(x > -0.7, 1 + _core.erf(x * _ROOT_HALF), tail)


def _erfinv(x: Tensor) -> Tensor:
    """The quantile that normal draws use, and one step of Newton's method."""
    size = abs(x)
    rest = 1 - size
    guess = _core.normal(where(rest > 0, rest, 1)) * _ROOT_HALF
    growth = exp(guess * guess)
    miss = where(
        size < 0.6, (size - _core.erf(guess)) * growth, _scaled_erfc(guess) - rest * growth
    )
    edge = where(rest == 0, math.inf, rest * math.nan)
    return copysign(where(rest > 0, guess + miss / _SLOPE, edge), x)


def _erf_slope(x: Tensor) -> Tensor:
    return _SLOPE * exp(-x * x)


@special_function
def erf(x: ArrayLike, /) -> Tensor:
    """The error function."""
    return evaluate("erf", x, _core.erf, _erf_slope)


@special_function
def erfc(x: ArrayLike, /) -> Tensor:
    """`1 - erf(x)`, which keeps its accuracy where it is small."""
    return evaluate("erfc", x, _erfc, lambda x: -_erf_slope(x))


@special_function
def erfinv(y: ArrayLike, /) -> Tensor:
    """The inverse of `erf`: infinite at -1 and 1, and NaN beyond."""
    y = _core.asarray(y)
    if y.itemsize <= 2:  # SciPy gives float32 for these here, and float64 in the other functions
        y = y.astype("float32")
    return evaluate("erfinv", y, _erfinv, lambda y: exp(_core.square(erfinv(y))) / _SLOPE)


@special_function
def ndtr(x: ArrayLike, /) -> Tensor:
    """The chance that a standard normal number is below `x`."""
    return evaluate("ndtr", x, _ndtr, lambda x: exp(-0.5 * x * x) / math.sqrt(math.tau))
