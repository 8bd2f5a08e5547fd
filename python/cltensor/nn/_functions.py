"""Activations and the softmax family, composed from primitives so that they fuse and differentiate.

Each gives a floating-point result. The 16-bit floats are computed in float32 and rounded once.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

from .. import _core
from .._base.operands import as_result, floating, require_choice, widened
from .._base.typing import ArrayLike, Axes, DType
from .._core import Tensor, erf, exp, isfinite, log, tanh, where
from .._functions.shapes import squeeze
from .._tools.custom_gradient import is_tracked, with_gradient

_TANH_SCALE, _TANH_CUBIC = math.sqrt(2 / math.pi), 0.044715


def _real(name: str, x: ArrayLike) -> Tensor:
    """`x` as a tensor of real floats."""
    x = floating(x)
    if x.dtype.kind == "c":
        raise TypeError(f"{name}: the input must be real, not {x.dtype}")
    return x


def _widen(name: str, x: ArrayLike) -> tuple[Tensor, DType]:
    """`x` in the dtype to compute in, and the dtype to give back."""
    x = _real(name, x)
    return widened(x), x.dtype


def _sigmoid(x: Tensor) -> Tensor:
    # The exponent is never positive, so neither the value nor its gradient overflows. `abs`
    # would do the same, but its gradient at 0 is 0.
    positive = x >= 0
    small = exp(where(positive, -x, x))
    return where(positive, 1, small) / (1 + small)


def _shift(x: Tensor, axis: Axes) -> Tensor:
    """`x` less its maximum, which cancels from every result and so needs no gradient."""
    return x - x.detach().max(axis, keepdims=True) if x.size else x


def _log_softmax(x: Tensor, axis: Axes) -> Tensor:
    shifted = _shift(x, axis)
    return shifted - log(exp(shifted).sum(axis, keepdims=True))


def relu(x: ArrayLike, /) -> Tensor:
    """`x` where it is positive or NaN, and 0 elsewhere. The gradient at 0 is 0."""
    x = _real("relu", x)
    return where(x <= 0, 0, x)


def sigmoid(x: ArrayLike, /) -> Tensor:
    """The logistic function, `1 / (1 + exp(-x))`."""
    x, dtype = _widen("sigmoid", x)
    return _sigmoid(x).astype(dtype, copy=False)


def _with_slope(
    name: str, x: ArrayLike, value: Callable[[Tensor], Tensor], slope: Callable[[Tensor], Tensor]
) -> Tensor:
    """`value(x)`. Its backward keeps only `x` alive, where the tape would keep each step."""
    x = _real(name, x)
    result = value(widened(x.detach()))
    if is_tracked(x):
        kept = _core.freeze(x)
        (result,) = with_gradient(name, [result], [x], lambda g: g * slope(widened(kept)))
    return as_result(result.astype(x.dtype, copy=False))


def _gated_slope(x: Tensor, logit: Tensor, steepness: Tensor | float) -> Tensor:
    """The slope of `x * sigmoid(logit)`, where that of `logit` is `steepness`."""
    positive = logit >= 0
    small = exp(where(positive, -logit, logit))
    share = 1 / (1 + small)
    return where(positive, 1, small) * share + x * (small * share * share * steepness)


def silu(x: ArrayLike, /) -> Tensor:
    """`x * sigmoid(x)`."""
    return _with_slope("silu", x, lambda x: x * _sigmoid(x), lambda x: _gated_slope(x, x, 1))


def _gelu(x: Tensor) -> Tensor:
    return 0.5 * x * (1 + erf(x * math.sqrt(0.5)))


def _gelu_slope(x: Tensor) -> Tensor:
    density = exp(-0.5 * x * x) * math.sqrt(0.5 / math.pi)
    return 0.5 * (1 + erf(x * math.sqrt(0.5))) + x * density


def _tanh_gelu(x: Tensor) -> Tensor:
    return 0.5 * x * (1 + tanh(_TANH_SCALE * (x + _TANH_CUBIC * x * x * x)))


def _tanh_gelu_slope(x: Tensor) -> Tensor:
    # The gate is flat long before the square overflows, and 0 times infinity would be NaN.
    near = where(abs(x) < 100, x, 100)
    factor = _TANH_CUBIC * near * near
    return _gated_slope(x, 2 * _TANH_SCALE * (x + factor * x), 2 * _TANH_SCALE * (1 + 3 * factor))


def gelu(x: ArrayLike, /, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    """`x` times the standard normal distribution function at `x`, or GPT-2's tanh form of that."""
    require_choice("gelu", "approximate", approximate, ("none", "tanh"))
    if approximate == "tanh":
        return _with_slope("gelu", x, _tanh_gelu, _tanh_gelu_slope)
    return _with_slope("gelu", x, _gelu, _gelu_slope)


def softmax(x: ArrayLike, /, axis: Axes = -1) -> Tensor:
    """`exp(x)`, scaled to sum to 1 along `axis`."""
    x, dtype = _widen("softmax", x)
    weights = exp(_shift(x, axis))
    return (weights / weights.sum(axis, keepdims=True)).astype(dtype, copy=False)


def log_softmax(x: ArrayLike, /, axis: Axes = -1) -> Tensor:
    """`log(softmax(x, axis))`, finite even where the softmax rounds to 0."""
    x, dtype = _widen("log_softmax", x)
    return _log_softmax(x, axis).astype(dtype, copy=False)


def logsumexp(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """`log(exp(x).sum(axis))`, without overflow."""
    x, dtype = _widen("logsumexp", x)
    if x.size == 0:
        return log(x.sum(axis, keepdims=keepdims)).astype(dtype, copy=False)
    peak = x.detach().max(axis, keepdims=True)
    peak = where(isfinite(peak), peak, 0)
    total = exp(x - peak).sum(axis, keepdims=True)
    if x.requires_grad:
        total = where(total == 0, 0, total)  # so that a row of -inf gets the gradient 0
    result = (log(total) + peak).astype(dtype, copy=False)
    return result if keepdims else squeeze(result, axis)
