"""Orders, sets, and the places of elements."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from anymetal import _arrays as ops
from anymetal._arrays import Array
from anymetal._numpy.arranging import ravel
from anymetal._operands import axis_in, one, together
from anymetal.arrays import meshgrid, unique_all
from anymetal.errors import OperandError, OutOfRangeError

__all__ = [
    "argpartition",
    "argwhere",
    "compress",
    "copyto",
    "digitize",
    "extract",
    "fill_diagonal",
    "flatnonzero",
    "intersect1d",
    "isin",
    "ix_",
    "lexsort",
    "partition",
    "put_along_axis",
    "ravel_multi_index",
    "setdiff1d",
    "topk",
    "union1d",
    "unique",
    "unravel_index",
]


class TopK(NamedTuple):
    values: Array
    indices: Array


def topk(
    x: Any,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    axis: int | None = None,
) -> TopK:
    """The `k` largest or smallest, always in order. NaN is largest, and ties go to the first."""
    return TopK(*ops._topk(one(x), k, dim if axis is None else axis, bool(largest)))


def _check_ranks(what: str, x: Array, kth: Any, axis: int | None) -> None:
    length = x.size if axis is None else x.shape[axis_in(what, axis, x.ndim)]
    if not all(-length <= k < length for k in (kth if isinstance(kth, Sequence) else (kth,))):
        raise OutOfRangeError(f"{what}: kth is {kth}, outside an axis of {length} elements")


def partition(a: Any, kth: Any, axis: int | None = -1) -> Array:
    """Sorts, which is one of the orders that NumPy allows."""
    _check_ranks("partition", one(a), kth, axis)
    return ops.sort(a, axis)


def argpartition(a: Any, kth: Any, axis: int | None = -1) -> Array:
    _check_ranks("argpartition", one(a), kth, axis)
    return ops.argsort(a, axis)


def lexsort(keys: Any, axis: int = -1) -> Array:
    """The order by the last key, then by the one before it, and so on."""
    first, *others = together(*keys)
    order = ops.argsort(first, axis)
    for key in others:
        by_key = ops.argsort(ops.take_along_axis(key, order, axis), axis)
        order = ops.take_along_axis(order, by_key, axis)
    return order


def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> Any:
    """The distinct elements, or slices along the axis, in order. All NaN elements count as one."""
    x = one(ar)
    if axis is None:
        # Each element's first place among the sorted ones stands for it.
        ranks = ops.searchsorted(ops.sort(x, None), x) if x.dtype.kind in "fc" else x
    else:
        slices = ops.moveaxis(x, axis, 0)
        rows = ops.reshape(slices, (len(slices), math.prod(slices.shape[1:])))
        order = lexsort(rows.T[::-1])
        changes = ops.any(rows[order[1:]] != rows[order[:-1]], 1)
        ranks = ops.empty_like(order)
        ranks[order] = ops.cumulative_sum(changes, include_initial=True)[: len(rows)]
    _, first, inverse, counts = unique_all(ranks)
    wanted = [(first, return_index), (inverse, return_inverse), (counts, return_counts)]
    values, extras = ops.take(x, first, axis), [part for part, is_wanted in wanted if is_wanted]
    return (values, *extras) if extras else values


def isin(element: Any, test_elements: Any, *, invert: bool = False) -> Array:
    x, known = together(element, test_elements)
    known = ops.sort(known, None)
    found = (ops.searchsorted(known, x, "right") > ops.searchsorted(known, x)) & (x == x)
    return ~found if invert else found


def union1d(ar1: Any, ar2: Any) -> Any:
    return unique(ops.concat(together(ar1, ar2), None))


def intersect1d(ar1: Any, ar2: Any) -> Any:
    a, b = together(ar1, ar2)
    return unique(a[isin(a, b)])


def setdiff1d(ar1: Any, ar2: Any) -> Any:
    a, b = together(ar1, ar2)
    return unique(a[~isin(a, b)])


def digitize(x: Any, bins: Any, right: bool = False) -> Array:
    """The bin of each element, between edges that rise or fall."""
    x, edges = together(x, bins)
    places = ops.searchsorted(ops.sort(edges), x, "left" if right else "right")
    return ops.where(edges[0] > edges[-1], edges.size - places, places) if edges.size else places


def argwhere(a: Any) -> Array:
    return ops.stack(ops.nonzero(a), 1)


def flatnonzero(a: Any) -> Array:
    return ops.nonzero(ravel(a))[0]


def compress(condition: Any, a: Any, axis: int | None = None) -> Array:
    is_kept, x = together(condition, a)
    return ops.take(x, flatnonzero(is_kept), axis)


def extract(condition: Any, arr: Any) -> Array:
    return compress(condition, arr)


def ix_(*vectors: Any) -> tuple[Array, ...]:
    places = [flatnonzero(x) if x.dtype == ops.bool else x for x in together(*vectors)]
    return tuple(meshgrid(*places, indexing="ij", sparse=True))


def _check_inside(what: str, places: Array, extent: int) -> None:
    if places.dtype.kind not in "iu" or ops.any((places < 0) | (places >= extent)):
        raise OutOfRangeError(f"{what}: indices must be integers from 0 to below {extent}")


def unravel_index(indices: Any, shape: Sequence[int]) -> tuple[Array, ...]:
    flat = one(indices)
    _check_inside("unravel_index", flat, math.prod(shape))
    return tuple(flat // math.prod(shape[i + 1 :]) % extent for i, extent in enumerate(shape))


def ravel_multi_index(multi_index: Any, dims: Sequence[int]) -> Array:
    parts = together(*multi_index)
    if len(parts) != len(dims) or not parts:
        raise OperandError(f"ravel_multi_index: {len(parts)} indices do not fit the shape {dims}")
    flat = ops.zeros((), ops.int64, device=parts[0].device)
    for part, extent in zip(parts, dims):
        _check_inside("ravel_multi_index", part, extent)
        flat = flat * extent + part
    return flat


def _target(what: str, x: Any) -> Array:
    if not isinstance(x, Array):
        raise OperandError(f"{what} writes to an Array, not to a {type(x).__name__}")
    return x


def put_along_axis(arr: Array, indices: Any, values: Any, axis: int) -> None:
    ops.scatter(_target("put_along_axis", arr), indices, values, axis=axis)


def fill_diagonal(a: Array, val: Any) -> None:
    line = _target("fill_diagonal", a)
    for _ in range(max(a.ndim - 1, 1)):
        line = ops.diagonal(line)
    line[...] = val


def copyto(dst: Array, src: Any, *, where: Any = True) -> None:
    _target("copyto", dst)[...] = src if where is True else ops.where(where, src, dst)
