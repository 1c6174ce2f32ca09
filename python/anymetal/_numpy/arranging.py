"""Shapes, joins, cuts and borders."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from anymetal import _arrays as ops
from anymetal._arrays import Array
from anymetal._operands import adopt, axis_in, is_host_array, one, together
from anymetal.arrays import asarray
from anymetal.errors import OperandError, OutOfRangeError

__all__ = [
    "append",
    "apply_along_axis",
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "block",
    "broadcast_shapes",
    "column_stack",
    "concatenate",
    "delete",
    "dstack",
    "fliplr",
    "flipud",
    "hsplit",
    "hstack",
    "insert",
    "ndim",
    "pad",
    "ravel",
    "resize",
    "rot90",
    "shape",
    "size",
    "split",
    "swapaxes",
    "transpose",
    "vsplit",
    "vstack",
]

concatenate = ops.concat


def shape(a: Any) -> tuple[int, ...]:
    if isinstance(a, list | tuple):
        return (len(a), *shape(a[0])) if a else (0,)
    return (len(a),) if isinstance(a, range) else tuple(getattr(a, "shape", ()))


def ndim(a: Any) -> int:
    return len(shape(a))


def size(a: Any, axis: int | None = None) -> int:
    return math.prod(shape(a)) if axis is None else shape(a)[axis]


def broadcast_shapes(*shapes: int | Sequence[int]) -> tuple[int, ...]:
    import numpy as np

    return np.broadcast_shapes(*shapes)


def ravel(a: Any, order: str = "C") -> Array:
    if order not in ("C", "F"):
        raise OperandError(f"ravel: order cannot be {order!r}; use 'C' or 'F'")
    x = one(a)
    return ops.reshape(ops.contiguous(x if order == "C" else x.T), x.size)


def transpose(a: Any, axes: Sequence[int] | None = None) -> Array:
    return one(a).T if axes is None else ops.permute_dims(a, axes)


def swapaxes(a: Any, axis1: int, axis2: int) -> Array:
    x = one(a)
    first, second = (axis_in("swapaxes", axis, x.ndim) for axis in (axis1, axis2))
    order = list(range(x.ndim))
    order[first], order[second] = second, first
    return ops.permute_dims(x, order)


def fliplr(m: Any) -> Array:
    return ops.flip(m, 1)


def flipud(m: Any) -> Array:
    return ops.flip(m, 0)


def rot90(m: Any, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Array:
    x = one(m)
    for _ in range(k % 4):
        x = swapaxes(ops.flip(x, axes[1]), *axes)
    return x


def _raised(arrays: Iterable[Any], rank: int) -> list[Array]:
    """The arrays with at least this many axes: new ones go in front, except a third."""
    results = []
    for x in together(*arrays):
        x = x[(None,) * max(min(rank, 2) - x.ndim, 0)]
        results.append(x[..., None] if x.ndim < rank else x)
    return results


def _one_or_all(arrays: list[Array]) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


def atleast_1d(*arrays: Any) -> Any:
    return _one_or_all(_raised(arrays, 1))


def atleast_2d(*arrays: Any) -> Any:
    return _one_or_all(_raised(arrays, 2))


def atleast_3d(*arrays: Any) -> Any:
    return _one_or_all(_raised(arrays, 3))


def vstack(arrays: Iterable[Any]) -> Array:
    return ops.concat(_raised(arrays, 2))


def hstack(arrays: Iterable[Any]) -> Array:
    parts = _raised(arrays, 1)
    return ops.concat(parts, 1 if parts and parts[0].ndim > 1 else 0)


def dstack(arrays: Iterable[Any]) -> Array:
    return ops.concat(_raised(arrays, 3), 2)


def column_stack(arrays: Iterable[Any]) -> Array:
    return ops.concat([x[:, None] if x.ndim == 1 else x for x in _raised(arrays, 1)], 1)


def block(arrays: list[Any]) -> Array:
    """One array from a list of blocks, or from a list of rows of them."""
    if arrays and all(isinstance(row, list) for row in arrays):
        return ops.concat(_raised(map(block, arrays), 2), -2)
    rank = max(map(ndim, arrays), default=1)
    return ops.concat([x[(None,) * (max(rank, 1) - x.ndim)] for x in together(*arrays)], -1)


def append(arr: Any, values: Any, axis: int | None = None) -> Array:
    return ops.concat(together(arr, values), axis)


def resize(a: Any, new_shape: int | Sequence[int]) -> Array:
    """Repeats or cuts the elements to fill the shape."""
    x = ravel(a)
    places = ops.zeros(new_shape, x.dtype, device=x.device)
    if x.size == 0:
        return places
    return ops.reshape(ops.tile(x, -(-places.size // x.size))[: places.size], new_shape)


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any
) -> Array:
    """Calls the function on each line in turn, which is as slow as any other loop over them."""
    x = one(arr)
    axis = axis_in("apply_along_axis", axis, x.ndim)
    lines = ops.moveaxis(x, axis, -1)
    others = lines.shape[:-1]
    results = [func1d(lines[at], *args, **kwargs) for at in itertools.product(*map(range, others))]
    joined = asarray(results, device=x.device)
    added = range(joined.ndim - 1)
    joined = ops.reshape(joined, others + joined.shape[1:])
    return ops.moveaxis(joined, [len(others) + i for i in added], [axis + i for i in added])


def _along(what: str, arr: Any, axis: int | None) -> tuple[Array, int]:
    x = ravel(arr) if axis is None else one(arr)
    return x, axis_in(what, axis or 0, x.ndim)


def delete(arr: Any, obj: Any, axis: int | None = None) -> Array:
    x, axis = _along("delete", arr, axis)
    is_kept = ops.ones(x.shape[axis], ops.bool, device=x.device)
    is_kept[obj] = False
    return ops.take(x, ops.nonzero(is_kept)[0], axis)


def insert(arr: Any, obj: int, values: Any, axis: int | None = None) -> Array:
    """A copy with the values before one index."""
    x, axis = _along("insert", arr, axis)
    if ndim(obj) != 0 or not -x.shape[axis] <= obj <= x.shape[axis]:
        raise OutOfRangeError(f"insert: the place must be one index up to {x.shape[axis]}")
    before, after = ops._split_at(x, [operator.index(obj)], axis)
    added = asarray(adopt(values, x.device), x.dtype)
    added = ops.moveaxis(added[(None,) * max(x.ndim - added.ndim, 0)], 0, axis)
    extents = (*x.shape[:axis], added.shape[axis], *x.shape[axis + 1 :])
    return ops.concat([before, ops.broadcast_to(added, extents), after], axis)


def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Views of so many equal parts, or of those between these indices."""
    if ndim(indices_or_sections) == 0:
        return ops._split(one(ary), operator.index(indices_or_sections), axis)
    # The places decide the shapes, so the host has to know them.
    places = (
        indices_or_sections.tolist()
        if isinstance(indices_or_sections, Array)
        else indices_or_sections
    )
    return ops._split_at(one(ary), list(map(operator.index, places)), axis)


