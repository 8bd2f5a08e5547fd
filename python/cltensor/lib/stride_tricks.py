"""Views whose elements overlap."""

from .._functions.shapes import sliding_window_view

__all__ = ["sliding_window_view"]
