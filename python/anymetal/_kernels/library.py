"""What Python's builtins, `math`, and the functions of anymetal and NumPy mean inside a kernel."""

import builtins
import functools
import inspect
import math
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

import anymetal
from anymetal import _arrays, _tile
from anymetal._kernels import contractions, derived, flow, printing, scalars, views
from anymetal._kernels.names import frozen
from anymetal._kernels.trace import Builtin, Trace
from anymetal._tile import Type, Value

DERIVED = derived.__name__
_Expand = Callable[..., Any]


def elementwise(name: str, function: _Expand, arity: int) -> Builtin:
    """A function of the trace and so many numbers, for tiles too."""

    def expand(trace: Trace, *operands: Any) -> Any:
        if len(operands) != arity:
            trace.fail(f"{name}() takes {arity} argument{'s' * (arity > 1)}, not {len(operands)}")
        return views.elementwise(trace, functools.partial(function, trace), *operands)

    expand.__doc__ = f"Metal's `{name}`, of numbers or of each element of tiles."
    return Builtin(name, expand, pure=True)


def on_floats(name: str, arity: int = 1, result: Type = Type.float32, prefix: str = "") -> Builtin:
    """A function of Metal's that computes in float."""
    return elementwise(
        name, lambda t, *xs: scalars.call(t, prefix + name, *xs, result=result), arity
    )


def _abs(trace: Trace, x: Any) -> Value:
    kind = scalars.promoted(scalars.lift(trace, x).type)
    return _tile.call_metal("abs", kind, [scalars.cast(trace, kind, x)])


def _rounding(function: str, to_integer: bool) -> Builtin:
    def rounded(trace: Trace, x: Any) -> Value:
        value = scalars.lift(trace, x)
        if value.type not in scalars.FLOATS:
            return value
        return _tile.cast(
            Type.int32 if to_integer else Type.float32, scalars.call(trace, function, x)
        )

    return elementwise(function, rounded, 1)


def _conversion(kind: Type) -> Builtin:
    return elementwise(kind.name, lambda trace, x: scalars.cast(trace, kind, x), 1)


def _int(trace: Trace, x: Any) -> Value:
    kind = scalars.lift(trace, x).type
    return scalars.cast(trace, Type.int32 if kind in scalars.FLOATS else scalars.promoted(kind), x)


def _astype(trace: Trace, x: Any, dtype: object) -> Any:
    return _conversion(scalars.type_named(trace, dtype)).expand(trace, x)


def _extreme(which: str) -> _Expand:
    def expand(trace: Trace, *items: Any) -> Any:
        items = flow.items_of(trace, items[0]) if len(items) == 1 else items
        if not items:
            trace.fail(f"ValueError: {which}() of nothing")
        return functools.reduce(functools.partial(scalars.extreme, trace, which), items)

    return expand


def _sum(trace: Trace, items: Any, start: Any = 0) -> Any:
    add = functools.partial(views.elementwise, trace, functools.partial(scalars.binary, trace, "+"))
    return functools.reduce(add, flow.items_of(trace, items), start)


def _all(trace: Trace, items: Any) -> Any:
    truths = (scalars.truth(trace, item) for item in flow.items_of(trace, items))
    return functools.reduce(scalars.both, truths, True)


def _any(trace: Trace, items: Any) -> Any:
    falsehoods = tuple(
        scalars.negation(scalars.truth(trace, x)) for x in flow.items_of(trace, items)
    )
    return scalars.negation(_all(trace, falsehoods))


def _len(trace: Trace, x: Any) -> Any:
    if isinstance(x, views.View) and x.shape:
        return x.shape[0]
    if isinstance(x, flow.Steps):
        return scalars.extreme(trace, "max", x.count, 0)
    return len(x) if isinstance(x, tuple) else trace.fail(f"{scalars.describe(x)} has no len()")


