"""All of `numpy.fft`, on tensors."""

from . import _names

__getattr__, __dir__, __all__ = _names.serve("numpy.fft")
