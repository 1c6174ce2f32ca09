"""Products and reductions of tiles."""

from typing import Any

from anymetal._kernels import scalars
from anymetal._kernels.scalars import lift
from anymetal._kernels.trace import Trace
from anymetal._kernels.views import (
    View,
    assign,
    expect,
    of_tensor,
    require_tile,
    spelt,
    subscript,
    tensor_of,
)
from anymetal._tile import Type


def gemm(trace: Trace, a: object, b: object, c: object, depth: int = 32, stages: int = 2) -> None:
    x, y, z = (tensor_of(trace, operand, "an operand of a product") for operand in (a, b, c))
    trace.tile_operation().gemm(x, y, z, depth, stages, trace.where)


def product(trace: Trace, a: object, b: object) -> View:
    """`a @ b`, in a new float fragment."""
    x, y = (expect(trace, operand, "an operand of @") for operand in (a, b))
    if len(x.shape) != 2 or len(y.shape) != 2:
        trace.fail(f"@ multiplies tiles of two axes, not {spelt(x.shape)} by {spelt(y.shape)}")
    name, shape = trace.hint or "product", [lift(trace, x.shape[0]), lift(trace, y.shape[1])]
    result = of_tensor(
        trace.tile_operation().fragment(name, Type.float32, shape, trace.where), name
    )
    assign(trace, result, 0)
    gemm(trace, x, y, result)
    return result


def reduced(
    trace: Trace, how: str, x: object, axis: object = None, keepdims: object = False
) -> Any:
    """The "sum", "min" or "max" along an axis, or of all elements."""
    view = expect(trace, x, f"the operand of {how}()")
    require_tile(trace, view, f"{how}()")
    rank, builder, name = len(view.shape), trace.tile_operation(), f"{view.name}_{how}"
    along = rank - 1 if axis is None else scalars.constant(trace, axis, "an axis")
    if rank not in (1, 2) or not -rank <= along < rank:
        trace.fail(
            f"{how}() takes an axis of a tile with one or two, not {along} of {spelt(view.shape)}"
        )
    if rank == 2 and axis is not None:
        tensor = builder.reduce(name, how, tensor_of(trace, view, how), along % 2, trace.where)
        rows = of_tensor(tensor, name)
        kept = (slice(None), None) if along % 2 else (None, slice(None))
        return subscript(trace, rows, kept) if keepdims else rows
    # Every thread needs the one number, so it goes through threadgroup memory.
    if rank == 2:
        rows = reduced(trace, how, view, 1)
        view = of_tensor(
            builder.threadgroup(name, rows.tensor.type, rows.tensor.shape, trace.where), name
        )
        assign(trace, view, rows)
    total = reduced(trace, how, subscript(trace, view, None), 1).tensor
    cell = builder.threadgroup(name, total.type, total.shape, trace.where)
    builder.copy(total, cell, trace.where)
    return trace.held(cell.at([scalars.zero(Type.int32)]), name)
