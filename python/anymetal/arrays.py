"""The parts of the array API that are about Python's own objects. Import them from `anymetal`."""

import functools
import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from anymetal import _arrays
from anymetal._arrays import Array, DType
from anymetal._core import Device, devices
from anymetal.errors import OperandError

__all__ = [
    "asarray",
    "astype",
    "broadcast_arrays",
    "can_cast",
    "complex128",
    "e",
    "finfo",
    "float64",
    "from_dlpack",
    "iinfo",
    "inf",
    "isdtype",
    "meshgrid",
    "nan",
    "newaxis",
    "pi",
    "result_type",
    "tensordot",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]

e, inf, nan, pi, newaxis = math.e, math.inf, math.nan, math.pi, None

# Metal lacks these types. They have names so that using one gives an error with the way out.
float64, complex128 = "float64", "complex128"

_Device = Device | str | None
_Storage = Literal["private", "shared", "managed"]
_SIGNED, _UNSIGNED = ([f"{u}int{bits}" for bits in (8, 16, 32, 64)] for u in ("", "u"))
_REAL, _COMPLEX = ["float16", "bfloat16", "float32"], ["complex32", "complex64"]
_KINDS = {
    "bool": ["bool"],
    "signed integer": _SIGNED,
    "unsigned integer": _UNSIGNED,
    "integral": _SIGNED + _UNSIGNED,
    "real floating": _REAL,
    "complex floating": _COMPLEX,
    "numeric": _SIGNED + _UNSIGNED + _REAL + _COMPLEX,
}
_CPU = 1  # DLPack's number for it.


def _device(device: _Device) -> Device:
    return device if isinstance(device, Device) else Device(device)


def _from_host(obj: Any, dtype: DType | None, device: _Device, storage: _Storage) -> Array:
    import numpy as np

    has_type = hasattr(obj, "dtype") or isinstance(obj, memoryview)
    # NumPy checks that Python's integers fit, and keeps all 64 bits of them.
    exact = dtype.name if dtype and not has_type and isdtype(dtype, "integral") else None
    host = np.asarray(obj, dtype=exact)
    if host.dtype.name == "object" and any(item is None for item in host.flat):
        raise OperandError("asarray: None is not a number")
    if host.dtype.name in ("float64", "complex128", "object") and (dtype or not has_type):
        if dtype and isdtype(dtype, ("bool", "integral")):
            narrow = dtype.name
        elif host.dtype.kind == "c" or (dtype and dtype.name in _COMPLEX):
            narrow = "complex64"
        else:
            narrow = "float16" if dtype == _arrays.float16 else "float32"
        with np.errstate(over="ignore"):
            host = host.astype(narrow)
    _arrays._dtype(host.dtype)
    host = np.asarray(
        host, dtype=host.dtype.newbyteorder("=") if not host.dtype.isnative else None, order="C"
    )
    return _arrays._upload(host, dtype, device, storage)


def _array_in(items: Sequence[Any]) -> Array | None:
    """The first of ours in nested lists."""
    if {*map(type, items)}.isdisjoint((Array, list, tuple)):
        return None
    for item in items:
        found = _array_in(item) if isinstance(item, list | tuple) else item
        if isinstance(found, Array):
            return found
    return None


def asarray(
    obj: Any,
    /,
    dtype: Any = None,
    *,
    device: _Device = None,
    copy: bool | None = None,
    storage: _Storage | None = None,
    order: Literal["C", "K"] | None = None,
) -> Array:
    """An array of the numbers, nested sequences or array. Only `copy=False` shares another
    library's memory. Python's floats become float32; a float64 array needs a `dtype`."""
    wanted = None if dtype is None else _arrays._dtype(dtype)
    if order not in (None, "C", "K"):
        raise OperandError(f"asarray: order cannot be {order!r}; transpose an array of order 'C'")
    if order == "C" and isinstance(obj, Array) and not obj.is_contiguous:
        if copy is False:
            raise OperandError("asarray: the array needs a copy to be in order 'C'")
        copy = True
    if (
        isinstance(obj, list | tuple)
        and copy is not False
        and (inside := _array_in(obj)) is not None
    ):
        # They are put together where they are, and not read.
        on = device or inside.device
        obj = _arrays.stack([asarray(item, wanted, device=on) for item in obj])
    if not isinstance(obj, Array):
        is_tensor = hasattr(obj, "__dlpack_device__")
        if copy is False:
            obj = from_dlpack(obj, device=device, copy=False)
        elif is_tensor and not hasattr(obj, "__array_interface__"):
            if hasattr(obj, "resolve_neg"):  # PyTorch negates and conjugates lazily.
                obj = obj.detach().resolve_conj().resolve_neg()
            if wanted and str(getattr(obj, "dtype", "")).endswith(("float64", "complex128")):
                host = obj.cpu() if hasattr(obj, "cpu") else obj
                return _from_host(host, wanted, device, storage or "private")
            obj, copy = _arrays._wrap(obj, None), True
            device = device or (_device(None) if obj.device.info.wraps_host_memory else None)
        else:
            return _from_host(obj, wanted, device, storage or "private")
    same = (
        wanted in (None, obj.dtype)
        and (device is None or _device(device) == obj.device)
        and storage in (None, obj.storage)
    )
    if copy is False and not same:
        raise OperandError("asarray: another type, device or storage needs a copy")
    if same and not copy:
        return obj  # type: ignore[no-any-return]
    return _arrays.copy(obj, dtype=wanted, device=device, storage=storage or "private")


