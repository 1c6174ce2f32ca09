"""Metal's builtins by their own names, for `@am.kernel` functions.

Those that are not plain math are also names of the package, as `am.simd_sum` is.
"""

from typing import Any

from anymetal import _tile
from anymetal._kernels import library, scalars, views
from anymetal._kernels.library import on_floats
from anymetal._kernels.threads import *  # noqa: F403
from anymetal._kernels.trace import Builtin, Trace, pure_builtin
from anymetal._tile import Type, Value


@pure_builtin
def call(trace: Trace, function: Any, dtype: Any, *arguments: Any) -> Any:
    """Any function of Metal's without effects, such as "fast::exp", with this type of result."""
    kind = scalars.type_named(trace, dtype)

    def element(*values: Any) -> Value:
        return _tile.call_metal(str(function), kind, [scalars.lift(trace, x) for x in values])

    return views.elementwise(trace, element, *arguments)


def _on_integers(name: str, arity: int, counts: int = 0) -> Builtin:
    """The last `counts` arguments are numbers of bits."""

    def element(trace: Trace, *given: Any) -> Value:
        numbers = [scalars.whole(trace, x, f"an argument of {name}()") for x in given]
        own = numbers[: arity - counts]
        kinds = {x.type for x in own if isinstance(x, Value)} or {scalars.lift(trace, own[0]).type}
        kind = (
            kinds.pop()
            if len(kinds) == 1 and Type.bool not in kinds
            else scalars.common_type(*kinds)
        )
        types = [kind] * len(own) + [Type.uint32] * counts
        return _tile.call_metal(name, kind, [scalars.cast(trace, *x) for x in zip(types, numbers)])

    return library.elementwise(name, element, arity)


popcount, clz, ctz, reverse_bits = (
    _on_integers(x, 1) for x in ("popcount", "clz", "ctz", "reverse_bits")
)
mulhi, rotate, addsat, subsat = (
    _on_integers(x, 2) for x in ("mulhi", "rotate", "addsat", "subsat")
)
extract_bits = _on_integers("extract_bits", 3, 2)
insert_bits = _on_integers("insert_bits", 4, 2)
fract, saturate, sinpi, cospi, tanpi = map(
    on_floats, ("fract", "saturate", "sinpi", "cospi", "tanpi")
)
step, powr, fdim, fmin, fmax = (on_floats(x, 2) for x in ("step", "powr", "fdim", "fmin", "fmax"))
fma, mix, smoothstep = (on_floats(x, 3) for x in ("fma", "mix", "smoothstep"))


def __getattr__(name: str) -> Any:
    """The math that Metal shares with arrays, and the atomics with their whole names."""
    if name.startswith("atomic_") and name.endswith("_explicit") and name[:-9] in globals():
        return globals()[name[:-9]]
    if name in ("min", "max", "clamp", "sign"):
        return library.find_named(
            {"min": "minimum", "max": "maximum", "clamp": "clip"}.get(name, name)
        )
    if name in library.BY_NAME and name not in ("round", "sum", "matmul", "where", "astype"):
        return library.BY_NAME[name]
    raise AttributeError(f"module 'anymetal.metal' has no attribute '{name}'")
