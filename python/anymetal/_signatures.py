"""Lets `inspect`, and so `help` and editors, see the parameters of compiled functions."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

from anymetal import _arrays

_Function = TypeVar("_Function", bound=Callable[..., Any])


def inspectable(function: _Function, module: str = "anymetal") -> _Function:
    """The same function, with the parameters that the binding writes into its docstring."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    typed = (function.__doc__ or "").removeprefix(function.__name__).partition(" -> ")[0]
    # A text signature cannot have annotations. The innermost brackets go first.
    while "[" in typed:
        typed = re.sub(r"\[[^][]*\]", "", typed)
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
