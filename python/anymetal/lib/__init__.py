"""The part of `numpy.lib` that ordinary programs import."""

from anymetal.lib import stride_tricks as stride_tricks
