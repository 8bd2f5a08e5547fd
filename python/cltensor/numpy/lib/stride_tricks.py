"""All of `numpy.lib.stride_tricks`, on tensors."""

from .. import _names

__getattr__, __dir__, __all__ = _names.serve("numpy.lib.stride_tricks")
