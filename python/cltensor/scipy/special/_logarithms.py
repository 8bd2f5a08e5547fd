"""Logistic functions, and logarithms that are safe at zeros and from overflow."""

import math
from typing import Any

from ... import _core
from ..._base.operands import WEAK_TYPES, as_result, beside, promoted, widened
from ..._base.typing import ArrayLike, Axes
from ..._core import Tensor, exp, isfinite, log, log1p, where
from ..._functions.shapes import squeeze
from ..._interop.fallback import settled
from ..._tools.custom_gradient import is_tracked
from ._evaluation import evaluate, scipy_function, special_function, working_dtype


def _expit(x: Tensor) -> Tensor:
    small = exp(-abs(x))
    return where(x > 0, 1, small) / (1 + small)


def _logit(p: Tensor) -> Tensor:
    # Near 1/2 the odds round to 1, and their logarithm would lose its digits.
    return where(p < 0.25, log(p / (1 - p)), 2 * _core.atanh(2 * p - 1))


def _working(value: ArrayLike, other: ArrayLike) -> ArrayLike:
    """An operand in its working dtype, unless it is a Python number, which takes the other's."""
    if type(value) in WEAK_TYPES:
        return value
    x = beside(value, other)
    return x.astype(working_dtype(x), copy=False)


@special_function
def expit(x: ArrayLike, /) -> Tensor:
    """The logistic function, `1 / (1 + exp(-x))`."""
    return evaluate("expit", x, _expit, lambda x: expit(x) * expit(-x))


@special_function
def logit(x: ArrayLike, /) -> Tensor:
    """`log(x / (1 - x))`, the inverse of `expit`."""
    return evaluate("logit", x, _logit, lambda p: 1 / (p * (1 - p)))


@special_function
def xlogy(x: ArrayLike, y: ArrayLike, /) -> Tensor:
    """`x * log(y)`, but 0 where `x` is 0 and `y` is not NaN."""
    factor, argument = promoted(_working(x, y), _working(y, x), inexact=True)
    is_pole = argument == 0 if argument.dtype.kind == "c" else argument <= 0
    is_masked = (factor == 0) & (is_pole | _core.isinf(argument)) & ~_core.isnan(argument)
    # Adding 0 turns the -0 of a negative logarithm into SciPy's 0.
    return factor * log(where(is_masked, 1, argument)) + 0


def logsumexp(
    a: ArrayLike,
    axis: Axes = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Any:
    """`log(sum(b * exp(a)))`, without overflow.

    A negative sum gives NaN. `return_sign` gives that of the sum's size instead, and its sign.
    """
    given = promoted(a, inexact=True) if b is None else promoted(a, b, inexact=True)
    dtype = given[0].dtype
    if dtype.kind == "c":
        if any(map(is_tracked, given)):
            raise TypeError("logsumexp: a complex input has no gradient; detach it")
        options = None if b is None else given[1], keepdims, return_sign
        return scipy_function("logsumexp")(given[0], axis, *options)

    x, weights = widened(given[0]), widened(given[-1])
    if b is not None:
        x = where(weights == 0, -math.inf, x)
    x = x if x.ndim else x.reshape(1)
    peak = (x.detach().max if x.size else x.detach().sum)(axis, keepdims=True)
    shift = where(isfinite(peak), peak, 0)
    terms = exp(x - shift) if b is None else exp(x - shift) * weights
    # The largest terms are summed apart, so that the others count even below an epsilon of them.
    largest = where(x == peak, terms, 0).sum(axis, keepdims=True)
    others = where(x == peak, 0, terms).sum(axis, keepdims=True)
    total, excess = largest + others, largest - 1 + others
    is_near, is_zero = abs(excess) < 0.5, total == 0
    plain = log(where(is_zero, 1, abs(total) if return_sign else total))
    result = where(is_near, log1p(where(is_near, excess, 0)), where(is_zero, -math.inf, plain))
    results = [
        as_result((y if keepdims else squeeze(y, axis)).astype(dtype, copy=False))
        for y in [result + shift, _core.sign(total)][: 1 + bool(return_sign)]
    ]
    results = [settled(result, (a, b), {}) for result in results]
    return tuple(results) if return_sign else results[0]
