"""The tile language's operations, for `@am.kernel` functions. See docs/python-kernels.md."""

from collections.abc import Callable
from typing import Any

from anymetal import _tile
from anymetal._kernels import contractions, flow, scalars, views
from anymetal._kernels.threads import Position, threadgroup_array
from anymetal._kernels.trace import Trace, builtin, pure_builtin
from anymetal._kernels.views import View

threadgroup = threadgroup_array


@builtin
def grid(trace: Trace, x: Any, y: Any = 1, z: Any = 1) -> Position:
    """Sets the number of threadgroups from the sizes, and gives this one's position."""
    counts = [scalars.lift(trace, scalars.whole(trace, n, "a count of groups")) for n in (x, y, z)]
    trace.has_grid = True
    return Position(*map(trace.thread_input, trace.builder.grid(counts, trace.where)))


@pure_builtin
def ceil_div(trace: Trace, a: Any, b: Any) -> Any:
    """`a / b` rounded up, for integers that are not negative."""
    return views.ceil_div(
        trace, *(scalars.whole(trace, x, "an argument of ceil_div()") for x in (a, b))
    )


@builtin
def fragment(trace: Trace, shape: Any, dtype: Any = float) -> View:
    """A tile of one or two axes in the threads' registers. It starts undefined."""
    return views.allocated(trace, trace.tile_operation().fragment, shape, dtype, "fragment")


@builtin
def full(trace: Trace, shape: Any, value: Any, dtype: Any = float) -> View:
    """A fragment with this value, or with a copy of this tile."""
    tile: View = fragment.expand(trace, shape, dtype)
    views.assign(trace, tile, value)
    return tile


@builtin
def zeros(trace: Trace, shape: Any, dtype: Any = float) -> View:
    """A fragment of zeros."""
    tile: View = full.expand(trace, shape, 0, dtype)
    return tile


@pure_builtin
def arange(trace: Trace, length: Any) -> View:
    """The view 0, 1, 2, ..., which takes no storage."""
    count = scalars.constant(trace, length, "the length of arange()")
    return views.new_view(trace, [count], lambda indices: indices[0], "arange")


@builtin
def view(trace: Trace, shape: Any, element: Any, *, call: Callable[..., Any]) -> View:
    """A view whose elements a function of the indices names or computes, each time it is used."""
    given = shape if isinstance(shape, tuple) else (shape,)
    extents = [trace.held(scalars.whole(trace, extent, "an extent")) for extent in given]
    return views.new_view(
        trace, extents, lambda indices: call(element)(*indices), trace.hint or "view"
    )


@builtin
def copy(trace: Trace, source: Any, to: Any) -> None:
    """`to[:] = source`."""
    views.assign(trace, views.expect(trace, to, "the target of copy()"), source)


@builtin
def fill(trace: Trace, tile: Any, value: Any) -> None:
    """`tile[:] = value`."""
    views.assign(trace, views.expect(trace, tile, "the target of fill()"), value)


@builtin
def gemm(trace: Trace, a: Any, b: Any, c: Any, *, depth: Any = 32, stages: Any = 2) -> None:
    """`c += a @ b`. The options shape the loop that operands in device memory go through."""
    contractions.gemm(
        trace,
        a,
        b,
        c,
        scalars.constant(trace, depth, "depth"),
        scalars.constant(trace, stages, "stages"),
    )


@pure_builtin
def parallel(trace: Trace, *shape: Any) -> flow.Points:
    """For a `for`: each index of one or two axes once, shared out among the threads."""
    return flow.Points(views.constant_shape(trace, shape[0] if len(shape) == 1 else shape))


@pure_builtin
def pipelined(trace: Trace, count: Any, stages: Any = 2) -> flow.Steps:
    """`range(count)`, with the copies into threadgroup tiles fetched a step early."""
    steps = trace.held(scalars.whole(trace, count, "the count"), "count")
    return flow.Steps(steps, stages=scalars.constant(trace, stages, "stages"))


@pure_builtin
def unrolled(trace: Trace, count: Any) -> flow.Steps:
    """`range(count)`, unrolled."""
    return flow.Steps(scalars.constant(trace, count, "the count"), is_unrolled=True)


@pure_builtin
def on_threads(trace: Trace, first: Any, count: Any) -> flow.Team:
    """For a `with`: leaves its body to some of the SIMD groups."""
    return flow.Team(*(scalars.constant(trace, x, "a number of threads") for x in (first, count)))


@builtin
def cumulative_sum(trace: Trace, tile: Any) -> View:
    """A new float threadgroup tile with the running sums of a tile of one axis."""
    name, terms = trace.hint or "sums", views.tensor_of(trace, tile, "the terms")
    return views.of_tensor(
        _tile.cumulative_sum(trace.tile_operation(), name, terms, trace.where), name
    )


@pure_builtin
def causal_decay(trace: Trace, gates: Any) -> View:
    """The view `exp(gates[i] - gates[j])` where `j <= i`, and zero above the diagonal."""
    return views.of_tensor(
        _tile.causal_decay(views.tensor_of(trace, gates, "the gates"), trace.where), "decay"
    )


@builtin
def solve_unit_lower(trace: Trace, a: Any, x: Any) -> None:
    """Replaces `x` with the y of `(I + L) y = x`, where L is `a` below its diagonal."""
    matrix, columns = (views.tensor_of(trace, tile, "an operand") for tile in (a, x))
    views.note_stores(trace, x)
    _tile.solve_unit_lower(trace.tile_operation(), matrix, columns, trace.where)
