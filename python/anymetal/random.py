"""Counter-based random numbers: element `i` depends on `seed` and `offset + i` alone."""

from anymetal import _arrays
from anymetal._signatures import inspectable

__all__ = ["integers", "normal", "uniform"]

uniform = inspectable(_arrays._uniform, __name__)
normal = inspectable(_arrays._normal, __name__)
integers = inspectable(_arrays._integers, __name__)
