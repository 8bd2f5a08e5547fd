"""The gamma function, its logarithm, and that logarithm's derivative."""

import math

from ... import _core
from ..._base.dtypes import float32
from ..._base.typing import ArrayLike
from ..._core import Tensor, exp, floor, log, log1p, maximum, minimum, sin, where
from . import _coefficients as terms
from ._evaluation import evaluate, polynomial, special_function

_LARGE = 8  # where Stirling's series takes over


def _reduced(x: Tensor) -> tuple[Tensor, Tensor]:
    """`product` and `excess`, where `gamma(x) min(x, 1) = product / (1 + excess)` below _LARGE."""
    product = factor = maximum(x - 1, 1)
    for _ in range(_LARGE - 3):
        factor = maximum(factor - 1, 1)
        product = product * factor
    fraction = x - floor(x)
    return product, fraction * (1 - fraction) * polynomial(fraction - 0.5, terms.GAMMA)


def _stirling(x: Tensor) -> Tensor:
    inverse = 1 / x
    return inverse * polynomial(inverse * inverse, terms.STIRLING)


def _angle(x: Tensor) -> Tensor:
    """`pi x`, less the nearest multiple of pi, which is taken off exactly."""
    return (x - _core.round(x)) * math.pi


def _gamma(x: Tensor) -> Tensor:
    size = abs(x)
    product, excess = _reduced(size)
    # Stirling's power is applied in two halves, as it overflows before the result does.
    large = minimum(size, 45 if x.dtype == float32 else 200)
    half = where(size < _LARGE, 1, _core.pow(large, 0.5 * large - 0.25))
    rest = half * exp(-large) * (exp(_stirling(large)) * math.sqrt(math.tau))
    rest = where(size < _LARGE, product / (1 + excess), rest)
    positive = rest * half / minimum(x, 1)

    halved = 0.5 * _core.round(x)
    sine = sin(_angle(x))
    negative = math.pi / where(halved == floor(halved), sine, -sine) / (rest * maximum(large, 1))
    at_whole = where(x < 0, math.nan, _core.round(positive))
    return where(x == floor(x), at_whole, where(x < 0, negative / half, positive))


def _gammaln(x: Tensor) -> Tensor:
    size = abs(x)
    product, excess = _reduced(size)
    logarithm = log(size)
    large = (size - 0.5) * (logarithm - 1) + (_stirling(size) + (math.log(math.tau) - 1) / 2)
    rest = where(size < _LARGE, log(product) - log1p(excess), large)
    sine = abs(sin(_angle(x)))
    negative = where(sine == 0, math.inf, -log(sine / math.pi) - maximum(logarithm, 0) - rest)
    result = where(x < 0, negative, rest - minimum(logarithm, 0))
    return where(_core.isinf(x), x, result)


def _digamma(x: Tensor) -> Tensor:
    """`digamma(x) - digamma(root)`, in terms that each have the factor `x - root`.

    So nothing cancels near the root. Four steps of the recurrence lead to the polynomial's range.
    """
    high, low = terms.DIGAMMA_ROOT[x.dtype != float32]
    root = high + low
    mirrored = where(x < 0, 1 - x, x)
    distance = mirrored - high - low
    # The fractions reach their limits long before they are subnormal, which a device may flush.
    bounded = minimum(mirrored, 2.0**64)
    inverse = 1 / (bounded + 4)
    weight = inverse * polynomial(inverse, terms.DIGAMMA)
    for k in (3, 2, 1):
        weight = weight + (1 / (root + k)) / (bounded + k)
    fractions = minimum(distance, 2.0**64) * (weight + (1 / root) / bounded)
    result = log1p(distance / (root + 4)) + fractions
    angle = _angle(x)
    negative = where(angle == 0, math.nan, result - math.pi / _core.tan(angle))
    return where(x < 0, negative, where(x == math.inf, x, result))


def _trigamma(x: Tensor) -> Tensor:
    """Every step is finite off the poles, so that the tape can differentiate this one."""
    mirrored = where(x < 0, 1 - x, x)
    inverse = 1 / (mirrored + 6)
    square = inverse * inverse
    total = inverse + square * (0.5 + inverse * polynomial(square, terms.TRIGAMMA))
    for k in reversed(range(6)):
        total = total + _core.square(1 / (mirrored + k))
    sine = sin(_angle(where(x < 0, x, 0.5)))
    return where(x < 0, _core.square(math.pi / sine) - total, total)


@special_function
def gamma(z: ArrayLike, /) -> Tensor:
    """The gamma function, which is `(z - 1)!` at positive integers and NaN at negative ones."""
    return evaluate("gamma", z, _gamma, lambda z: gamma(z) * digamma(z))


@special_function
def gammaln(x: ArrayLike, /) -> Tensor:
    """`log(abs(gamma(x)))`, without its overflow."""
    return evaluate("gammaln", x, _gammaln, digamma)


@special_function
def digamma(z: ArrayLike, /) -> Tensor:
    """The derivative of `gammaln`."""
    return evaluate("digamma", z, _digamma, _trigamma)


psi = digamma
