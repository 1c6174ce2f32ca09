"""Counter-based random numbers: element `i` depends on `seed` and `offset + i` alone."""

from anymetal import _arrays

uniform = _arrays._uniform
normal = _arrays._normal
integers = _arrays._integers