def _range(trace: Trace, *bounds: Any) -> flow.Steps:
    if not 1 <= len(bounds) <= 3:
        trace.fail(f"range() takes 1 to 3 arguments, not {len(bounds)}")
    given = [scalars.whole(trace, bound, "an argument of range()") for bound in bounds]
    start, stop, step = [0, given[0], 1] if len(given) == 1 else [*given, 1][:3]
    return flow.range_steps(trace, start, stop, step)


def _zip(trace: Trace, *sequences: Any, strict: object = False) -> Any:
    found = [flow.steps_of(trace, sequence) for sequence in sequences]
    steps = [each for each in found if each is not None]
    if len(steps) < len(found) or not steps:
        items = [flow.items_of(trace, sequence) for sequence in sequences]
        return trace.natively(lambda: tuple(zip(*items, strict=bool(strict))))
    count = _extreme("min")(trace, tuple(each.count for each in steps))
    return flow.Steps(count, lambda i: tuple(each.at(i) for each in steps))


def _enumerate(trace: Trace, sequence: Any, start: Any = 0) -> Any:
    first, steps = trace.held(start, "start"), flow.steps_of(trace, sequence)
    if steps is None:
        items = enumerate(flow.items_of(trace, sequence))
        return tuple((scalars.binary(trace, "+", first, i), item) for i, item in items)
    return flow.Steps(steps.count, lambda i: (scalars.binary(trace, "+", first, i), steps.at(i)))


def _reversed(trace: Trace, sequence: Any) -> Any:
    steps = flow.steps_of(trace, sequence)
    if steps is None:
        return flow.items_of(trace, sequence)[::-1]
    last = scalars.binary(trace, "-", steps.count, 1)
    return flow.Steps(steps.count, lambda i: steps.at(scalars.binary(trace, "-", last, i)))


def _slice(trace: Trace, *bounds: Any) -> Any:
    return trace.natively(slice, *map(trace.held, bounds))


def _divmod(trace: Trace, a: Any, b: Any) -> tuple[Any, Any]:
    a, b = trace.named(a, "dividend"), trace.named(b, "divisor")
    return scalars.binary(trace, "//", a, b), scalars.binary(trace, "%", a, b)


def _log(trace: Trace, x: Any, base: Any = None) -> Any:
    if base is None:
        return BY_NAME["log"].expand(trace, x)
    return scalars.binary(
        trace, "/", scalars.call(trace, "log", x), scalars.call(trace, "log", base)
    )


def _reduction(how: str) -> Builtin:
    def expand(trace: Trace, x: Any, axis: Any = None, keepdims: Any = False) -> Any:
        return contractions.reduced(trace, how, x, axis, keepdims)

    return Builtin(how, expand)


def _operator(function: _Expand, spelling: str) -> _Expand:
    return lambda trace, *operands: function(trace, spelling, *operands)


_POWERS = ("sqrt", "rsqrt", "exp", "exp2", "exp10", "log", "log2", "log10")
_ANGLES = ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh")
_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "pow": "**"}
_OPERATORS |= {"floor_divide": "//"}

# The names that `math`, anymetal's arrays and NumPy share, as far as each has them.
BY_NAME: dict[str, Builtin] = {
    **{name: on_floats(name) for name in (*_POWERS, *_ANGLES)},
    **{name: on_floats(name, 2) for name in ("atan2", "copysign", "fmod", "nextafter")},
    **{name: on_floats(name, 1, Type.bool) for name in ("isnan", "isinf", "isfinite", "signbit")},
    **{name: _rounding(name, False) for name in ("floor", "ceil", "trunc", "rint")},
    **{name: _reduction(name) for name in ("sum", "min", "max")},
    # The fast one is built on exp, which overflows for large arguments.
    "tanh": on_floats("tanh", prefix="precise::"),
    "round": _rounding("rint", False),
    "abs": elementwise("abs", _abs, 1),
    "fabs": on_floats("fabs"),
    **{name: elementwise(name, _operator(scalars.binary, x), 2) for name, x in _OPERATORS.items()},
    "minimum": elementwise("minimum", _operator(scalars.extreme, "min"), 2),
    "maximum": elementwise("maximum", _operator(scalars.extreme, "max"), 2),
    "where": elementwise("where", scalars.select, 3),
    "astype": Builtin("astype", _astype, pure=True),
    "matmul": Builtin("matmul", contractions.product),
}

