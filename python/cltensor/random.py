"""Random tensors, drawn on the device. A seed gives the same bits on every device."""

from ._random import Generator, default_rng

__all__ = ["Generator", "default_rng"]
