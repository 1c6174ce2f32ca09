"""What happens when NumPy's own functions meet an Array."""

import warnings
from collections.abc import Callable
from typing import Any

from anymetal._arrays import Array
from anymetal.errors import OutOfRangeError, PerformanceWarning

# These ask the host for an answer as plainly as `asarray` does. A check stays NumPy's own.
_READERS = frozenset(
    [
        "allclose",
        "array2string",
        "array_equal",
        "array_equiv",
        "array_repr",
        "array_str",
        "save",
        "savetxt",
        "savez",
        "savez_compressed",
    ]
)
_MODULES = {
    "numpy": "",
    "numpy.linalg": "linalg",
    "numpy.fft": "fft",
    "numpy.lib.stride_tricks": "lib.stride_tricks",
}


def _ours(path: str) -> Any:
    import anymetal

    found: Any = anymetal
    for name in filter(None, path.split(".")):
        found = (
            vars(found).get(name)
            if isinstance(found, type(anymetal))
            else getattr(found, name, None)
        )
    return found


def _on_host(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [*map(_on_host, value)] if isinstance(value, list) else (*map(_on_host, value),)
    if not isinstance(value, Array):
        return value
    # A write to the copy would be lost.
    copy = value.__array__()
    copy.flags.writeable = False
    return copy


def _run(
    theirs: Callable[..., Any], name: str, ours: Any, args: Any, kwargs: dict[str, Any]
) -> Any:
    """Ours if it takes these arguments, and else NumPy's on copies, with a warning."""
    if name not in _READERS:
        why = "anymetal has no such function"
        if ours is not None:
            try:
                return ours(*args, **kwargs)
            except OutOfRangeError:
                raise
            except TypeError as error:
                why = str(error).partition("\n")[0]
        warnings.warn(
            f"numpy.{name} copies an Array to the host ({why}); "
            "numpy.asarray does so without this warning",
            PerformanceWarning,
            stacklevel=3,
        )
    return theirs(*_on_host(args), **{key: _on_host(value) for key, value in kwargs.items()})


class Protocols:
    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        import numpy as np

        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        if len(kwargs.get("out", ())) == 1:
            (kwargs["out"],) = kwargs["out"]
        ours = _ours(name) if getattr(np, ufunc.__name__, None) is ufunc else None
        if method == "at" and isinstance(inputs[0], Array):
            # NumPy's would write even to a read-only copy.
            return NotImplemented if ours is None else ours(*inputs, **kwargs)
        return _run(getattr(ufunc, method), name, ours, inputs, kwargs)

    def __array_function__(
        self, function: Any, types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        module = _MODULES.get(function.__module__)
        name = f"{module}.{function.__name__}" if module else function.__name__
        # Without NumPy's own dispatch, which an Array in any other container would bring back here.
        theirs = getattr(function, "_implementation", function)
        return _run(theirs, name, None if module is None else _ours(name), args, kwargs)
