"""Convolution and correlation in any rank, by direct sums or through the Fourier transform."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _core
from ..._base.operands import (
    as_result,
    axis_tuple,
    common_dtype,
    conjugated,
    floating,
    is_inexact,
    operands,
    require_choice,
    require_ndim,
    widened,
)
from ..._base.typing import ArrayLike, Axes, Shape
from ..._core import Tensor
from ..._functions import products
from ..._functions.repeat_roll_pad import pad
from ..._functions.shapes import sliding_window_view
from ...fft import fftn, ifftn, irfftn, rfftn
from ..fft._fourier import next_fast_len

MOST_UNROLLED = 32  # taps, whose terms are written out in one elementwise program
MOST_UNROLLED_IN_ROW = 8  # beyond which the kernel of `ct.convolve` saves a long compile
MOST_DIRECT = 256  # taps, beyond which method "auto" transforms

_BOUNDARIES: dict[str, Any] = {
    **dict.fromkeys(("fill", "pad"), "constant"),
    **dict.fromkeys(("wrap", "circular"), "wrap"),
    **dict.fromkeys(("symm", "symmetric"), "symmetric"),
}


def _flipped(x: Tensor) -> Tensor:
    return x[(slice(None, None, -1),) * x.ndim]


def convolve_inside(x: Tensor, taps: Tensor) -> Tensor:
    """The convolution wherever `taps` lie wholly within `x`, which has their rank and dtype."""
    dtype, shape = x.dtype, tuple(n - k + 1 for n, k in zip(x.shape, taps.shape, strict=True))
    x, taps = widened(x), widened(taps)
    if taps.size == taps.shape[-1] and (x.ndim == 1 or taps.size > MOST_UNROLLED_IN_ROW):
        # The rows are laid end to end, and the sums that straddle two are dropped.
        sums = products.convolve(x.reshape(-1), taps.reshape(-1))[taps.size - 1 :]
        result = sums.reshape(x.shape)[..., : shape[-1]]
    elif taps.size <= MOST_UNROLLED:
        windows, taps = sliding_window_view(x, shape), _flipped(taps)
        terms = (windows[place] * taps[place] for place in np.ndindex(taps.shape))
        result = functools.reduce(operator.add, terms)
    else:
        weighted = sliding_window_view(x, taps.shape) * _flipped(taps)
        result = weighted.sum(tuple(range(x.ndim, 2 * x.ndim)), x.dtype)
    return result.astype(dtype, copy=False)


def _kept(mode: str, first: int, second: int) -> range:
    """Which places of the full convolution of two such lengths `mode` keeps."""
    if mode == "same":
        return range((second - 1) // 2, (second - 1) // 2 + first)
    if mode == "valid":
        return range(min(first, second) - 1, max(first, second))
    return range(first + second - 1)


def _places(name: str, mode: str, a: Shape, b: Shape, axes: Sequence[int]) -> list[range]:
    require_choice(name, "mode", mode, ("full", "same", "valid"))
    gaps = [a[axis] - b[axis] for axis in axes]
    if mode == "valid" and gaps and min(gaps) < 0 < max(gaps):
        raise ValueError(f"{name}: in mode 'valid', one of {a} and {b} must contain the other")
    return [_kept(mode, a[axis], b[axis]) for axis in axes]


def _direct(x: Tensor, taps: Tensor, places: list[range], **padding: Any) -> Tensor:
    """The full convolution at `places`, with `x` extended as `pad` would."""
    reach = [
        (k - 1 - kept.start, kept.stop - n)
        for n, k, kept in zip(x.shape, taps.shape, places, strict=True)
    ]
    x = pad(x, [(max(before, 0), max(after, 0)) for before, after in reach], **padding)
    cut = [slice(max(-before, 0), after if after < 0 else None) for before, after in reach]
    return convolve_inside(x[tuple(cut)], taps)


def _operands(name: str, in1: ArrayLike, in2: ArrayLike) -> list[Tensor]:
    tensors = a, b = operands((in1, in2))
    if a.ndim != b.ndim:
        raise ValueError(f"{name}: shapes {a.shape} and {b.shape} differ in their number of axes")
    return [x.astype(common_dtype(tensors), copy=False) for x in tensors]


def fftconvolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", axes: Axes = None) -> Tensor:
    """The convolution along `axes`, through the Fourier transform. The other axes broadcast."""
    a, b = _operands("fftconvolve", *map(floating, operands((in1, in2))))
    a, b = widened(a), widened(b)
    if not (a.size and b.size):
        return _core.empty(0, device=a.device)
    if not (chosen := axis_tuple(axes, a.ndim)) and a.ndim:
        raise ValueError("fftconvolve: axes must not be empty")
    chosen = tuple(axis for axis in sorted(chosen) if a.shape[axis] > 1 and b.shape[axis] > 1)
    places = dict(zip(chosen, _places("fftconvolve", mode, a.shape, b.shape, chosen), strict=True))
    if chosen:
        # What wraps around in a shorter transform lands before the places that are kept.
        lengths = [
            next_fast_len(max(kept.stop, a.shape[i] + b.shape[i] - 1 - kept.start), True)
            for i, kept in places.items()
        ]
        forward, back = (fftn, ifftn) if a.dtype.kind == "c" else (rfftn, irfftn)
        full = back(forward(a, lengths, chosen) * forward(b, lengths, chosen), lengths, chosen)
    else:
        full = a * b
    for axis, (n, length) in enumerate(zip(a.shape, full.shape, strict=True)):
        places.setdefault(axis, _kept(mode, n, length - n + 1) if mode == "same" else range(length))
    cut = tuple(slice(places[axis].start, places[axis].stop) for axis in range(a.ndim))
    return as_result(full[cut].copy())


def _convolve(name: str, a: Tensor, b: Tensor, mode: str, method: str) -> Tensor:
    require_choice(name, "method", method, ("auto", "direct", "fft"))
    places = _places(name, mode, a.shape, b.shape, range(a.ndim))
    if not a.ndim:
        return a * b
    if not (a.size and b.size):
        raise ValueError(f"{name}: neither of the shapes {a.shape} and {b.shape} may be empty")
    is_long = min(a.size, b.size) > MOST_DIRECT
    if method == "fft" or (method == "auto" and is_long and is_inexact(a)):
        result = fftconvolve(a, b, mode)
        return (result if is_inexact(a) else result.round()).astype(a.dtype, copy=False)
    return _direct(a, b, places) if a.size >= b.size else _direct(b, a, places)


def convolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> Tensor:
    """The convolution of two tensors of one rank. Mode "same" gives the shape of the first."""
    a, b = _operands("convolve", in1, in2)
    return _convolve("convolve", a, b, mode, method)


def correlate(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> Tensor:
    """The convolution of `in1` with the reversed conjugate of `in2`."""
    a, b = _operands("correlate", in1, in2)
    return _convolve("correlate", a, conjugated(_flipped(b)), mode, method)


def _convolve_2d(name: str, a: Tensor, b: Tensor, mode: str, boundary: str, fill: Any) -> Tensor:
    require_ndim(name, a, 2, 2)
    require_choice(name, "boundary", boundary, _BOUNDARIES)
    if not (a.size and b.size):
        raise ValueError(f"{name}: neither of the shapes {a.shape} and {b.shape} may be empty")
    places = _places(name, mode, a.shape, b.shape, (0, 1))
    if mode == "valid":
        return _direct(a, b, places) if a.size >= b.size else _direct(b, a, places)
    if _BOUNDARIES[boundary] != "constant":
        return _direct(a, b, places, mode=_BOUNDARIES[boundary])
    if np.size(fill) != 1 or (np.iscomplexobj(fill) and a.dtype.kind != "c"):
        raise ValueError(f"{name}: fillvalue must be one number that fits {a.dtype}, not {fill!r}")
    return _direct(a, b, places, constant_values=fill)


def convolve2d(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Tensor:
    """The convolution of matrices, with `in1` extended by `boundary`: "fill", "wrap" or "symm"."""
    a, b = _operands("convolve2d", in1, in2)
    return _convolve_2d("convolve2d", a, b, mode, boundary, fillvalue)


def correlate2d(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Tensor:
    """As `convolve2d`, with the reversed conjugate of `in2`."""
    a, b = _operands("correlate2d", in1, in2)
    # Reversing the other operand and the result puts an even kernel's centre where SciPy has it.
    return _flipped(
        _convolve_2d("correlate2d", _flipped(a), conjugated(b), mode, boundary, fillvalue)
    ).copy()
