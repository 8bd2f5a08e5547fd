"""Bessel functions of the first kind and of orders 0 and 1, plain and modified."""

from ..._base.typing import ArrayLike
from ..._core import Tensor, cos, exp, sin, sqrt, where
from . import _coefficients as terms
from ._evaluation import Formula, Table, evaluate, polynomial, special_function


def _series(x: Tensor, table: Table) -> Tensor:
    square = x * x
    return 1 + square * polynomial(square, table)


def _growing(x: Tensor, table: Table) -> Tensor:
    """The exponential is applied in two halves, as it overflows before the result does."""
    half = exp(0.5 * x)
    return half * (polynomial(1 / x, table) / sqrt(x)) * half


def _i0(x: Tensor) -> Tensor:
    size = abs(x)
    return where(size < 12, _series(x, terms.I0_NEAR), _growing(size, terms.I0_FAR))


def _i1(x: Tensor) -> Tensor:
    size = abs(x)
    far = _growing(size, terms.I1_FAR)
    return where(size < 12, 0.5 * x * _series(x, terms.I1_NEAR), where(x < 0, -far, far))


def _waves(x: Tensor, cosine_terms: Table, sine_terms: Table) -> tuple[Tensor, Tensor]:
    """The weights of the shifted cosine and sine, which come from those of `x` without rounding."""
    inverse = 1 / x
    square = inverse * inverse
    return polynomial(square, cosine_terms), inverse * polynomial(square, sine_terms)


def _j0(x: Tensor) -> Tensor:
    size = abs(x)
    p, q = _waves(size, terms.J0_COSINE, terms.J0_SINE)
    far = ((p + q) * cos(size) + (p - q) * sin(size)) / sqrt(size)
    outer = where(size < 8, polynomial(size - 5.5, terms.J0_MIDDLE), far)
    return where(size < 3, _series(x, terms.J0_NEAR), outer)


def _j1(x: Tensor) -> Tensor:
    size = abs(x)
    p, q = _waves(size, terms.J1_COSINE, terms.J1_SINE)
    far = ((p + q) * sin(size) - (p - q) * cos(size)) / sqrt(size)
    outer = where(size < 8, polynomial(size - 5.5, terms.J1_MIDDLE), far)
    return where(size < 3, 0.5 * x * _series(x, terms.J1_NEAR), where(x < 0, -outer, outer))


def _over_x(function: Formula, x: Tensor, table: Table) -> Tensor:
    """`function(x) / x` for order 1. Near 0 it is the series, whose derivatives do not cancel."""
    is_near = abs(x) < 1
    away = where(is_near, 1, x)
    return where(is_near, 0.5 * _series(where(is_near, x, 0), table), function(away) / away)


@special_function
def i0(x: ArrayLike, /) -> Tensor:
    """The modified Bessel function of the first kind, of order 0."""
    return evaluate("i0", x, _i0, i1)


@special_function
def i1(x: ArrayLike, /) -> Tensor:
    """The modified Bessel function of the first kind, of order 1."""
    return evaluate("i1", x, _i1, lambda x: i0(x) - _over_x(i1, x, terms.I1_NEAR))


@special_function
def j0(x: ArrayLike, /) -> Tensor:
    """The Bessel function of the first kind, of order 0."""
    return evaluate("j0", x, _j0, lambda x: -j1(x))


@special_function
def j1(x: ArrayLike, /) -> Tensor:
    """The Bessel function of the first kind, of order 1."""
    return evaluate("j1", x, _j1, lambda x: j0(x) - _over_x(j1, x, terms.J1_NEAR))
