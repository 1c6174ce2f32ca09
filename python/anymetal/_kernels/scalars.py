"""Python's arithmetic on numbers, each of which is a constant or a run-time Value."""

import operator
from collections.abc import Callable
from typing import Any

from anymetal import _arrays, _tile
from anymetal._kernels.trace import Trace
from anymetal._tile import Type, Value

FLOATS = (Type.float16, Type.bfloat16, Type.float32)
UNSIGNED = (Type.uint8, Type.uint16, Type.uint32, Type.uint64)
_RANGES = {
    Type.int32: range(-(2**31), 2**31),
    Type.uint32: range(2**32),
    Type.int64: range(-(2**63), 2**63),
    Type.uint64: range(2**64),
}
_MOST_MULTIPLICATIONS = 4
_Apply = Callable[[Value, Value], Value]


def is_number(x: object) -> bool:
    return isinstance(x, Value | int | float)


def describe(x: object) -> str:
    """For messages, as in "not a run-time float32"."""
    if isinstance(x, Value):
        return f"a run-time {x.type.name}"
    return "None" if x is None else f"a {getattr(x, 'noun', type(x).__name__)}"


def promoted(kind: Type) -> Type:
    """The type that arithmetic computes in."""
    if kind in FLOATS:
        return Type.float32
    return kind if kind in _RANGES else Type.int32


def common_type(*kinds: Type) -> Type:
    return max(map(promoted, kinds), key=lambda kind: kind.value)


def type_from(dtype: object) -> Type | None:
    """The type that a dtype of any library, a name or a Python class stands for."""
    if dtype is int or dtype is float:
        return Type.int32 if dtype is int else Type.float32
    try:
        return Type[_arrays._dtype(dtype).name] if dtype is not None else None
    except Exception:
        return None


def type_named(trace: Trace, dtype: object) -> Type:
    kind = type_from(dtype)
    if kind is None:
        trace.fail(f"{dtype!r} is not a type that a kernel has; use one such as am.float32")
    return kind


def zero(kind: Type) -> Value:
    return _tile.integer(kind, 0)


def lift(trace: Trace, x: object, beside: object = None) -> Value:
    """The number as a Value. A whole constant takes the type of the Value beside it if it fits."""
    if isinstance(x, Value):
        return x
    if isinstance(x, bool):
        return _tile.integer(Type.bool, int(x))
    if isinstance(x, float):
        return _tile.real(x)
    if not isinstance(x, int):
        trace.fail(f"a number is needed here, not {describe(x)}")
    other = promoted(beside.type) if isinstance(beside, Value) else Type.int32
    if other is Type.float32:
        return _tile.real(trace.natively(float, x))
    for kind in (other, Type.int64, Type.uint64):
        if int(x) in _RANGES[kind]:
            return _tile.integer(kind, x - 2**64 if x >= 2**63 else int(x))
    trace.fail(f"the integer {x} does not fit in 64 bits")


def pair(trace: Trace, a: object, b: object) -> tuple[Value, Value]:
    return lift(trace, a, b), lift(trace, b, a)


def cast(trace: Trace, kind: Type, x: object) -> Value:
    return _tile.cast(kind, lift(trace, x, zero(kind)))


def whole(trace: Trace, x: object, what: str) -> Any:
    """The integer, constant or not."""
    if isinstance(x, int) or (isinstance(x, Value) and x.type not in FLOATS):
        return x
    trace.fail(f"{what} must be an integer, not {describe(x)}")


def constant(trace: Trace, x: object, what: str) -> int:
    """The integer, for whose sake the kernel is specialised on the sizes that it is made of."""
    number = settled(whole(trace, x, what))
    if isinstance(number, Value):
        trace.parameters.fix(number, what)
    if abs(number) >= 2**31:
        trace.fail(f"{what} is {number}, which does not fit in 32 bits")
    return int(number)


def settled(x: Any) -> Any:
    """An integer as a constant, if it is one whatever its names stand for."""
    known = x.constant if isinstance(x, Value) else None
    return x if known is None else known


def truth(trace: Trace, x: object) -> Value | bool:
    if isinstance(x, Value):
        return _tile.cast(Type.bool, x)
    if hasattr(x, "noun"):
        trace.fail(f"{describe(x)} is neither true nor false; use its elements, or am.where")
    return bool(trace.natively(bool, x))


