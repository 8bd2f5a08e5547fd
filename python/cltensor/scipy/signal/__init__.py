"""Convolutions, recursive filters and spectra, with SciPy's signatures."""

import sys as _sys

from ... import _paths
from ..._interop.fallback import forwarding as _forwarding
from ._convolution import convolve, convolve2d, correlate, correlate2d, fftconvolve
from ._filters import lfilter, sosfilt
from ._spectra import csd, stft, welch

__all__ = [
    "convolve",
    "convolve2d",
    "correlate",
    "correlate2d",
    "csd",
    "fftconvolve",
    "lfilter",
    "sosfilt",
    "stft",
    "welch",
]

__getattr__ = _forwarding("scipy.signal")
_paths.publish(_sys.modules[__name__])
