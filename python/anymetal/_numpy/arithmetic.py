"""Elementwise functions, and those of neighbouring elements."""

import math
from collections.abc import Sequence
from typing import Any

from anymetal import _arrays as ops
from anymetal._arrays import Array
from anymetal._operands import adopt, one, together, with_numbers
from anymetal.arrays import asarray, finfo, isdtype
from anymetal.errors import OperandError

__all__ = [
    "absolute",
    "allclose",
    "angle",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "around",
    "array_equal",
    "bitwise_not",
    "cbrt",
    "conjugate",
    "deg2rad",
    "degrees",
    "divmod",
    "fabs",
    "fix",
    "fmax",
    "fmin",
    "gradient",
    "heaviside",
    "interp",
    "invert",
    "isclose",
    "isneginf",
    "isposinf",
    "left_shift",
    "mod",
    "nan_to_num",
    "polyval",
    "power",
    "rad2deg",
    "radians",
    "real_if_close",
    "right_shift",
    "rint",
    "select",
    "trapezoid",
    "true_divide",
    "unwrap",
]

absolute = fabs = ops.abs
arccos, arcsin, arctan, arctan2 = ops.acos, ops.asin, ops.atan, ops.atan2
arccosh, arcsinh, arctanh = ops.acosh, ops.asinh, ops.atanh
around = rint = ops.round
bitwise_not = invert = ops.bitwise_invert
left_shift, right_shift = ops.bitwise_left_shift, ops.bitwise_right_shift
conjugate, fix, mod, power, true_divide = ops.conj, ops.trunc, ops.remainder, ops.pow, ops.divide


def inexact(x: Array) -> Array:
    return asarray(x, ops.float32) if isdtype(x.dtype, ("bool", "integral")) else x


def isclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    """Where `a` equals `b`, or is within `atol + rtol * abs(b)` of a finite `b`."""
    a, b = with_numbers(a, b)
    return ops._isclose(a, b, float(rtol), float(atol), bool(equal_nan))


def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(ops.all(isclose(a, b, rtol, atol, equal_nan)))


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    a, b = together(a1, a2)
    return a.shape == b.shape and bool(
        ops.all((a == b) | (ops.isnan(a) & ops.isnan(b) & equal_nan))
    )


def isposinf(x: Any) -> Array:
    return ops.equal(x, math.inf)


def isneginf(x: Any) -> Array:
    return ops.equal(x, -math.inf)


def radians(x: Any) -> Any:
    return ops.multiply(x, math.pi / 180)


def degrees(x: Any) -> Any:
    return ops.multiply(x, 180 / math.pi)


deg2rad, rad2deg = radians, degrees


def angle(z: Any, deg: bool = False) -> Any:
    turned = ops.atan2(ops.imag(z), ops.real(z))
    return degrees(turned) if deg else turned


def real_if_close(a: Any, tol: float = 100) -> Array:
    """The real parts if all imaginary ones are below `tol`, which above 1 counts roundings."""
    x = one(a)
    if x.dtype.kind != "c":
        return x
    return x.real if ops.all(abs(x.imag) < (tol * finfo(x).eps if tol > 1 else tol)) else x


def cbrt(x: Any) -> Array:
    x = inexact(one(x))
    guess = ops.copysign(abs(x) ** (1 / 3), x)
    # A step of Newton's makes up for the rounded exponent.
    better = guess - (guess - x / (guess * guess)) / 3
    return ops.where(ops.isfinite(better), better, guess)


def divmod(x1: Any, x2: Any) -> tuple[Array, Array]:
    return ops.floor_divide(x1, x2), ops.remainder(x1, x2)


def _either(op: ops.Operator, x1: Any, x2: Any) -> Array:
    a, b = with_numbers(x1, x2)
    return ops.where(ops.isnan(a), b, ops.where(ops.isnan(b), a, op(a, b)))


def fmax(x1: Any, x2: Any) -> Array:
    return _either(ops.maximum, x1, x2)


def fmin(x1: Any, x2: Any) -> Array:
    return _either(ops.minimum, x1, x2)


def heaviside(x1: Any, x2: Any) -> Array:
    x = inexact(one(x1))
    return ops.where(x == 0, x2, ops.maximum(ops.sign(x), 0))


