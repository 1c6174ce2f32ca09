"""The builtins of a thread's own code, which are names of both the package and `anymetal.metal`."""

from typing import Any, NamedTuple

from anymetal import _tile
from anymetal._kernels import scalars, views
from anymetal._kernels.trace import Builtin, Trace, builtin, pure_builtin
from anymetal._tile import Type, Value


class Position(NamedTuple):
    x: Any
    y: Any
    z: Any


def _input(name: str, has_axes: bool = False) -> Builtin:
    def expand(trace: Trace) -> Any:
        names = [f"{name}.{axis}" for axis in "xyz"] if has_axes else [name]
        values = [trace.thread_input(trace.builder.builtin(x, trace.where)) for x in names]
        return Position(*values) if has_axes else values[0]

    expand.__doc__ = f"Metal's `[[{name}]]`, as {'three integers' if has_axes else 'an integer'}."
    return Builtin(name, expand, pure=True)


thread_position_in_grid = _input("thread_position_in_grid", True)
thread_position_in_threadgroup = _input("thread_position_in_threadgroup", True)
threadgroup_position_in_grid = _input("threadgroup_position_in_grid", True)
threads_per_grid = _input("threads_per_grid", True)
threads_per_threadgroup = _input("threads_per_threadgroup", True)
threadgroups_per_grid = _input("threadgroups_per_grid", True)
dispatch_threads_per_threadgroup = _input("dispatch_threads_per_threadgroup", True)
thread_index_in_threadgroup = _input("thread_index_in_threadgroup")
thread_index_in_simdgroup = _input("thread_index_in_simdgroup")
thread_index_in_quadgroup = _input("thread_index_in_quadgroup")
simdgroup_index_in_threadgroup = _input("simdgroup_index_in_threadgroup")
quadgroup_index_in_threadgroup = _input("quadgroup_index_in_threadgroup")
simdgroups_per_threadgroup = _input("simdgroups_per_threadgroup")
quadgroups_per_threadgroup = _input("quadgroups_per_threadgroup")
threads_per_simdgroup = _input("threads_per_simdgroup")


@builtin
def threadgroup_array(trace: Trace, shape: Any, dtype: Any = float) -> views.View:
    """An array in threadgroup memory. It starts undefined."""
    return views.allocated(trace, trace.builder.threadgroup, shape, dtype, "shared")


@builtin
def thread_array(trace: Trace, shape: Any, dtype: Any = float) -> views.View:
    """An array of each thread's own. It starts as zeros."""
    return views.allocated(trace, trace.builder.thread_array, shape, dtype, "local")


@builtin
def threadgroup_barrier(trace: Trace) -> None:
    """Waits for the threadgroup, and orders its accesses to memory."""
    trace.require_statements("a barrier")
    trace.builder.barrier(trace.where)


@builtin
def simdgroup_barrier(trace: Trace) -> None:
    """Waits for the SIMD group, and orders its accesses to memory."""
    trace.require_statements("a barrier")
    trace.builder.simdgroup_barrier(trace.where)


@pure_builtin
def constant(trace: Trace, value: Any) -> Any:
    """A size or an integer argument as a constant: the kernel is compiled for each value."""
    if isinstance(value, tuple):
        return tuple(constant.expand(trace, item) for item in value)
    return value if scalars.is_constant(value) else scalars.constant(trace, value, "a constant")


def _across_lanes(name: str, kinds: str, result: Type | None = None, function: str = "") -> Builtin:
    """`kinds` has a letter for each argument: a value, an integer, a truth or a lane."""

    def expand(trace: Trace, *given: Any) -> Value:
        trace.require_statements("SIMD operations")
        if len(given) != len(kinds):
            trace.fail(f"{name}() takes {len(kinds)} arguments, not {len(given)}")
        own = scalars.common_type(
            Type.int32, *(scalars.lift(trace, x).type for x, c in zip(given, kinds) if c in "vi")
        )
        if own in (Type.int64, Type.uint64):
            trace.fail(f"{name}() takes no {own.name}; split it into 32-bit halves")
        types = {"v": own, "i": own, "t": Type.bool, "l": Type.uint16}
        arguments = [
            scalars.cast(
                trace,
                types[c],
                scalars.whole(trace, x, f"this argument of {name}()") if c in "il" else x,
            )
            for x, c in zip(given, kinds)
        ]
        return trace.builder.simd(function or name, result or own, arguments, trace.where)

    expand.__doc__ = f"Metal's `{name}`, over the active lanes."
    return Builtin(name, expand)


