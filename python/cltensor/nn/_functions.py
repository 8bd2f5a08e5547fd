"""Activations and the softmax family, composed from primitives so that they fuse and differentiate.

Each gives a floating-point result. The 16-bit floats are computed in float32 and rounded once.
"""

from __future__ import annotations

import math
from typing import Literal

from .._base.operands import floating, require_choice, widened
from .._base.typing import ArrayLike, Axes, DType
from .._core import Tensor, erf, exp, isfinite, log, tanh, where
from .._functions.shapes import squeeze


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


def silu(x: ArrayLike, /) -> Tensor:
    """`x * sigmoid(x)`."""
    x, dtype = _widen("silu", x)
    return (x * _sigmoid(x)).astype(dtype, copy=False)


def gelu(x: ArrayLike, /, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    """`x` times the standard normal distribution function at `x`, or GPT-2's tanh form of that."""
    x, dtype = _widen("gelu", x)
    require_choice("gelu", "approximate", approximate, ("none", "tanh"))
    if approximate == "tanh":
        factor = 0.044715 * x * x
        if x.requires_grad:
            # The gate is flat long before this overflows, and 0 times infinity would be NaN.
            factor = where(factor < 1e4, factor, 1e4)
        gate = tanh(math.sqrt(2 / math.pi) * (x + factor * x))
    else:
        gate = erf(x * math.sqrt(0.5))
    return (0.5 * x * (1 + gate)).astype(dtype, copy=False)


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
