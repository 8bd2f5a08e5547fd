"""The windows that taper a signal. Each is a formula, which fuses into the product with it."""

import math
from collections.abc import Callable

from .. import _core
from .._base.typing import DeviceLike
from .._core import Tensor
from .creation import arange, ones

__all__ = ["bartlett", "blackman", "hamming", "hanning", "kaiser"]


def _window(M: float, device: DeviceLike, shape: Callable[[Tensor], Tensor]) -> Tensor:
    """`shape` at `M` even places from -1 to 1."""
    M = float(M)
    if M <= 1:
        return ones(int(M == 1), device=device)
    return shape(arange(1 - M, M, 2, device=device) / (M - 1))


def bartlett(M: float, *, device: DeviceLike = None) -> Tensor:
    """The triangular window of `M` points."""
    return _window(M, device, lambda t: 1 - abs(t))


def blackman(M: float, *, device: DeviceLike = None) -> Tensor:
    """Blackman's window of `M` points."""
    return _window(
        M, device, lambda t: 0.42 + 0.5 * _core.cos(math.pi * t) + 0.08 * _core.cos(math.tau * t)
    )


def hamming(M: float, *, device: DeviceLike = None) -> Tensor:
    """Hamming's window of `M` points."""
    return _window(M, device, lambda t: 0.54 + 0.46 * _core.cos(math.pi * t))


def hanning(M: float, *, device: DeviceLike = None) -> Tensor:
    """Hann's window of `M` points: a raised cosine."""
    return _window(M, device, lambda t: 0.5 + 0.5 * _core.cos(math.pi * t))


def kaiser(M: float, beta: float, *, device: DeviceLike = None) -> Tensor:
    """Kaiser's window of `M` points, `i0(beta * sqrt(1 - t**2)) / i0(beta)` from -1 to 1."""
    # The series of i0 makes that a polynomial in 1 - t**2, in which nothing cancels.
    quarter = float(beta) * float(beta) / 4
    terms, total = [1.0, quarter], 1 + quarter
    while terms[-1] > total * 1e-18:
        terms.append(terms[-1] * (quarter / len(terms) ** 2))
        total += terms[-1]

    def polynomial(t: Tensor) -> Tensor:
        u, value = (1 - t) * (1 + t), _core.full((), 0, t.dtype, t.device)
        for term in reversed(terms):
            value = value * u + term / total
        return value

    return _window(M, device, polynomial)