def from_dlpack(x: Any, /, *, device: _Device = None, copy: bool | None = None) -> Array:
    """An array over the memory of `x`, on `cpu` or `cuda`, or a copy if the device needs one."""
    if isinstance(x, Array):
        return asarray(x, device=device, copy=copy)
    array = _arrays._wrap(x, None)
    if device is not None and not copy and x.__dlpack_device__()[0] == _CPU:
        target = _device(device)
        if target.info.wraps_host_memory:
            return _arrays._wrap(x, target)
    return asarray(array, device=device, copy=copy)


def astype(x: Array, dtype: Any, /, *, copy: bool = True, device: _Device = None) -> Array:
    """The elements converted. Without `copy`, `x` itself if nothing would change."""
    return asarray(x, dtype=dtype, device=device, copy=copy or None)


def _together(*values: Any) -> list[Array]:
    from anymetal._operands import together

    return together(*values)


def broadcast_arrays(*arrays: Any) -> list[Array]:
    """Views of the arrays with their common shape."""
    return _arrays._broadcast_arrays(_together(*arrays))


def meshgrid(
    *arrays: Any, indexing: Literal["xy", "ij"] = "xy", sparse: bool = False
) -> list[Array]:
    """Coordinate arrays from coordinate vectors. Sparse ones are left to broadcast."""
    grids = _arrays._meshgrid(_together(*arrays), indexing)
    if not sparse:
        return grids
    axes = (
        [1, 0, *range(2, len(grids))] if indexing == "xy" and len(grids) > 1 else range(len(grids))
    )
    return [
        _arrays.reshape(x, [-1 if axis == own else 1 for axis in range(len(grids))])
        for x, own in zip(_together(*arrays), axes)
    ]


def tensordot(x1: Any, x2: Any, /, axes: int | Sequence[int | Sequence[int]] = 2) -> Array:
    """Sums of products over pairs of axes, or over the last `axes` of x1 and the first of x2."""
    first, second = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    first, second = (each if isinstance(each, int) else tuple(each) for each in (first, second))
    x1, x2 = _together(x1, x2)
    return _arrays._tensordot(x1, x2, first, second)


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_all(x: Array, /) -> UniqueAll:
    """The distinct elements in order, where each first is, which each element is, and how many."""
    return UniqueAll(*_arrays._unique(x))


def unique_counts(x: Array, /) -> UniqueCounts:
    return UniqueCounts(*unique_all(x)[::3])


def unique_inverse(x: Array, /) -> UniqueInverse:
    return UniqueInverse(*unique_all(x)[::2])


def unique_values(x: Array, /) -> Array:
    return unique_all(x).values


def _dtype_of(source: Any) -> DType:
    return source.dtype if isinstance(source, Array) else _arrays._dtype(source)


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> bool:
    """Whether the type is of this kind, such as "integral", or of one of these."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if isinstance(kind, str) and kind not in _KINDS:
        raise OperandError(f"isdtype: '{kind}' is not a kind; the kinds are {', '.join(_KINDS)}")
    return dtype.name in _KINDS[kind] if isinstance(kind, str) else dtype == kind


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The type in which arrays, types and Python's numbers meet."""
    numbers = [x for x in arrays_and_dtypes if isinstance(x, int | float | complex)]
    types = [_dtype_of(x) for x in arrays_and_dtypes if not isinstance(x, int | float | complex)]
    if not types:
        raise OperandError("result_type needs an array or a type")
    result = functools.reduce(_arrays._promote, types)
    for number in numbers:
        # Nothing is computed: the sum stays pending.
        result = (_arrays.zeros((), dtype=result) + type(number)()).dtype
    return result


def can_cast(from_: DType | Array, to: DType, /) -> bool:
    """Whether promotion leads from one type to the other."""
    try:
        return _arrays._promote(_dtype_of(from_), to) == to
    except OperandError:
        return False


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType

    @property
    def tiny(self) -> float:
        return self.smallest_normal


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: DType | Array, /) -> FloatInfo:
    """The limits of a floating-point type, or of the parts of a complex one."""
    part = _arrays.real.result_for(_dtype_of(type))
    if part is None or part.name not in _REAL:
        raise OperandError(f"finfo: {_dtype_of(type).name} is not a floating-point type")
    fraction, top = {"float16": (10, 15), "bfloat16": (7, 127), "float32": (23, 127)}[part.name]
    highest = (2 - 2.0**-fraction) * 2.0**top
    return FloatInfo(8 * part.itemsize, 2.0**-fraction, highest, -highest, 2.0 ** (1 - top), part)


def iinfo(type: DType | Array, /) -> IntegerInfo:
    """The limits of an integer type."""
    dtype = _dtype_of(type)
    if not isdtype(dtype, "integral"):
        raise OperandError(f"iinfo: {dtype.name} is not an integer type")
    bits = 8 * dtype.itemsize
    lowest = -(2 ** (bits - 1)) if dtype.name in _SIGNED else 0
    return IntegerInfo(bits, lowest + 2**bits - 1, lowest, dtype)


class NamespaceInfo:
    """What the standard's `__array_namespace_info__` tells."""

    def capabilities(self) -> dict[str, bool | int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 32}

    def default_device(self) -> Device:
        return _device(None)

    def devices(self) -> list[Device]:
        return [Device(name) for name in devices()]

    def default_dtypes(self, *, device: _Device = None) -> dict[str, DType]:
        return {
            "real floating": _arrays.float32,
            "complex floating": _arrays.complex64,
            "integral": _arrays.int64,
            "indexing": _arrays.int64,
        }

    def dtypes(
        self, *, device: _Device = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """Only those that the standard names."""
        types = map(_arrays._dtype, ["bool", *_SIGNED, *_UNSIGNED, "float32", "complex64"])
        return {dtype.name: dtype for dtype in types if kind is None or isdtype(dtype, kind)}
