"""Discrete Fourier transforms: all of NumPy's, and the Array API standard's extension.

They take any length, layout and batch, and have gradients. NumPy computes small ones, and all of
those on a CPU device.
"""

from .. import _paths
from ._frequencies import fftfreq, fftshift, ifftshift, rfftfreq
from ._scipy_backend import __ua_domain__ as __ua_domain__
from ._scipy_backend import __ua_function__ as __ua_function__
from ._transforms import (
    fft,
    fft2,
    fftn,
    hfft,
    ifft,
    ifft2,
    ifftn,
    ihfft,
    irfft,
    irfft2,
    irfftn,
    rfft,
    rfft2,
    rfftn,
)

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

_paths.settle(__name__)
