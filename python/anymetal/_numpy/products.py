"""Sums of products."""

import string
import warnings
from typing import Any

from anymetal import _arrays as ops, _linalg
from anymetal._arrays import Array
from anymetal._numpy.arithmetic import inexact
from anymetal._numpy.arranging import ravel, sliding_window_view
from anymetal._numpy.creating import vander
from anymetal._operands import is_number, together, written
from anymetal.arrays import asarray, result_type
from anymetal.errors import OperandError

__all__ = [
    "convolve",
    "correlate",
    "cross",
    "dot",
    "einsum",
    "inner",
    "kron",
    "polyfit",
    "trace",
    "vdot",
]


def _letters(axes: Any) -> str:
    letters = string.ascii_uppercase + string.ascii_lowercase
    if not all(axis is ... or 0 <= axis < len(letters) for axis in axes):
        raise OperandError(f"einsum: the labels {axes} must be from 0 to 51, or ...")
    return "".join("..." if axis is ... else letters[axis] for axis in axes)


def einsum(
    *operands: Any, out: Array | None = None, dtype: Any = None, optimize: Any = False
) -> Array:
    """Sums of products, as in `einsum("ij,jk->ik", a, b)`. It always chooses its own order."""
    if operands and isinstance(operands[0], str):
        subscripts, given = operands[0], operands[1:]
    else:
        subscripts = ",".join(map(_letters, operands[1::2]))
        given = operands[: len(operands) // 2 * 2 : 2]
        subscripts += f"->{_letters(operands[-1])}" if len(operands) % 2 else ""
    arrays = [asarray(x, dtype) for x in together(*given)]
    return written("einsum", ops._einsum(subscripts, arrays), out)


def dot(a: Any, b: Any, out: Array | None = None) -> Array:
    if is_number(a) or is_number(b):
        return ops.multiply(a, b, out=out)
    a, b = together(a, b)
    if a.ndim == 0 or b.ndim == 0:
        return ops.multiply(a, b, out=out)
    return written("dot", a @ b if b.ndim <= 2 else ops._tensordot(a, b, -1, -2), out)


def vdot(a: Any, b: Any) -> Array:
    return ops.vecdot(*map(ravel, together(a, b)))


def inner(a: Any, b: Any) -> Array:
    a, b = together(a, b)
    return a * b if a.ndim == 0 or b.ndim == 0 else ops._tensordot(a, b, -1, -1)


def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Array:
    return ops.sum(ops.diagonal(a, offset, axis1, axis2), -1, dtype=dtype)


def kron(a: Any, b: Any) -> Array:
    a, b = together(a, b)
    rank = max(a.ndim, b.ndim)
    a, b = (x[(None,) * (rank - x.ndim)] for x in (a, b))
    product = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return ops.reshape(product, [m * n for m, n in zip(a.shape, b.shape)])


def cross(a: Any, b: Any, *, axis: int = -1) -> Array:
    a, b = together(a, b)
    return _linalg.cross(a, b, axis)


def _slide(what: str, a: Any, v: Any, mode: str) -> Array:
    """The convolution of two vectors."""
    signal, taps = sorted(
        (x[None] if x.ndim == 0 else x for x in together(a, v)), key=len, reverse=True
    )
    if signal.ndim != 1 or taps.ndim != 1 or taps.size == 0:
        raise OperandError(f"{what}: {signal.shape} and {taps.shape} must be vectors with elements")
    count = taps.size
    margins = {"full": (count - 1,) * 2, "same": (count // 2, (count - 1) // 2), "valid": (0, 0)}
    if mode not in margins:
        raise OperandError(f"{what}: mode cannot be {mode!r}; use 'full', 'same' or 'valid'")
    windows = sliding_window_view(ops._pad(signal, [margins[mode]], "constant", False), count)
    return windows @ ops.contiguous(taps[::-1])


def convolve(a: Any, v: Any, mode: str = "full") -> Array:
    return _slide("convolve", a, v, mode)


def correlate(a: Any, v: Any, mode: str = "valid") -> Array:
    a, v = together(a, v)
    v = ops.conj(v) if v.dtype.kind == "c" else v
    # The middle of a longer `v` is found from the other end.
    if v.size > a.size:
        return ops.flip(_slide("correlate", v, ops.flip(a), mode))
    return _slide("correlate", a, ops.flip(v), mode)


def polyfit(x: Any, y: Any, deg: int) -> Array:
    """The coefficients of the nearest polynomial, highest power first."""
    from anymetal import linalg

    x, y = map(inexact, together(x, y))
    powers = vander(asarray(x, result_type(x, ops.float32)), deg + 1)
    lengths = linalg.vector_norm(powers, axis=0)
    solution, _, rank, _ = linalg.lstsq(powers / lengths, y)
    if rank <= deg:
        from numpy.exceptions import RankWarning

        warnings.warn(
            f"polyfit: in float32 the points decide only {int(rank)} of {deg + 1} coefficients; "
            "lower the degree, or subtract the mean from x",
            RankWarning,
            stacklevel=2,
        )
    return (solution.T / lengths).T
