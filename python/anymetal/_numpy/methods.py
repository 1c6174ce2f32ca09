"""NumPy's methods and attributes, which `install` gives to the compiled classes."""

from collections.abc import Sequence
from typing import Any

from anymetal import _arrays as ops
from anymetal._arrays import Array, DType, Operator
from anymetal._numpy import arranging, products, summaries
from anymetal._numpy.operators import OperatorMethods
from anymetal._numpy.protocols import Protocols
from anymetal._operands import Flat, is_number
from anymetal.arrays import asarray, astype
from anymetal.errors import OperandError


def _extents(given: tuple[Any, ...]) -> Any:
    """NumPy takes them one by one, or as a sequence."""
    return given[0] if len(given) == 1 else given


def _part(x: Array, which: int) -> Array:
    return x[..., None].view(ops.real.result_for(x.dtype))[..., which]


class ArrayMethods(Protocols):
    all, any, max, min, argmax, argmin = ops.all, ops.any, ops.max, ops.min, ops.argmax, ops.argmin
    sum, prod, mean, std, var = ops.sum, ops.prod, ops.mean, ops.std, ops.var
    argsort, nonzero, searchsorted, take = ops.argsort, ops.nonzero, ops.searchsorted, ops.take
    clip, diagonal, repeat, squeeze = ops.clip, ops.diagonal, ops.repeat, ops.squeeze
    cumsum, cumprod, dot, trace = summaries.cumsum, summaries.cumprod, products.dot, products.trace
    ravel, swapaxes = arranging.ravel, arranging.swapaxes
    astype = astype

    def copy(self: Any, order: str = "C") -> Array:
        return ops.copy(self)

    def reshape(self: Any, *shape: Any, order: str = "C", copy: bool | None = None) -> Array:
        if order not in ("C", "F"):
            raise OperandError(f"reshape: order cannot be {order!r}; use 'C' or 'F'")
        extents = _extents(shape)
        if order == "C":
            return ops.reshape(self, extents, copy=copy)
        return ops.reshape(
            self.T, extents[::-1] if isinstance(extents, Sequence) else extents, copy=copy
        ).T

    def transpose(self: Any, *axes: Any) -> Array:
        return arranging.transpose(self, _extents(axes) if axes else None)

    def flatten(self: Any, order: str = "C") -> Array:
        return ops.copy(arranging.ravel(self, order))

    def fill(self: Any, value: Any) -> None:
        self[...] = value

    def sort(self: Any, axis: int = -1, **options: Any) -> None:
        """In place."""
        self[...] = ops.sort(self, axis, **options)

    def round(self: Any, decimals: int = 0, out: Array | None = None) -> Array:
        return ops.round(self, decimals, out=out)

    def conj(self: Any) -> Array:
        return ops.conj(self)

    conjugate = conj

    def tobytes(self: Any) -> bytes:
        return bytes(self.__array__().tobytes())

    @property
    def itemsize(self: Any) -> int:
        return int(self.dtype.itemsize)

    @property
    def flat(self: Any) -> Flat:
        return Flat(self)

    @property
    def real(self: Any) -> Array:
        """A view."""
        x: Array = self
        return _part(x, 0) if x.dtype.kind == "c" else x

    @real.setter
    def real(self: Any, values: Any) -> None:
        self.real[...] = values

    @property
    def imag(self: Any) -> Array:
        """A view, if the array is complex."""
        return _part(self, 1) if self.dtype.kind == "c" else ops.zeros_like(self)

    @imag.setter
    def imag(self: Any, values: Any) -> None:
        if self.dtype.kind != "c":
            raise OperandError(f"imag: {self.dtype.name} has no imaginary part to set")
        self.imag[...] = values

    def __contains__(self: Any, value: Any) -> bool:
        return bool(ops.any(self == value))

    def __round__(self: Any, ndigits: int | None = None) -> Any:
        return round(self.item(), ndigits)

    def __divmod__(self: Any, other: Any) -> tuple[Array, Array]:
        return self // other, self % other

    def __rdivmod__(self: Any, other: Any) -> tuple[Array, Array]:
        return other // self, other % self


class DTypeMethods:
    @property
    def kind(self: Any) -> str:
        """NumPy's letter: b, i, u, f or c."""
        return "f" if self.name == "bfloat16" else str(self.name[0])

    @property
    def dtype(self: Any) -> Any:
        """NumPy's type, which lets its functions take this one."""
        import ml_dtypes
        import numpy as np

        if self.name == "complex32":
            raise AttributeError("NumPy has no complex32")
        return np.dtype(ml_dtypes.bfloat16 if self.name == "bfloat16" else self.name)

    @property
    def type(self) -> Any:
        return self

    def __call__(self: Any, value: Any = 0) -> Any:
        """A number rounded to the type, or an array converted to it."""
        return self.dtype.type(value) if is_number(value) else asarray(value, self)

    def __str__(self: Any) -> str:
        return str(self.name)


def install() -> None:
    for compiled, *parts in (
        (Array, ArrayMethods, Protocols),
        (DType, DTypeMethods),
        (Operator, OperatorMethods),
    ):
        for part in parts:
            for name, member in vars(part).items():
                if callable(member) or isinstance(member, property):
                    setattr(compiled, name, member)
