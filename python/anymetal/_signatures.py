"""Shows `inspect` the parameters of compiled functions, and lets them take what NumPy's take."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

from anymetal import _arrays
from anymetal._operands import adopt, device_among, is_host_array, is_number, written
from anymetal.errors import OperandError

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Makes a call that was refused again, from the function, its parameters' types and the arguments.
Adapter: TypeAlias = Callable[
    [Callable[..., Any], dict[str, str], tuple[Any, ...], dict[str, Any]], Any
]

# NumPy's names for parameters, where the standard has others.
_RENAMED = {
    "a": "x",
    "arr": "x",
    "a_max": "max",
    "a_min": "min",
    "ddof": "correction",
    "M": "n_cols",
    "N": "n_rows",
    "reps": "repetitions",
    "v": "x2",
}


def _adapted(
    function: Callable[..., Any],
    types: dict[str, str],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """A call with NumPy's keywords, and with its arrays, lists or numbers in the place of ours."""
    kwargs = {
        key if key in types else _RENAMED.get(key, key): value for key, value in kwargs.items()
    }
    device = device_among([*args, *kwargs.values()]) or kwargs.get("device")

    def fitted(name: str, value: Any) -> Any:
        wanted = types.get(name, "")
        if "Sequence" in wanted and "Array" in wanted:
            return [adopt(item, device) for item in value]
        if wanted.endswith(("Array", "Array | None")) and is_number(value):
            return adopt(value, device)
        if function.__name__ == "arange" and isinstance(value, _arrays.Array):
            return value.item()  # It decides the shape.
        is_operand = "Array" in wanted or wanted.startswith("object")
        return adopt(value, device) if is_operand and is_host_array(value) else value

    out = None if "out" in types else kwargs.pop("out", None)
    dtype = None if "dtype" in types else kwargs.pop("dtype", None)
    if function.__name__.endswith("_like") and "shape" in kwargs and args:
        like = adopt(args[0], device)
        args = (_arrays.zeros(kwargs.pop("shape"), like.dtype, device=like.device), *args[1:])
    if "stable" in types:
        kwargs.pop("kind", None)
    if kwargs.get("order") == "C":
        del kwargs["order"]
    if unknown := kwargs.keys() - types.keys():
        refused, known = ", ".join(sorted(unknown)), ", ".join(types)
        raise OperandError(f"{function.__name__} takes no {refused}; it takes {known}")
    given = [fitted(name, value) for name, value in zip(types, args)] + [*args[len(types) :]]
    if dtype is not None and given and isinstance(given[0], _arrays.Array):
        given[0] = _arrays.copy(given[0], dtype)
    result = function(*given, **{name: fitted(name, value) for name, value in kwargs.items()})
    return written(function.__name__, result, out)


def inspectable(
    function: _Function, module: str = "anymetal", adapted: Adapter = _adapted
) -> _Function:
    """The same function, with the parameters that the binding writes into its docstring."""

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except TypeError as error:
            # Nothing has happened yet. An error of ours stands, unless it may be about a list.
            if type(error) is not TypeError and not any(
                map(is_host_array, [*args, *kwargs.values()])
            ):
                raise
        return adapted(function, types, args, kwargs)

    typed = (function.__doc__ or "").removeprefix(function.__name__).partition(" -> ")[0]
    # A text signature cannot have annotations. The innermost brackets go first.
    while "[" in typed:
        typed = re.sub(r"\[[^][]*\]", lambda inside: " of Array" * ("Array" in inside[0]), typed)
    types = {name: kind.strip() for name, kind in re.findall(r"(\w+): ([^,=)]*)", typed)}
    vars(call)["__text_signature__"] = re.sub(r": [^,=)]*", "", typed)
    call.__qualname__ = function.__qualname__.removeprefix("_")
    call.__name__ = call.__qualname__.rpartition(".")[2]
    call.__module__, call.__doc__ = module, function.__doc__
    return cast(_Function, call)


def _operator_signature(op: _arrays.Operator) -> inspect.Signature:
    new = inspect.Parameter
    names = ["x"] if op.arity == 1 else [f"x{i + 1}" for i in range(op.arity)]
    options = {"out": None} if op.alpha is None else {"alpha": op.alpha, "out": None}
    return inspect.Signature(
        [new(name, new.POSITIONAL_ONLY) for name in names]
        + [new(name, new.KEYWORD_ONLY, default=value) for name, value in options.items()]
    )


def _install() -> None:
    compiled = type(_arrays._dtype)
    for name, value in vars(_arrays).items():
        if type(value) is compiled and not name.startswith("_"):
            setattr(_arrays, name, inspectable(value))
    for name in ("view", "to_device", "__array_namespace__", "__dlpack__"):
        setattr(_arrays.Array, name, inspectable(vars(_arrays.Array)[name]))
    _arrays.Operator.__signature__ = property(_operator_signature)  # type: ignore[attr-defined]


_install()
