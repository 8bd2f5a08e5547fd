"""Views whose elements overlap."""

from .._functions.shapes import as_strided, sliding_window_view

__all__ = ["as_strided", "sliding_window_view"]
