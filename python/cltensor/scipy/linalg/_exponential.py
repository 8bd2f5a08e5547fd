"""The matrix exponential, by scaling and squaring around the Padé approximant of degree 13.

The number of squarings follows Al-Mohy and Higham: it rests on the norms of the matrix's powers,
which for a matrix that is far from normal ask for many fewer than its own norm would.
"""

import math

import numpy as np
from numpy.linalg import LinAlgError

from ... import _core
from ..._base.operands import floating, widened
from ..._base.typing import ArrayLike
from ..._core import Tensor
from ..._functions.triangles import eye
from ...linalg._solvers import solve

_DEGREE = 13
_PADE = [math.comb(_DEGREE, k) / math.perm(2 * _DEGREE, k) for k in range(_DEGREE + 1)]
# The approximant's error starts with this multiple of the matrix's 27th power.
_FIRST_ERROR = 1 / (math.comb(2 * _DEGREE, _DEGREE) * math.factorial(2 * _DEGREE + 1))
_LARGEST_NORM = 4.25  # up to which that error is below float64's rounding


def _log_norm(x: Tensor) -> Tensor:
    """Base 2, of the 1-norm of each matrix. What may have underflowed counts as just normal."""
    norm = abs(x).sum(-2, keepdims=True).max(-1, keepdims=True)
    return _core.log2(_core.maximum(norm, float(np.finfo(x.dtype).tiny)))


def _count_squarings(a: Tensor) -> Tensor:
    size = _log_norm(a)
    unit = a * 2**-size
    square = unit @ unit
    fourth = square @ square
    growth = size + _core.maximum(_log_norm(fourth) / 4, _log_norm(fourth @ square) / 6)

    # Rounding errors grow with the powers of the magnitudes, in which nothing cancels.
    magnitudes = abs(unit)
    sums, error = magnitudes.sum(-2, keepdims=True), _core.full((), 0, size.dtype, a.device)
    for _ in range(2 * _DEGREE):
        sums = sums @ magnitudes
        step = _log_norm(sums)
        sums, error = sums * 2**-step, error + step
    allowed = math.log2(float(np.finfo(a.dtype).eps) / 2 / _FIRST_ERROR)
    for_rounding = size + (error - allowed) / (2 * _DEGREE)
    count = _core.ceil(_core.maximum(growth - math.log2(_LARGEST_NORM), for_rounding))
    return _core.where(count > 0, count, 0)


def _approximant(a: Tensor) -> Tensor:
    square = a @ a
    fourth = square @ square
    sixth, identity = fourth @ square, eye(a.shape[-1], dtype=a.dtype, device=a.device)

    def even_polynomial(c: list[float]) -> Tensor:
        high = sixth @ (c[6] * sixth + c[5] * fourth + c[4] * square)
        return high + c[3] * sixth + c[2] * fourth + c[1] * square + c[0] * identity

    even, odd = even_polynomial(_PADE[::2]), a @ even_polynomial(_PADE[1::2])
    return identity + 2 * solve(even - odd, odd)


def expm(A: ArrayLike) -> Tensor:
    """The exponential of each matrix. One that is not finite gives NaN."""
    a = widened(floating(A))
    if a.size == 1 and a.ndim < 2:
        a = a.reshape(1, 1)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise LinAlgError(f"expm: expected square matrices, not the shape {a.shape}")
    if a.shape[-1] == 1 or not a.size:
        return _core.exp(a)
    is_finite = _core.isfinite(_log_norm(a.detach()))
    a = _core.where(is_finite, a, 0)
    squarings = _count_squarings(a.detach())
    result = _approximant(a * 2**-squarings)
    for done in range(int(squarings.max())):
        result = _core.where(done < squarings, result @ result, result)
    return _core.where(is_finite, result, math.nan)