def both(a: Any, b: Any) -> Any:
    """`a and b` for truths."""
    if isinstance(a, Value) and isinstance(b, Value):
        return _tile.both(a, b)
    return (b if a else False) if isinstance(a, bool) else (a if b else False)


def either(a: Value, b: Any) -> Any:
    """`a or b` for truths."""
    return _tile.either(a, b) if isinstance(b, Value) else (b or a)


def negation(x: Any) -> Any:
    return _tile.logical_not(x) if isinstance(x, Value) else not x


def _exactly_comparable(a: Value, b: Value) -> tuple[Value, Value]:
    if {promoted(a.type), promoted(b.type)} == {Type.int32, Type.uint32}:
        return _tile.cast(Type.int64, a), _tile.cast(Type.int64, b)
    return a, b


def select(trace: Trace, condition: object, a: Any, b: Any) -> Any:
    condition = truth(trace, condition)
    if not isinstance(condition, Value) or a is b:
        return a if condition else b
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        return tuple(select(trace, condition, x, y) for x, y in zip(a, b))
    if not (is_number(a) and is_number(b)):
        trace.fail(f"a run-time condition cannot choose between {describe(a)} and {describe(b)}")
    return _tile.where(condition, *_exactly_comparable(*pair(trace, a, b)))


def call(trace: Trace, function: str, *arguments: object, result: Type = Type.float32) -> Value:
    """A function of Metal's on floats."""
    return _tile.call_metal(function, result, [cast(trace, Type.float32, x) for x in arguments])


def _integers(trace: Trace, spelling: str, a: object, b: object) -> tuple[Value, Value]:
    what = f"an operand of {spelling}"
    return pair(trace, whole(trace, a, what), whole(trace, b, what))


def _bitwise(spelling: str, on_bits: _Apply, on_truths: _Apply) -> Callable[..., Value]:
    def run(trace: Trace, a: object, b: object) -> Value:
        x, y = _integers(trace, spelling, a, b)
        return (on_truths if x.type is y.type is Type.bool else on_bits)(x, y)

    return run


def _shift(spelling: str, apply: _Apply) -> Callable[..., Value]:
    # Metal takes the count modulo the width, where Python shifts every bit out.
    def run(trace: Trace, a: object, b: object) -> Value:
        if isinstance(b, int) and b < 0:
            trace.fail("ValueError: negative shift count")
        x = _integers(trace, spelling, a, b)[0] if isinstance(a, Value) else lift(trace, a)
        kind = promoted(whole(trace, x, f"an operand of {spelling}").type)
        width = 64 if kind in (Type.int64, Type.uint64) else 32
        count = trace.named(whole(trace, b, f"an operand of {spelling}"), "count")
        if spelling == ">>" and kind not in UNSIGNED:
            return apply(x, lift(trace, extreme(trace, "min", count, width - 1)))
        shifted = apply(x, lift(trace, count)) if count != width else x
        return lift(trace, select(trace, compare(trace, "<", count, width), shifted, zero(kind)))

    return run


def _dividing(apply: _Apply) -> Callable[..., Value]:
    def run(trace: Trace, a: object, b: object) -> Value:
        if b == 0:
            trace.fail("ZeroDivisionError: division by zero")
        x, y = pair(trace, a, b)
        if isinstance(b, Value) and common_type(x.type, y.type) is not Type.float32:
            trace.check(lambda: compare(trace, "!=", y, 0), "an integer is divided by zero")
        return apply(x, y)

    return run


def _power(trace: Trace, a: Any, b: Any) -> Value:
    if isinstance(b, int) and 0 <= b <= _MOST_MULTIPLICATIONS:
        base = trace.named(a, "base")
        power = _tile.integer(promoted(a.type), 1) if b == 0 else _tile.cast(promoted(a.type), base)
        for _ in range(b - 1):
            power = _tile.multiply(power, base)
        return power
    x, y = pair(trace, a, b)
    kind = common_type(x.type, y.type)
    if kind is Type.float32 or (isinstance(b, int) and b < 0):
        return call(trace, "precise::pow", x, y)
    return _tile.call_metal("integer_power", kind, [_tile.cast(kind, x), _tile.cast(kind, y)])


def _plain(apply: _Apply) -> Callable[..., Value]:
    return lambda trace, a, b: apply(*pair(trace, a, b))