def nan_to_num(
    x: Any,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Array:
    x = one(x)
    if isdtype(x.dtype, "complex floating"):
        real, imag = (
            nan_to_num(part(x), True, nan, posinf, neginf) for part in (ops.real, ops.imag)
        )
        return ops.add(real, imag * 1j, out=None if copy else x)
    if inexact(x) is not x:
        return ops.copy(x) if copy else x
    top = finfo(x).max
    finite = ops.where(x == math.inf, top if posinf is None else posinf, x)
    finite = ops.where(x == -math.inf, -top if neginf is None else neginf, finite)
    return ops.where(ops.isnan(x), nan, finite, out=None if copy else x)


def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    """For each element, the choice of the first condition that holds."""
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise OperandError(
            f"select: {len(condlist)} conditions do not fit {len(choicelist)} choices"
        )
    for condition, choice in zip(reversed(condlist), reversed(choicelist)):
        default = ops.where(condition, choice, default)
    return default


def polyval(p: Any, x: Any) -> Array:
    """The polynomial whose first coefficient is that of the highest power."""
    coefficients, x = together(p, x)
    total = ops.zeros_like(x)
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Array:
    """Linear between the points (xp, fp), of which xp rises."""
    x, xp, fp = map(inexact, together(x, xp, fp))
    if xp.ndim != 1 or xp.shape != fp.shape or xp.size == 0:
        raise OperandError(f"interp: xp {xp.shape} and fp {fp.shape} must be vectors of one length")
    below = ops.clip(ops.searchsorted(xp, x, "right") - 1, 0, xp.size - 1)
    above = ops.minimum(below + 1, xp.size - 1)
    start, first = xp[below], fp[below]
    y = ops.where(
        x == start, first, first + (fp[above] - first) * ((x - start) / (xp[above] - start))
    )
    y = ops.where(x < xp[0], fp[0] if left is None else left, y)
    return ops.where(x > xp[-1], fp[-1] if right is None else right, y)


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Array:
    heights = ops.moveaxis(inexact(one(y)), axis, -1)
    if x is not None:
        places = adopt(x, heights.device)
        dx = ops.diff(places if places.ndim == 1 else ops.moveaxis(places, axis, -1))
    return ops.sum((heights[..., 1:] + heights[..., :-1]) * dx, -1) / 2


def unwrap(
    p: Any, discont: float | None = None, axis: int = -1, *, period: float = math.tau
) -> Array:
    """Adds periods where neighbours differ by more than half of one."""
    x = ops.moveaxis(inexact(one(p)), axis, -1)
    steps = ops.diff(x)
    turns = ops.sign(steps) * ops.ceil(abs(steps) / period - 0.5)
    turns = ops.where(abs(steps) < (discont or 0), 0, turns)
    return ops.moveaxis(x - period * ops.cumulative_sum(turns, -1, include_initial=True), -1, axis)


def _slope(f: Array, spacing: Any, axis: int, edge_order: int) -> Array:
    f = ops.moveaxis(f, axis, -1)
    length = f.shape[-1]
    if edge_order not in (1, 2) or length <= edge_order:
        raise OperandError(
            f"gradient: edge_order is {edge_order}; it must be 1 or 2, and below the "
            f"{length} elements of axis {axis}"
        )
    given = adopt(spacing, f.device)
    if given.shape not in ((), (length,)):
        raise OperandError(
            f"gradient: a spacing of shape {given.shape} does not fit {length} elements"
        )
    steps = ops.diff(given) if given.ndim else ops.broadcast_to(given, length - 1)
    slopes = ops.diff(f) / steps
    # Each three neighbours lie on a parabola.
    bends = ops.diff(slopes) / (steps[:-1] + steps[1:])
    first, last = slopes[..., :1], slopes[..., -1:]
    if edge_order == 2:
        first, last = first - bends[..., :1] * steps[0], last + bends[..., -1:] * steps[-1]
    inner = slopes[..., :-1] + bends * steps[:-1]
    return asarray(ops.moveaxis(ops.concat([first, inner, last], -1), -1, axis), f.dtype)


def gradient(
    f: Any, *spacings: Any, axis: int | Sequence[int] | None = None, edge_order: int = 1
) -> Any:
    """Central differences along each axis, and one-sided ones at its ends."""
    x = inexact(one(f))
    axes = range(x.ndim) if axis is None else axis if isinstance(axis, Sequence) else (axis,)
    if len(spacings) <= 1:
        spacings = (spacings or (1.0,)) * len(axes)
    if len(spacings) != len(axes):
        raise OperandError(f"gradient: {len(spacings)} spacings do not fit {len(axes)} axes")
    slopes = tuple(_slope(x, *pair, edge_order) for pair in zip(spacings, axes))
    return slopes[0] if len(slopes) == 1 else slopes
