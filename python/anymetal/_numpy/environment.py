"""NumPy's other names for types, its questions about them, and its settings."""

import contextlib
from typing import Any

from anymetal import _arrays as ops
from anymetal._arrays import Array, DType
from anymetal._operands import is_number, one
from anymetal.errors import OperandError

__all__ = [
    "bool_",
    "csingle",
    "dtype",
    "errstate",
    "half",
    "int_",
    "intc",
    "intp",
    "iscomplexobj",
    "isrealobj",
    "isscalar",
    "issubdtype",
    "ndarray",
    "savetxt",
    "set_printoptions",
    "seterr",
    "single",
    "uintp",
]

ndarray = Array
bool_, half, single, csingle = ops.bool, ops.float16, ops.float32, ops.complex64
intc, int_, intp, uintp = ops.int32, ops.int64, ops.int64, ops.uint64
isscalar = is_number


def dtype(description: Any) -> DType:
    return ops._dtype(description)


def issubdtype(given: Any, kind: Any) -> bool:
    import numpy as np

    # NumPy does not count bfloat16 as floating point, and lacks complex32.
    nearest = {"bfloat16": np.float16, "complex32": np.complex64}
    if isinstance(given, DType) and given.name in nearest:
        return given == kind or bool(
            np.issubdtype(np.dtype(nearest[given.name]).type.__base__, kind)
        )
    return given == kind or bool(np.issubdtype(given, kind))


def iscomplexobj(x: Any) -> bool:
    return one(x).dtype.kind == "c"


def isrealobj(x: Any) -> bool:
    return not iscomplexobj(x)


def _check_quiet(what: str, settings: dict[str, str]) -> None:
    if loud := {*settings.values()} - {"ignore", "warn"}:
        raise OperandError(
            f"{what}: kernels cannot '{loud.pop()}' on a floating-point error; test with isfinite"
        )


def errstate(**settings: Any) -> contextlib.AbstractContextManager[Any]:
    """Kernels never report floating-point errors, so it only affects numbers on the host."""
    import numpy as np

    _check_quiet("errstate", settings)
    return np.errstate(**settings)


def seterr(**settings: Any) -> Any:
    import numpy as np

    _check_quiet("seterr", settings)
    return np.seterr(**settings)


def savetxt(fname: Any, X: Any, *args: Any, **options: Any) -> None:
    import numpy as np

    np.savetxt(fname, np.asarray(X), *args, **options)


def set_printoptions(**options: Any) -> None:
    """From now on NumPy prints arrays, with these options; it reads all of their elements."""
    import numpy as np

    np.set_printoptions(**options)
    setattr(Array, "__str__", lambda self: str(np.asarray(self)))  # noqa: B010
