"""Samplers of vectors.

The order of a reduction or a matrix product depends on the device, and a seed's bits must not. So
these add in an order of their own, with elementwise ops.
"""

from __future__ import annotations

from collections.abc import Callable

from .. import _core
from .._array.offsets import pick
from .._base.typing import Shape
from .._core import Tensor, exp, minimum, sqrt, where
from .._functions.join_split import concat, stack
from . import _samplers
from ._source import Source


def partial_sums(x: Tensor) -> list[Tensor]:
    """The last axis, padded to a power of two; then the sums of its pairs, and so on to a total."""
    length = x.shape[-1]
    padding = (*x.shape[:-1], (1 << (length - 1).bit_length()) - length)
    levels = [concat([x, _core.full(padding, 0, x.dtype, x.device)], axis=-1)]
    while levels[-1].shape[-1] > 1:
        _core.realize(levels[-1])
        levels.append(levels[-1][..., ::2] + levels[-1][..., 1::2])
    return levels


def dirichlet(source: Source, alpha: Tensor) -> Tensor:
    """Gamma numbers over their sum, scaled first so that they cannot all underflow."""
    body, decay = _samplers.gamma_parts(source, alpha)
    least = minimum(where(alpha > 0, alpha, 1).min(), 1)
    decay = where(alpha > 0, decay * (least / alpha), float("inf"))
    weights = where(alpha > 0, body * exp((decay.min(-1, keepdims=True) - decay) / least), 0)
    total = partial_sums(weights)[-1]
    return weights / where(total == 0, 1, total)


def multinomial(new_source: Callable[[Shape], Source], trials: Tensor, chances: Tensor) -> Tensor:
    """The trials are split between two halves of the categories, and so on down to single ones."""
    counts = trials[..., None]
    for level in reversed(partial_sums(chances)[:-1]):
        left, right = level[..., ::2], level[..., 1::2]
        lesser = minimum(left, right)
        share = where(lesser > 0, lesser / (left + right), 0)
        drawn = _samplers.binomial(new_source(counts.shape), counts, share)
        first = where(left <= right, drawn, counts - drawn)
        counts = stack([first, counts - first], axis=-1).reshape(*trials.shape, level.shape[-1])
    return counts[..., : chances.shape[-1]].copy()


def factor(cov: Tensor, noise: float) -> tuple[list[Tensor], Tensor]:
    """Vectors whose outer products add up to `cov`, and the most that they miss of a correlation.

    This is Cholesky's method with pivoting, which suits singular matrices too: a pivot that is not
    above `noise` gives a vector of zeros.
    """
    length = len(cov)
    diagonal = _core.iota(length, cov.device) * (length + 1)
    variances = pick(cov.reshape(-1), diagonal)
    deviations = sqrt(where(variances == 0, 1, abs(variances)))
    rest, vectors = cov / deviations[:, None] / deviations, []
    for _ in range(length):
        place = pick(rest.detach().reshape(-1), diagonal).argmax()
        row = pick(rest, place)
        pivot = pick(row, place)
        row = where(pivot > noise, row / sqrt(where(pivot > noise, pivot, 1)), 0)
        rest = rest - row[:, None] * row
        vectors.append(row * deviations)
        _core.realize(row, vectors[-1])
        _core.realize(rest)
    return vectors, abs(rest.detach()).max()
