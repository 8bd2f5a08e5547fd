"""Spectra of overlapping segments: the short-time Fourier transform, and Welch's averages."""

import importlib
import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._base.operands import (
    axis_index,
    common_dtype,
    conjugated,
    floating,
    operand,
    operands,
    real_dtype,
    require_choice,
    squared_magnitude,
    widened,
)
from ..._base.typing import ArrayLike, HostArray
from ..._core import Tensor
from ..._functions.join_split import concat
from ..._functions.quantiles import median
from ..._functions.repeat_roll_pad import pad
from ..._functions.shapes import moveaxis, sliding_window_view
from ...fft import fft, fftfreq, rfft, rfftfreq

# The weights of the cosines that each window is a sum of.
_COSINE_WINDOWS = {
    "boxcar": (1,),
    "hann": (0.5, -0.5),
    "hamming": (0.54, -0.46),
    "blackman": (0.42, -0.5, 0.08),
}
_EXTENSIONS: dict[str | None, Any] = {
    None: None,
    "zeros": "constant",
    "constant": "edge",
    "even": "reflect",
    "odd": "reflect",
}


def _named_window(window: Any, length: int) -> HostArray:
    """The periodic window. Those that are no short sum of cosines come from SciPy."""
    name = window.removesuffix("_periodic") if isinstance(window, str) else ""
    if name not in _COSINE_WINDOWS:
        return np.asarray(importlib.import_module("scipy.signal").get_window(window, length))
    if length == 1:
        return np.ones(1)
    weights = _COSINE_WINDOWS[name]
    angles = np.outer(np.arange(length) * (2 * math.pi / length), range(len(weights)))
    return np.asarray(np.cos(angles) @ weights)


class _Segments(NamedTuple):
    """How a signal is cut up, and what is done to each segment."""

    window: HostArray
    step: int
    nfft: int
    detrend: Any
    is_onesided: bool

    def spectra(self, x: Tensor, scale: float) -> Tensor:
        """With the last axis of `x` replaced by segments and frequencies."""
        segments = sliding_window_view(x, self.window.size, -1)[..., :: self.step, :]
        dtype = x.dtype if self.window.dtype.kind == "c" else real_dtype(x)
        window = _core.asarray(self.window * scale, dtype, device=x.device)
        return (rfft if self.is_onesided else fft)(self._detrended(segments) * window, self.nfft)

    def _detrended(self, x: Tensor) -> Tensor:
        if callable(self.detrend):
            return operand(self.detrend(x), x.device)
        if not self.detrend:
            return x
        x, n = x - x.mean(-1, keepdims=True), x.shape[-1]
        if self.detrend in ("constant", "c") or n == 1:
            return x
        times = _core.iota(n, x.device).astype(real_dtype(x)) - (n - 1) / 2
        return x - (x * times).sum(-1, keepdims=True) * (12 / (n**3 - n)) * times

    def frequencies(self, x: Tensor, fs: float) -> Tensor:
        return (rfftfreq if self.is_onesided else fftfreq)(self.nfft, 1 / fs, device=x.device)


