"""Views whose elements overlap. They can be read, but not written."""

from anymetal._numpy.arranging import as_strided, sliding_window_view

__all__ = ["as_strided", "sliding_window_view"]