def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """As `split`, but the first parts are one longer if they cannot all be equal."""
    x, cuts = one(ary), indices_or_sections
    if ndim(cuts) == 0 and cuts > 0:
        each, longer = divmod(x.shape[axis_in("array_split", axis, x.ndim)], operator.index(cuts))
        cuts = [i * each + min(i, longer) for i in range(1, cuts)]
    return split(x, cuts, axis)


def vsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    return split(ary, indices_or_sections)


def hsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    return split(ary, indices_or_sections, 1 if ndim(ary) > 1 else 0)


def _pairs(name: str, given: Any, rank: int) -> list[tuple[Any, Any]]:
    """One for each axis, from a number, a pair or several pairs."""
    import numpy as np

    try:
        return [(a, b) for a, b in np.broadcast_to(np.asarray(given), (rank, 2)).tolist()]
    except ValueError:
        raise OperandError(
            f"pad: {name} is {given}; give a number, a pair, or {rank} pairs"
        ) from None


def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Array:
    """Adds elements around each axis, by "constant", "edge", "reflect", "symmetric" or "wrap"."""
    x = one(array)
    widths = _pairs("pad_width", pad_width, x.ndim)
    if not all(isinstance(width, int) for pair in widths for width in pair):
        raise OperandError(f"pad: pad_width is {pad_width}; widths are integers")
    if not is_host_array(constant_values):
        return ops._pad(x, widths, mode, constant_values)
    for axis, values in enumerate(_pairs("constant_values", constant_values, x.ndim)):
        for pair, value in zip([(widths[axis][0], 0), (0, widths[axis][1])], values):
            x = ops._pad(x, [pair if i == axis else (0, 0) for i in range(x.ndim)], mode, value)
    return x


def as_strided(
    x: Array,
    shape: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    *,
    writeable: bool = True,
) -> Array:
    """A view with other strides. Like `x.strides` they count elements, and not bytes."""
    return ops._as_strided(
        x, x.shape if shape is None else shape, x.strides if strides is None else strides
    )


def sliding_window_view(
    x: Any, window_shape: int | Sequence[int], axis: int | Sequence[int] | None = None
) -> Array:
    """A view of each window, whose axes come last."""
    x = one(x)
    widths = tuple(window_shape) if isinstance(window_shape, Iterable) else (window_shape,)
    axes = range(x.ndim) if axis is None else axis if isinstance(axis, Sequence) else (axis,)
    extents, strides = list(x.shape), list(x.strides)
    for i, each in enumerate(axis_in("sliding_window_view", each, x.ndim) for each in axes):
        if len(widths) != len(axes) or not 0 <= widths[i] <= extents[each]:
            raise OperandError(
                f"sliding_window_view: windows of {widths} do not fit the axes "
                f"{tuple(axes)} of {x.shape}"
            )
        extents[each] -= widths[i] - 1
        strides.append(strides[each])
    return ops._as_strided(x, (*extents, *widths), strides)
