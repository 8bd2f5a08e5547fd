"""Where NumPy keeps `sliding_window_view`, and so where ports and xarray look for it."""

from . import stride_tricks

__all__ = ["stride_tricks"]
