"""Fourier transforms: the array API's `fft` extension, with NumPy's two-dimensional forms.

Transforms have any length. They are computed in float, and give complex64 or float32.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

from anymetal import _fft
from anymetal._arrays import Array
from anymetal._core import Device
from anymetal._operands import one

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

_Operand: TypeAlias = Any  # An Array, or what `asarray` takes.
_Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
_Numbers: TypeAlias = Sequence[int] | None


def _listed(numbers: int | _Numbers) -> int | list[int] | None:
    return list(numbers) if isinstance(numbers, Iterable) else numbers


def fft(x: _Operand, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The discrete Fourier transform along an axis, cut or padded with zeros to `n` points."""
    return _fft.fft(one(x), n, axis, norm)


def ifft(x: _Operand, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `fft`."""
    return _fft.ifft(one(x), n, axis, norm)


def rfft(x: _Operand, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The first `n // 2 + 1` frequencies of a real signal."""
    return _fft.rfft(one(x), n, axis, norm)


def irfft(x: _Operand, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `rfft`. `n` is the result's extent, by default `2 * (extent - 1)`."""
    return _fft.irfft(one(x), n, axis, norm)


def hfft(x: _Operand, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The real spectrum of a Hermitian signal, from its first half."""
    return _fft.hfft(one(x), n, axis, norm)


def ihfft(x: _Operand, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `hfft`."""
    return _fft.ihfft(one(x), n, axis, norm)


def fftn(
    x: _Operand, /, s: _Numbers = None, axes: _Numbers = None, norm: _Norm = "backward"
) -> Array:
    """`fft` along several axes, with `s` points: by default all axes, or the last `len(s)`."""
    return _fft.fftn(one(x), _listed(s), _listed(axes), norm)


def ifftn(
    x: _Operand, /, s: _Numbers = None, axes: _Numbers = None, norm: _Norm = "backward"
) -> Array:
    """The inverse of `fftn`."""
    return _fft.ifftn(one(x), _listed(s), _listed(axes), norm)


def rfftn(
    x: _Operand, /, s: _Numbers = None, axes: _Numbers = None, norm: _Norm = "backward"
) -> Array:
    """`rfft` along the last of the axes, and `fft` along the others."""
    return _fft.rfftn(one(x), _listed(s), _listed(axes), norm)


def irfftn(
    x: _Operand, /, s: _Numbers = None, axes: _Numbers = None, norm: _Norm = "backward"
) -> Array:
    """The inverse of `rfftn`."""
    return _fft.irfftn(one(x), _listed(s), _listed(axes), norm)


def fft2(
    x: _Operand, /, s: _Numbers = None, axes: _Numbers = (-2, -1), norm: _Norm = "backward"
) -> Array:
    """`fftn`, by default along the last two axes."""
    return fftn(x, s, axes, norm)


def ifft2(
    x: _Operand, /, s: _Numbers = None, axes: _Numbers = (-2, -1), norm: _Norm = "backward"
) -> Array:
    """`ifftn`, by default along the last two axes."""
    return ifftn(x, s, axes, norm)


def rfft2(
    x: _Operand, /, s: _Numbers = None, axes: _Numbers = (-2, -1), norm: _Norm = "backward"
) -> Array:
    """`rfftn`, by default along the last two axes."""
    return rfftn(x, s, axes, norm)


def irfft2(
    x: _Operand, /, s: _Numbers = None, axes: _Numbers = (-2, -1), norm: _Norm = "backward"
) -> Array:
    """`irfftn`, by default along the last two axes."""
    return irfftn(x, s, axes, norm)


def fftfreq(
    n: int, /, d: float = 1.0, *, dtype: object = None, device: Device | str | None = None
) -> Array:
    """The frequencies of `fft` for `n` samples that lie `d` apart."""
    return _fft.fftfreq(n, d, dtype, device)


def rfftfreq(
    n: int, /, d: float = 1.0, *, dtype: object = None, device: Device | str | None = None
) -> Array:
    """The frequencies of `rfft` for `n` samples that lie `d` apart."""
    return _fft.rfftfreq(n, d, dtype, device)


def fftshift(x: _Operand, /, axes: int | _Numbers = None) -> Array:
    """Moves the zero frequency to the middle of these axes; by default of all."""
    return _fft.fftshift(one(x), _listed(axes))


def ifftshift(x: _Operand, /, axes: int | _Numbers = None) -> Array:
    """The inverse of `fftshift`."""
    return _fft.ifftshift(one(x), _listed(axes))
