"""Brings NumPy's arrays, lists and numbers to the device of the arrays that they meet."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from anymetal import _arrays
from anymetal._arrays import Array
from anymetal._core import Device
from anymetal.arrays import asarray
from anymetal.errors import OperandError, OutOfRangeError

_NARROWED = {"float64": _arrays.float32, "complex128": _arrays.complex64}


def _is_numpy(value: Any, kind: str) -> bool:
    return "numpy" in sys.modules and isinstance(value, getattr(sys.modules["numpy"], kind))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | complex) or _is_numpy(value, "generic")


def is_host_array(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or _is_numpy(value, "ndarray")


def device_among(values: Iterable[Any]) -> Device | None:
    """That of the first Array, which may also be an item of a list."""
    for value in values:
        for item in value if isinstance(value, list | tuple) else (value,):
            if isinstance(item, Array):
                return item.device
    return None


class Flat:
    """`x.flat`: the elements in row-major order, to be read or written."""

    def __init__(self, base: Array) -> None:
        self.base = base

    def copy(self) -> Array:
        return _arrays.reshape(self.base, self.base.size, copy=True)

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Array]:
        return iter(self.copy())

    def __getitem__(self, key: Any) -> Array:
        return _arrays.copy(_arrays.reshape(self.base, self.base.size)[key])

    def __setitem__(self, key: Any, values: Any) -> None:
        elements = _arrays.reshape(_arrays.contiguous(self.base), self.base.size)
        elements[key] = values
        self.base[...] = _arrays.reshape(elements, self.base.shape)


def adopt(value: Any, device: Device | None) -> Array:
    """An Array stays where it is. Doubles are rounded, as Python's floats are."""
    if isinstance(value, Array):
        return value
    if isinstance(value, Flat):
        return value.copy()
    if not (is_number(value) or is_host_array(value)) or hasattr(value, "mask"):
        kind = type(value).__name__
        raise OperandError(f"a {kind} is not an Array or a number; convert it with asarray")
    return asarray(value, _NARROWED.get(str(getattr(value, "dtype", ""))), device=device)


def one(value: Any) -> Array:
    return adopt(value, None)


def together(*values: Any) -> list[Array]:
    device = device_among(values)
    return [adopt(value, device) for value in values]


def with_numbers(*values: Any) -> list[Any]:
    """As `together`, but a number stays one, and so takes the type of the array beside it."""
    if all(map(is_number, values)):
        return [one(values[0]), *values[1:]]
    device = device_among(values)
    return [value if is_number(value) else adopt(value, device) for value in values]


def axis_in(what: str, axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise OutOfRangeError(f"{what}: axis {axis} is outside an array of {rank} axes")
    return axis % rank


def written(what: str, result: Array, out: Array | None) -> Array:
    """The result, or `out` with the result in it."""
    if out is None:
        return result
    if not isinstance(out, Array) or out.shape != result.shape:
        raise OperandError(f"{what}: out must be an Array of shape {result.shape}")
    # Unlike an assignment, an operator refuses an output of a lower kind.
    return _arrays.where(True, result, result, out=out)
