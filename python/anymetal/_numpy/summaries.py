"""Statistics."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from anymetal import _arrays as ops
from anymetal._arrays import Array
from anymetal._numpy.arithmetic import inexact
from anymetal._numpy.arranging import atleast_2d, ndim, ravel, shape, vstack
from anymetal._operands import adopt, axis_in, one, together, written
from anymetal.arrays import asarray
from anymetal.errors import OperandError

__all__ = [
    "amax",
    "amin",
    "average",
    "corrcoef",
    "cov",
    "cumprod",
    "cumsum",
    "histogram",
    "histogram2d",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nanstd",
    "nansum",
    "nanvar",
    "percentile",
    "ptp",
    "quantile",
]

_Axes = int | Sequence[int] | None

amax, amin = ops.max, ops.min


def cumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Array | None = None) -> Array:
    x = ravel(a) if axis is None else a
    return written("cumsum", ops.cumulative_sum(x, axis, dtype=dtype), out)


def cumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Array | None = None) -> Array:
    x = ravel(a) if axis is None else a
    return written("cumprod", ops.cumulative_prod(x, axis, dtype=dtype), out)


def ptp(a: Any, axis: _Axes = None, *, keepdims: bool = False) -> Array:
    x = one(a)
    return ops.max(x, axis, keepdims=keepdims) - ops.min(x, axis, keepdims=keepdims)


def average(a: Any, axis: _Axes = None, weights: Any = None, *, keepdims: bool = False) -> Array:
    if weights is None:
        return ops.mean(a, axis, keepdims=keepdims)
    x, w = map(inexact, together(a, weights))
    if w.shape != x.shape:
        if not isinstance(axis, int) or w.shape != (x.shape[axis_in("average", axis, x.ndim)],):
            raise OperandError(
                f"average: weights of shape {w.shape} fit neither {x.shape} nor the axis {axis}"
            )
        w = ops.broadcast_to(ops.moveaxis(w[(None,) * (x.ndim - 1)], -1, axis), x.shape)
    return ops.sum(x * w, axis, keepdims=keepdims) / ops.sum(w, axis, keepdims=keepdims)


def _quantiles(what: str, a: Any, q: Any, whole: int, axis: _Axes, keepdims: bool) -> Array:
    import numpy as np

    # They decide which elements are read, so the host has to know them.
    given = np.asarray(q, dtype=np.float64)
    if not np.all((given >= 0) & (given <= whole)):
        raise OperandError(f"{what}: q is {q}; it must be from 0 to {whole}")
    found = ops._quantile(one(a), (given / whole).ravel().tolist(), axis, keepdims)
    return ops.reshape(found, given.shape + found.shape[1:])


def quantile(a: Any, q: Any, axis: _Axes = None, *, keepdims: bool = False) -> Array:
    """Linear between the two nearest elements."""
    return _quantiles("quantile", a, q, 1, axis, keepdims)


def percentile(a: Any, q: Any, axis: _Axes = None, *, keepdims: bool = False) -> Array:
    return _quantiles("percentile", a, q, 100, axis, keepdims)


def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[Array, Array]:
    """The counts and the edges of so many equal bins, or of those between the edges given."""
    if isinstance(bins, str):
        raise OperandError(f"histogram: bins cannot be {bins!r}; give their number or their edges")
    x = one(a)
    count, edges = (operator.index(bins), None) if ndim(bins) == 0 else (0, adopt(bins, x.device))
    ends = None if range is None else (float(range[0]), float(range[1]))
    weights = None if weights is None else adopt(weights, x.device)
    return ops._histogram(x, count, edges, ends, weights, bool(density))


def histogram2d(
    x: Any,
    y: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Any = None,
) -> tuple[Array, Array, Array]:
    x, y = together(x, y)
    if x.ndim != 1 or x.shape != y.shape:
        raise OperandError(f"histogram2d: {x.shape} and {y.shape} must be vectors of one length")
    each = bins if shape(bins)[:1] == (2,) else (bins, bins)
    edges = [
        histogram(*given)[1]
        for given in zip((x, y), each, (None, None) if range is None else range)
    ]
    # Each axis gets a bin more on either side, for what is outside.
    i, j = (
        ops.searchsorted(at, v, "right") - ops.where(v == at[-1], 1, 0)
        for at, v in zip(edges, (x, y))
    )
    rows, columns = (at.size + 1 for at in edges)
    cells = ops.reshape(ops.bincount(i * columns + j, weights, rows * columns), (rows, columns))
    counts = inexact(cells[1:-1, 1:-1])
    if density:
        counts = counts / ops.sum(counts) / ops.outer(*map(ops.diff, edges))
    return counts, edges[0], edges[1]


def cov(
    m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None
) -> Array:
    """Each row is a variable, or else each column."""
    given = together(m) if y is None else together(m, y)
    if any(x.ndim > 2 for x in given):
        raise OperandError("cov: the observations have more than two axes")
    x = inexact(vstack([atleast_2d(x if rowvar else x.T) for x in given]))
    x = x - ops.mean(x, 1, keepdims=True)
    freedom = x.shape[1] - ((0 if bias else 1) if ddof is None else ddof)
    return ops.squeeze(x @ (ops.conj(x) if x.dtype.kind == "c" else x).T / max(freedom, 0))


def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Array:
    c = cov(x, y, rowvar)
    deviations = ops.sqrt(ops.real(ops.diag(atleast_2d(c))))
    scaled = ops.reshape(c / deviations[:, None] / deviations, c.shape)
    return scaled if c.dtype.kind == "c" else ops.clip(scaled, -1, 1)


def _known(a: Any, filler: float) -> tuple[Array, Array]:
    """The elements with the filler for NaN, and which they are."""
    x = one(a)
    return ops.where(x == x, x, filler) if x.dtype.kind in "fc" else x, x == x


def nansum(a: Any, axis: _Axes = None, *, keepdims: bool = False) -> Array:
    return ops.sum(_known(a, 0)[0], axis, keepdims=keepdims)


def nanmean(a: Any, axis: _Axes = None, *, keepdims: bool = False) -> Array:
    x, is_known = _known(a, 0)
    shares = ops.mean(is_known, axis, keepdims=keepdims)
    return asarray(ops.mean(x, axis, keepdims=keepdims) / shares, inexact(x).dtype)


def nanvar(a: Any, axis: _Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    x = one(a)
    squares = abs(x - nanmean(x, axis, keepdims=True)) ** 2
    total = ops.sum(ops.where(x == x, squares, 0), axis, dtype=ops.float32, keepdims=keepdims)
    freedom = ops.sum(x == x, axis, keepdims=keepdims) - ddof
    return asarray(ops.where(freedom > 0, total / freedom, math.nan), squares.dtype)


def nanstd(a: Any, axis: _Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    return ops.sqrt(nanvar(a, axis, ddof=ddof, keepdims=keepdims))


def _extreme(a: Any, axis: _Axes, keepdims: bool, is_max: bool) -> Array:
    x, is_known = _known(a, -math.inf if is_max else math.inf)
    found = (ops.max if is_max else ops.min)(x, axis, keepdims=keepdims)
    if x.dtype.kind != "f":
        return found
    return ops.where(ops.any(is_known, axis, keepdims=keepdims), found, math.nan)


def _place_of_extreme(what: str, a: Any, axis: int | None, is_max: bool) -> Array:
    x = one(a)
    is_extreme = x == _extreme(x, axis, True, is_max)
    if not ops.all(ops.any(is_extreme, axis)):
        raise OperandError(f"{what}: all the elements along the axis are NaN")
    return ops.argmax(is_extreme, axis)


def nanargmax(a: Any, axis: int | None = None) -> Array:
    return _place_of_extreme("nanargmax", a, axis, True)


def nanargmin(a: Any, axis: int | None = None) -> Array:
    return _place_of_extreme("nanargmin", a, axis, False)


def nanmedian(a: Any, axis: int | None = None) -> Array:
    ordered = inexact(ops.sort(one(a), axis))
    axis = axis or 0
    count = ops.sum(ordered == ordered, axis, keepdims=True)
    low, high = (ops.take_along_axis(ordered, at // 2, axis) for at in (count - 1, count))
    return ops.squeeze(ops.where(low == high, low, low / 2 + high / 2), axis)


def nanmax(a: Any, axis: _Axes = None, *, keepdims: bool = False) -> Array:
    return _extreme(a, axis, keepdims, True)


def nanmin(a: Any, axis: _Axes = None, *, keepdims: bool = False) -> Array:
    return _extreme(a, axis, keepdims, False)
