"""Averages, ranges and covariances."""

from typing import Any

from .. import _core
from .._base.dtypes import float64
from .._base.operands import (
    axis_tuple,
    common_dtype,
    conjugated,
    fitted,
    floating,
    operand,
    operands,
    promote,
    promoted,
    require_ndim,
    widened,
    written,
)
from .._base.typing import ArrayLike, Axes, DTypeLike
from .._core import Tensor
from .join_split import concat
from .shapes import diagonal, moveaxis, size, squeeze, with_ndim

__all__ = ["amax", "amin", "average", "corrcoef", "cov", "ptp"]

amax = _core.max
amin = _core.min


def ptp(
    x: ArrayLike, /, axis: Axes = None, out: Tensor | None = None, keepdims: bool = False
) -> Tensor:
    """The largest element less the smallest."""
    x = _core.asarray(x)
    return written("ptp", x.max(axis, keepdims=keepdims) - x.min(axis, keepdims=keepdims), out)


def aligned(name: str, weights: Tensor, x: Tensor, axis: Axes) -> Tensor:
    """`weights`, which have the shape of `x` or of its axes `axis`, broadcast to that of `x`."""
    if weights.shape == x.shape:
        return weights
    if axis is None:
        raise TypeError(f"{name}: weights of shape {weights.shape} for {x.shape} need an axis")
    axes = axis_tuple(axis, x.ndim)
    if weights.shape != tuple(x.shape[index] for index in axes):
        raise ValueError(
            f"{name}: weights of shape {weights.shape} do not fit axis {axis} of {x.shape}"
        )
    placed = moveaxis(with_ndim(weights, x.ndim), range(-len(axes), 0), axes)
    return _core.broadcast_to(placed, x.shape)


def average(
    x: ArrayLike,
    /,
    axis: Axes = None,
    weights: ArrayLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """The mean, weighted by `weights`; if `returned`, paired with the sum of the weights."""
    if weights is None:
        x = _core.asarray(x)
        mean = x.mean(axis, keepdims=keepdims)
        total = _core.full(mean.shape, size(x, axis), mean.dtype, x.device)
    else:
        x, weights = operands((x, weights))
        x, weights = promoted(floating(x), aligned("average", weights, x, axis))
        total = widened(weights).sum(axis, keepdims=keepdims)
        mean = (widened(x) * weights).sum(axis, keepdims=keepdims) / total
        mean, total = mean.astype(x.dtype, copy=False), total.astype(x.dtype, copy=False)
    return (mean, total) if returned else mean


def _sample_weights(name: str, weights: ArrayLike, x: Tensor) -> Tensor:
    """The argument `name` of `cov`, for the samples in the columns of `x`."""
    weights = operand(weights, x.device).astype(x.device._default_float, copy=False)
    if weights.shape != x.shape[1:]:
        raise RuntimeError(f"cov: {name} of shape {weights.shape} do not fit {x.shape[1]} samples")
    if name == "fweights" and (weights != weights.round()).any():
        raise TypeError("cov: fweights must be whole numbers")
    if (weights < 0).any():
        raise ValueError(f"cov: {name} cannot be negative")
    return weights


def cov(
    m: ArrayLike,
    /,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The covariance matrix of the variables in the rows of `m` and `y`, or in their columns.

    `fweights` says how often each sample occurs, and `aweights` how much it counts.
    """
    parts = operands((m,) if y is None else (m, y))
    for part in parts:
        require_ndim("cov", part, 0, 2)
    if dtype is None:
        dtype = fitted(promote((common_dtype(parts), float64)), parts[0].device)
    rows = [part.T if part.ndim == 2 and not rowvar else with_ndim(part, 2) for part in parts]
    x = (rows[0] if y is None else concat(rows)).astype(dtype, copy=False)
    ddof = int(not bias) if ddof is None else ddof
    if fweights is None and aweights is None:
        centred = x - x.mean(1, keepdims=True)
        return squeeze(centred @ conjugated(centred).T / max(x.shape[1] - ddof, 0))
    repeats = 1 if fweights is None else _sample_weights("fweights", fweights, x)
    shares = 1 if aweights is None else _sample_weights("aweights", aweights, x)
    weights = _core.multiply(repeats, shares)
    total = weights.sum()
    freedom = _core.maximum(total - ddof * (weights * shares).sum() / total, 0)
    centred = x - ((x * weights).sum(1, keepdims=True) / total).astype(x.dtype, copy=False)
    return squeeze(centred @ conjugated(centred * weights).T / freedom)


def _within_unit(x: Tensor) -> Tensor:
    return _core.minimum(_core.maximum(x, -1), 1)


def corrcoef(
    x: ArrayLike,
    /,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The matrix of Pearson's correlation coefficients, for variables as in `cov`."""
    covariance = cov(x, y, rowvar, dtype=dtype)
    if not covariance.ndim:
        return covariance / covariance
    deviation = _core.sqrt(_core.real(diagonal(covariance)))
    ratio = covariance / deviation[:, None] / deviation
    if ratio.dtype.kind == "c":
        return _core.complex(_within_unit(_core.real(ratio)), _within_unit(_core.imag(ratio)))
    return _within_unit(ratio)