simd_sum = _across_lanes("simd_sum", "v")
simd_product = _across_lanes("simd_product", "v")
simd_min = _across_lanes("simd_min", "v")
simd_max = _across_lanes("simd_max", "v")
simd_and = _across_lanes("simd_and", "i")
simd_or = _across_lanes("simd_or", "i")
simd_xor = _across_lanes("simd_xor", "i")
simd_all = _across_lanes("simd_all", "t", Type.bool)
simd_any = _across_lanes("simd_any", "t", Type.bool)
simd_ballot = _across_lanes("simd_ballot", "t", Type.uint32, "ballot_bits")
simd_is_first = _across_lanes("simd_is_first", "", Type.bool)
simd_prefix_inclusive_sum = _across_lanes("simd_prefix_inclusive_sum", "v")
simd_prefix_exclusive_sum = _across_lanes("simd_prefix_exclusive_sum", "v")
simd_prefix_inclusive_product = _across_lanes("simd_prefix_inclusive_product", "v")
simd_prefix_exclusive_product = _across_lanes("simd_prefix_exclusive_product", "v")
simd_broadcast = _across_lanes("simd_broadcast", "vl")
simd_broadcast_first = _across_lanes("simd_broadcast_first", "v")
simd_shuffle = _across_lanes("simd_shuffle", "vl")
simd_shuffle_up = _across_lanes("simd_shuffle_up", "vl")
simd_shuffle_down = _across_lanes("simd_shuffle_down", "vl")
simd_shuffle_xor = _across_lanes("simd_shuffle_xor", "vl")
simd_shuffle_rotate_up = _across_lanes("simd_shuffle_rotate_up", "vl")
simd_shuffle_rotate_down = _across_lanes("simd_shuffle_rotate_down", "vl")
simd_shuffle_and_fill_up = _across_lanes("simd_shuffle_and_fill_up", "vvl")
simd_shuffle_and_fill_down = _across_lanes("simd_shuffle_and_fill_down", "vvl")
quad_sum = _across_lanes("quad_sum", "v")
quad_min = _across_lanes("quad_min", "v")
quad_max = _across_lanes("quad_max", "v")
quad_broadcast = _across_lanes("quad_broadcast", "vl")
quad_shuffle = _across_lanes("quad_shuffle", "vl")
quad_shuffle_xor = _across_lanes("quad_shuffle_xor", "vl")


def _atomic(operation: str, count: int = 1) -> Builtin:
    name = f"atomic_{operation}"

    def expand(trace: Trace, element: Any, *given: Any) -> Any:
        trace.require_statements("atomics")
        if not isinstance(element, Value) or len(given) != count:
            trace.fail(f"{name}() takes one element, as in counts[i], and {count} more arguments")
        trace.parameters.note_store(element)
        values = [scalars.lift(trace, x, element) for x in given]
        if hasattr(trace.builder, name):
            return getattr(trace.builder, name)(element, *values, trace.where)
        return trace.builder.atomic(operation, element, values[0], trace.where)

    expand.__doc__ = f"Metal's `{name}_explicit` on an element, with relaxed order."
    function = Builtin(name, expand)
    function.takes_element = True
    return function


atomic_load = _atomic("load", 0)
atomic_store = _atomic("store")
atomic_exchange = _atomic("exchange")
atomic_compare_exchange = _atomic("compare_exchange", 2)
atomic_fetch_add = _atomic("fetch_add")
atomic_fetch_sub = _atomic("fetch_sub")
atomic_fetch_min = _atomic("fetch_min")
atomic_fetch_max = _atomic("fetch_max")
atomic_fetch_and = _atomic("fetch_and")
atomic_fetch_or = _atomic("fetch_or")
atomic_fetch_xor = _atomic("fetch_xor")


@pure_builtin
def as_type(trace: Trace, x: Any, dtype: Any) -> Any:
    """The same bits as another type of that size."""
    kind = scalars.type_named(trace, dtype)
    return views.elementwise(trace, lambda x: _tile.as_type(kind, scalars.lift(trace, x)), x)
