"""The frequency of each bin of a transform, and moving the zero frequency to the middle."""

import operator
from typing import Any, SupportsIndex

import numpy as np

from .. import _core
from .._base.operands import axis_index, device_among, integers, kind_of
from .._base.typing import ArrayLike, Axes, DeviceLike, DTypeLike
from .._core import Tensor
from .._functions.repeat_roll_pad import roll


def _count(name: str, n: SupportsIndex) -> int:
    if not hasattr(n, "__index__") or operator.index(n) < 0:
        raise ValueError(f"{name}: n must be a whole number, not {n!r}")
    return operator.index(n)


def _frequencies(name: str, bins: Tensor, n: int, d: Any, dtype: DTypeLike | None) -> Tensor:
    frequencies: Tensor = bins * (1.0 / (n * d))
    if dtype is None:
        return frequencies
    if kind_of(np.dtype(dtype)) != "f":
        raise TypeError(f"{name}: the dtype must be a real float, not {np.dtype(dtype)}")
    return frequencies.astype(dtype, copy=False)


def fftfreq(
    n: SupportsIndex,
    d: ArrayLike = 1.0,
    device: DeviceLike = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The frequency of each bin of `fft` for `n` samples that are `d` apart, in cycles per unit."""
    n = _count("fftfreq", n)
    bins = _core.iota(n, device_among(d) if device is None else device)
    return _frequencies("fftfreq", _core.where(2 * bins < n, bins, bins - n), n, d, dtype)


def rfftfreq(
    n: SupportsIndex,
    d: ArrayLike = 1.0,
    device: DeviceLike = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The frequency of each bin of `rfft` for `n` samples that are `d` apart."""
    n = _count("rfftfreq", n)
    bins = _core.iota(n // 2 + 1, device_among(d) if device is None else device)
    return _frequencies("rfftfreq", bins, n, d, dtype)


def _shifted(x: ArrayLike, axes: Axes, direction: int) -> Tensor:
    x = _core.asarray(x)
    given = range(x.ndim) if axes is None else integers(axes)
    indices = [axis_index(axis, x.ndim) for axis in given]
    return roll(x, [direction * (x.shape[axis] // 2) for axis in indices], indices)


def fftshift(x: ArrayLike, axes: Axes = None) -> Tensor:
    """A copy of a spectrum with the zero frequency in the middle of `axes`, by default of all."""
    return _shifted(x, axes, 1)


def ifftshift(x: ArrayLike, axes: Axes = None) -> Tensor:
    """The inverse of `fftshift`, from which it differs for odd lengths."""
    return _shifted(x, axes, -1)
