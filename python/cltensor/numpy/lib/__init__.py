"""All of `numpy.lib`, with `stride_tricks` on tensors."""

from .. import _names

__getattr__, __dir__, __all__ = _names.serve("numpy.lib")