_PYTHON: dict[object, Builtin] = {
    **{
        function: Builtin(function.__name__, expand, pure=True)
        for function, expand in list[tuple[Any, _Expand]](
            [
                (min, _extreme("min")), (max, _extreme("max")), (sum, _sum), (all, _all),
                (any, _any), (len, _len), (range, _range), (zip, _zip), (enumerate, _enumerate),
                (reversed, _reversed), (divmod, _divmod), (tuple, flow.items_of),
                (list, flow.items_of), (slice, _slice), (math.log, _log),
            ]
        )
    },
    abs: BY_NAME["abs"],
    pow: BY_NAME["pow"],
    round: _rounding("rint", True),
    int: elementwise("int", _int, 1),
    float: _conversion(Type.float32),
    bool: _conversion(Type.bool),
    print: Builtin("print", printing.print_line),
    math.pow: on_floats("pow", 2, prefix="precise::"),
    **{getattr(math, name): _rounding(name, True) for name in ("floor", "ceil", "trunc")},
}  # fmt: skip

_NUMPY_NAMES = {"absolute": "abs", "power": "pow", "amax": "max", "amin": "min"}
_NATIVE = {"isinstance", "sorted", "str", "repr", "ord", "chr", "hasattr", "callable"}
_LAZY = (zip, enumerate, reversed)
_PLAIN_METHODS = (int, float, str, tuple, range)


def _library_name(function: Any) -> str | None:
    """The name of a function of `math`, anymetal's arrays or NumPy."""
    name = getattr(function, "name" if isinstance(function, _arrays.Operator) else "__name__", None)
    if not isinstance(name, str):
        return None
    modules = (math, anymetal, sys.modules.get("numpy", math))
    if any(vars(module).get(name) is function for module in modules):
        return _NUMPY_NAMES.get(name, name.replace("arc", "a"))
    return None


def _derived(function: Any) -> Builtin:
    def expand(trace: Trace, *operands: Any, call: _Expand) -> Any:
        return views.elementwise(trace, call(function), *operands)

    return Builtin(function.__name__, expand)


def find(function: Any) -> Builtin | None:
    if isinstance(function, Builtin):
        return function
    if isinstance(function, type | types.BuiltinFunctionType) and function in _PYTHON:
        return _PYTHON[function]
    if isinstance(function, type | _arrays.DType):
        kind = scalars.type_from(function)
        return None if kind is None else _conversion(kind)
    return find_named(_library_name(function) or "")


def find_named(name: str) -> Builtin | None:
    if isinstance(own := vars(derived).get(name), types.FunctionType):
        return _derived(own)
    return BY_NAME.get(name)


def runs_natively(function: Any) -> bool:
    """Whether Python can call it on constants while the kernel is compiled: it has no effects."""
    if isinstance(function, type) and issubclass(function, tuple) and hasattr(function, "_fields"):
        return True
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if not isinstance(function, type | types.BuiltinFunctionType) or function in (print, *_LAZY):
        return False
    if vars(builtins).get(name) is function:
        return name in _NATIVE or function in _PYTHON
    is_lookup = isinstance(owner, dict) and name in ("get", "keys", "values", "items")
    return owner is math or isinstance(owner, _PLAIN_METHODS) or is_lookup


def natively(trace: Trace, function: Any, args: Sequence[Any], named: dict[str, Any]) -> Any:
    result = trace.natively(function, *args, **named)
    return frozen(list(result) if type(result).__name__.startswith("dict_") else result)


def is_pure(function: object) -> bool:
    known = find(function)
    return known.is_pure if known is not None else runs_natively(function)