# Each operator as Python does it, and as a kernel does.
_BINARY: dict[str, tuple[Callable[[Any, Any], Any], Callable[..., Value]]] = {
    "+": (operator.add, _plain(_tile.add)),
    "-": (operator.sub, _plain(_tile.subtract)),
    "*": (operator.mul, _plain(_tile.multiply)),
    "/": (operator.truediv, _plain(lambda a, b: _tile.divide(_tile.cast(Type.float32, a), b))),
    "//": (operator.floordiv, _dividing(_tile.floor_div)),
    "%": (operator.mod, _dividing(_tile.modulo)),
    "**": (operator.pow, _power),
    "&": (operator.and_, _bitwise("&", _tile.bit_and, _tile.both)),
    "|": (operator.or_, _bitwise("|", _tile.bit_or, _tile.either)),
    "^": (operator.xor, _bitwise("^", _tile.bit_xor, _tile.not_equal)),
    "<<": (operator.lshift, _shift("<<", _tile.shift_left)),
    ">>": (operator.rshift, _shift(">>", _tile.shift_right)),
}

_COMPARISONS: dict[str, tuple[Callable[[Any, Any], Any], _Apply]] = {
    "<": (operator.lt, _tile.less),
    "<=": (operator.le, _tile.less_equal),
    ">": (operator.gt, lambda a, b: _tile.less(b, a)),
    ">=": (operator.ge, lambda a, b: _tile.less_equal(b, a)),
    "==": (operator.eq, _tile.equal),
    "!=": (operator.ne, _tile.not_equal),
}


_UNARY: dict[str, Callable[[Any], Any]] = {"-": operator.neg, "+": operator.pos, "~": operator.inv}


def is_constant(x: object) -> bool:
    """Whether Python itself can work on it."""
    if isinstance(x, tuple | slice):
        return all(map(is_constant, x if isinstance(x, tuple) else (x.start, x.stop, x.step)))
    return not isinstance(x, Value) and not hasattr(x, "noun")


def _require_numbers(trace: Trace, spelling: str, a: object, b: object) -> None:
    if not (is_number(a) and is_number(b)):
        trace.fail(f"{spelling} cannot take {describe(a)} and {describe(b)}")


def binary(trace: Trace, spelling: str, a: Any, b: Any) -> Any:
    native, recorded = _BINARY[spelling]
    if not isinstance(a, Value) and not isinstance(b, Value):
        return trace.natively(native, a, b)
    _require_numbers(trace, spelling, a, b)
    return recorded(trace, a, b)


def compare(trace: Trace, spelling: str, a: Any, b: Any) -> Any:
    native, recorded = _COMPARISONS[spelling]
    if isinstance(a, _arrays.DType) or isinstance(b, _arrays.DType):
        a, b = type_from(a), type_from(b)
    if is_constant(a) and is_constant(b):
        return trace.natively(native, a, b)
    if isinstance(a, tuple) and isinstance(b, tuple) and spelling in ("==", "!="):
        equal = len(a) == len(b)
        for x, y in zip(a, b):
            equal = both(equal, compare(trace, "==", x, y))
        return equal if spelling == "==" else negation(equal)
    if spelling in ("==", "!=") and (a is None or b is None):
        return spelling == "!="
    _require_numbers(trace, spelling, a, b)
    return recorded(*_exactly_comparable(*pair(trace, a, b)))


def unary(trace: Trace, spelling: str, x: Any) -> Any:
    if not isinstance(x, Value):
        return trace.natively(_UNARY[spelling], x)
    if spelling == "~" and x.type is Type.bool:
        return _tile.logical_not(x)
    if spelling == "~":
        return _tile.bit_xor(whole(trace, x, "the operand of ~"), _tile.integer(Type.int32, -1))
    return _tile.negative(x) if spelling == "-" else _tile.cast(promoted(x.type), x)


def extreme(trace: Trace, which: str, a: Any, b: Any) -> Any:
    """The "min" or "max" of two numbers."""
    if is_constant(a) and is_constant(b):
        return trace.natively(min if which == "min" else max, a, b)
    _require_numbers(trace, f"{which}()", a, b)
    return (_tile.min if which == "min" else _tile.max)(*_exactly_comparable(*pair(trace, a, b)))
