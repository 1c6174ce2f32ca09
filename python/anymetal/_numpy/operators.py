"""What NumPy's ufuncs can do beyond a plain call, for any Operator."""

from typing import Any

from anymetal import _arrays as ops
from anymetal._arrays import Array, DType, Operator
from anymetal._operands import adopt, axis_in, is_number, one, together, with_numbers
from anymetal.arrays import asarray, iinfo, isdtype
from anymetal.errors import OperandError


def _rounded(x: Array, decimals: int) -> Array:
    if decimals == 0 or (decimals > 0 and isdtype(x.dtype, "integral")):
        return ops.round(x)
    wide = asarray(x, ops._promote(x.dtype, ops.float32))
    factor = 10.0 ** min(abs(decimals), 38)
    if decimals < 0:
        return asarray(ops.round(wide / factor) * factor, x.dtype)
    # A large element has no digits there to lose, and would overflow.
    return asarray(
        ops.where(abs(wide * factor) < 2**24, ops.round(wide * factor) / factor, wide), x.dtype
    )


def call(op: Operator, *operands: Any, where: Any = True, dtype: Any = None, **options: Any) -> Any:
    if all(map(is_number, operands)) and operands and not options and dtype is None:
        import numpy as np

        # A number stays one: an array would have a type and a device that may not suit the next.
        if op.name != "where" and hasattr(np, op.name) and len(operands) >= op.arity:
            return getattr(np, op.name)(*operands)
    if op.name == "where" and len(operands) == 1:
        return ops.nonzero(one(operands[0]))
    if op.name == "round" and (len(operands) == 2 or "decimals" in options):
        decimals = operands[1] if len(operands) == 2 else options.pop("decimals")
        return ops.positive(_rounded(one(operands[0]), decimals), **options)
    if len(operands) == op.arity + 1 and "out" not in options:
        operands, options["out"] = operands[:-1], operands[-1]
    if unknown := options.keys() - {"alpha", "out"}:
        raise OperandError(f"{op.name} takes no {', '.join(sorted(unknown))}")
    given = with_numbers(*operands) if operands else []
    if dtype is not None:
        given = [x if is_number(x) else asarray(x, dtype) for x in given]
    if where is True:
        return op._apply(*given, **options)
    out = options.pop("out", None)
    result = op._apply(*given, **options)
    return ops.where(where, result, False if out is None else out, out=out)


def _identity(op: Operator, dtype: DType) -> complex:
    if op.name in ("maximum", "minimum"):
        is_top = op.name == "minimum"
        if isdtype(dtype, "integral"):
            return iinfo(dtype).max if is_top else iinfo(dtype).min
        return is_top if dtype == ops.bool else float("inf" if is_top else "-inf")
    if op.name == "bitwise_and" and isdtype(dtype, "integral"):
        return -1 if iinfo(dtype).min else iinfo(dtype).max
    if op.name in ("logical_and", "bitwise_and", "multiply"):
        return True
    if op.name in ("logical_or", "logical_xor", "bitwise_or", "bitwise_xor", "add"):
        return False
    if op.name == "logaddexp":
        return float("-inf")
    raise OperandError(f"{op.name} has no known identity; give one to anymetal.reduce or scan")


class OperatorMethods:
    def reduce(self: Any, x: Any, axis: Any = 0, *, keepdims: bool = False) -> Array:
        named = {"add": ops.sum, "multiply": ops.prod, "maximum": ops.max, "minimum": ops.min}
        if self.name in named:
            return named[self.name](x, axis, keepdims=keepdims)
        x = asarray(one(x), self.result_for(one(x).dtype))
        return ops.reduce(x, self, _identity(self, x.dtype), axis=axis, keepdims=keepdims)

    def accumulate(self: Any, x: Any, axis: int = 0) -> Array:
        if self.name in ("add", "multiply"):
            return (ops.cumulative_sum if self.name == "add" else ops.cumulative_prod)(x, axis)
        x = asarray(one(x), self.result_for(one(x).dtype))
        return ops.scan(x, self, _identity(self, x.dtype), axis)

    def outer(self: Any, a: Any, b: Any) -> Array:
        a, b = together(a, b)
        result: Array = self(a[(..., *[None] * b.ndim)], b)
        return result

    def at(self: Any, x: Array, key: Any, values: Any) -> None:
        """`x[key] += values`, in which each of repeated indices counts."""
        if self.name not in ("add", "subtract") or not isinstance(x, Array):
            raise OperandError(f"{self.name}.at: only add and subtract have it, and on an Array")
        axis_in(f"{self.name}.at", 0, x.ndim)
        places = ops.reshape(ops.arange(x.size, device=x.device), x.shape)[key]
        terms = asarray(adopt(values, x.device), x.dtype)
        terms = ops.broadcast_to(terms if self.name == "add" else -terms, places.shape)
        flat = ops.reshape(ops.contiguous(x), x.size)
        ops.scatter(
            flat, ops.reshape(places, places.size), ops.reshape(terms, places.size), accumulate=True
        )
        x[...] = ops.reshape(flat, x.shape)