def can_inline(function: object) -> bool:
    """Whether it is a user's Python function, and not one that works on whole arrays."""
    if not isinstance(function, types.FunctionType):
        return False
    package = (function.__module__ or "").partition(".")[0]
    is_foreign = (
        package in ("anymetal", "numpy", "torch", "mlx") or package in sys.stdlib_module_names
    )
    return function.__module__ == DERIVED or not is_foreign


def expand(
    trace: Trace, known: Builtin, args: Sequence[Any], named: dict[str, Any], call: _Expand
) -> Any:
    """Calls the Builtin. `call` makes a kernel's function callable, for those that ask for it."""
    code = getattr(known.expand, "__code__", None)
    if (
        code is not None
        and "call" in code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
    ):
        named = named | {"call": call}
    try:
        return known.expand(trace, *args, **named)
    except TypeError:
        try:
            inspect.signature(known.expand).bind(trace, *args, **named)
        except TypeError as error:
            trace.fail(f"{known.__name__}(): {error}")
        raise


def chosen_item(trace: Trace, items: tuple[Any, ...], index: Value) -> Any:
    """A tuple's item at a run-time index."""
    count = len(items)
    place = views.place_in(trace, "tuple", (count,), 0, index, wraps=True)
    item = items[-1]
    for i in reversed(range(count - 1)):
        item = scalars.select(trace, scalars.compare(trace, "==", place, i), items[i], item)
    return item


def _shape_argument(shape: tuple[Any, ...]) -> tuple[Any, ...]:
    return shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape


def _reshape(trace: Trace, view: views.View, *shape: Any) -> views.View:
    return views.reshaped(trace, view, _shape_argument(shape))


def _transpose(trace: Trace, view: views.View, *given: Any) -> views.View:
    rank = len(view.shape)
    axes = [scalars.constant(trace, axis, "an axis") % rank for axis in _shape_argument(given)]
    if given and sorted(axes) != list(range(rank)):
        trace.fail(f"transpose() takes each of the {rank} axes once, not {axes}")
    return views.permuted(trace, view, axes or range(rank)[::-1])


def _decoded(trace: Trace, view: views.View, format: object) -> views.View:
    tensor = views.tensor_of(trace, view, "the bytes")
    return views.of_tensor(trace.natively(tensor.decoded, str(format), trace.where), view.name)


def _scaled(trace: Trace, view: views.View, scales: Any, biases: Any = None, *, group: Any) -> Any:
    x, factors = (views.tensor_of(trace, x, "the scales") for x in (view, scales))
    offsets = None if biases is None else views.tensor_of(trace, biases, "the biases")
    size = scalars.constant(trace, group, "the size of a group")
    return views.of_tensor(x.scaled(factors, offsets, size, trace.where), view.name)


_METHODS: dict[str, _Expand] = {
    **{name: BY_NAME[name].expand for name in ("astype", "sum", "min", "max")},
    "reshape": _reshape,
    "transpose": _transpose,
    "decoded": _decoded,
    "scaled": _scaled,
}

_PROPERTIES: dict[str, _Expand] = {
    "dtype": lambda _, x: getattr(_arrays, (x if isinstance(x, Value) else x.tensor).type.name),
    "shape": lambda _, x: x.shape,
    "ndim": lambda _, x: len(x.shape),
    "size": lambda trace, x: views.size_of(trace, x.shape),
    "T": _transpose,
    "flat": lambda trace, x: views.reshaped(trace, x, [-1]),
}


def attribute(trace: Trace, owner: views.View | Value, name: str) -> Any:
    names = [*_PROPERTIES, *_METHODS] if isinstance(owner, views.View) else ["dtype", "astype"]
    if name not in names:
        trace.fail(f"{scalars.describe(owner)} has no '{name}'; it has {', '.join(names)}")
    if name in _PROPERTIES:
        return _PROPERTIES[name](trace, owner)
    return functools.partial(Builtin(name, _METHODS[name]), owner)