def _segments(
    name: str,
    x: Tensor,
    window: Any,
    nperseg: int | None,
    noverlap: int | None,
    nfft: int | None,
    detrend: Any,
    onesided: bool,
) -> _Segments:
    length = x.shape[-1]
    if nperseg is not None and (nperseg := int(nperseg)) < 1:
        raise ValueError(f"{name}: nperseg must be positive, not {nperseg}")
    if isinstance(window, str | tuple):
        if (nperseg := nperseg or 256) > length:
            message = f"{name}: nperseg = {nperseg} is cut to the input's length, {length}"
            warnings.warn(message, stacklevel=4)
        window = _named_window(window, min(nperseg, length))
    else:
        window = np.asarray(window)
        if window.ndim != 1 or not 0 < window.size <= length or nperseg not in (None, window.size):
            raise ValueError(
                f"{name}: a window of shape {window.shape} does not fit nperseg = {nperseg} "
                f"and an input of length {length}"
            )
        if window.dtype.kind == "c" and x.dtype.kind != "c":
            raise ValueError(f"{name}: a complex window needs a complex input")
    step = window.size - (window.size // 2 if noverlap is None else int(noverlap))
    nfft = window.size if nfft is None else int(nfft)
    if step < 1:
        raise ValueError(f"{name}: noverlap must be less than nperseg, which is {window.size}")
    if nfft < window.size:
        raise ValueError(f"{name}: nfft must be at least nperseg, which is {window.size}")
    if detrend and not callable(detrend):
        require_choice(name, "detrend", detrend, ("constant", "linear", "c", "l"))
    window = window.astype(np.result_type(window, float))
    return _Segments(window, step, nfft, detrend, onesided and x.dtype.kind != "c")


def _signal(x: ArrayLike, axis: int) -> tuple[Tensor, int]:
    """Floats with `axis` last, and where it was. As in SciPy, float32 holds 16-bit integers."""
    x = _core.asarray(x)
    x, axis = x.astype("float32") if x.itemsize <= 2 else floating(x), axis_index(axis, x.ndim)
    return moveaxis(widened(x), axis, -1), axis


def _scale(window: HostArray, fs: float, is_density: bool) -> float:
    return 1 / (math.sqrt(fs * np.sum(abs(window) ** 2)) if is_density else abs(window.sum()))


def _padded(x: Tensor, before: int, after: int, mode: Any = "constant") -> Tensor:
    return pad(x, [(0, 0)] * (x.ndim - 1) + [(before, after)], mode)


def stft(
    x: ArrayLike,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = 256,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = False,
    return_onesided: bool = True,
    boundary: str | None = "zeros",
    padded: bool = True,
    axis: int = -1,
    scaling: str = "spectrum",
) -> tuple[Tensor, Tensor, Tensor]:
    """Frequencies, times, and the transform: frequencies along `axis`, and times along a last."""
    require_choice("stft", "scaling", scaling, ("spectrum", "psd"))
    require_choice("stft", "boundary", boundary, _EXTENSIONS)
    x, axis = _signal(x, axis)
    if not x.size:
        return _nothing(x, axis), _nothing(x, axis), _nothing(x, axis)
    cut = _segments("stft", x, window, nperseg, noverlap, nfft, detrend, return_onesided)
    width, half = cut.window.size, cut.window.size // 2
    if boundary == "odd" and half:
        before, after = x[..., half:0:-1], x[..., -2 : -half - 2 : -1]
        x = concat([2 * x[..., :1] - before, x, 2 * x[..., -1:] - after], -1)
    elif boundary:
        x = _padded(x, half, half, _EXTENSIONS[boundary])
    if padded:
        x = _padded(x, 0, (width - x.shape[-1]) % cut.step % width)
    spectra = cut.spectra(x, _scale(cut.window, fs, scaling == "psd"))
    starts = floating(_core.iota(spectra.shape[-2], x.device) * cut.step)
    times = (starts if boundary else starts + width / 2) / fs
    return cut.frequencies(x, fs), times, moveaxis(spectra, -1, axis)


def _nothing(x: Tensor, axis: int) -> Tensor:
    """SciPy's result for an empty input."""
    return moveaxis(_core.empty(x.shape, device=x.device), -1, axis)


def _median(x: Tensor) -> Tensor:
    """Over segments, and corrected for how far that of a power falls short of the mean."""
    if x.dtype.kind == "c":
        return _median(x.real) + 1j * _median(x.imag)
    terms = range(2, x.shape[-2], 2)
    return median(x, -2) / (1 + math.fsum(1 / (k + 1) - 1 / k for k in terms))


def _averaged(
    name: str, signals: list[ArrayLike], fs: float, scaling: str, axis: int, average: str, *how: Any
) -> tuple[Tensor, Tensor]:
    """The cross spectrum of two signals, or the power of one. `how` is for `_segments`."""
    require_choice(name, "scaling", scaling, ("density", "spectrum"))
    require_choice(name, "average", average, ("mean", "median"))
    tensors = operands(signals)
    from_end = axis if axis < 0 else axis_index(axis, tensors[0].ndim) - tensors[0].ndim
    tensors = [_signal(x, axis)[0] for x in tensors]
    if empty := [x for x in tensors if not x.size]:
        return _nothing(empty[0], from_end), _nothing(empty[0], from_end)
    dtype, length = common_dtype(tensors), max(x.shape[-1] for x in tensors)
    tensors = [_padded(x.astype(dtype), 0, length - x.shape[-1]) for x in tensors]

    cut = _segments(name, tensors[0], *how)
    first, *second = (cut.spectra(x, _scale(cut.window, fs, scaling == "density")) for x in tensors)
    power = conjugated(first) * second[0] if second else squared_magnitude(first)
    power = power.mean(-2) if average == "mean" else _median(power)
    if cut.is_onesided:
        bins = _core.iota(power.shape[-1], power.device)
        power = _core.where((bins == 0) | (2 * bins == cut.nfft), power, 2 * power)
    return cut.frequencies(power, fs), moveaxis(power, -1, from_end)


def welch(
    x: ArrayLike,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
) -> tuple[Tensor, Tensor]:
    """Frequencies, and the power at each, averaged over windowed segments."""
    how = window, nperseg, noverlap, nfft, detrend, return_onesided
    return _averaged("welch", [x], fs, scaling, axis, average, *how)


def csd(
    x: ArrayLike,
    y: ArrayLike,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
) -> tuple[Tensor, Tensor]:
    """As `welch`, for the cross spectrum of two signals. The shorter is padded with zeros."""
    how = window, nperseg, noverlap, nfft, detrend, return_onesided
    return _averaged("csd", [x] if x is y else [x, y], fs, scaling, axis, average, *how)
