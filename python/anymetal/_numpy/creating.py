"""New arrays."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from anymetal import _arrays as ops
from anymetal._arrays import Array
from anymetal._operands import adopt, is_number, one, together
from anymetal.arrays import asarray, meshgrid
from anymetal.errors import OperandError

__all__ = [
    "array",
    "asanyarray",
    "ascontiguousarray",
    "bartlett",
    "blackman",
    "c_",
    "diag_indices",
    "fromfunction",
    "fromiter",
    "full",
    "full_like",
    "geomspace",
    "hamming",
    "hanning",
    "identity",
    "indices",
    "linspace",
    "loadtxt",
    "logspace",
    "mgrid",
    "ogrid",
    "r_",
    "tri",
    "tril_indices",
    "triu_indices",
    "vander",
]

asanyarray = asarray


def array(
    obj: Any, dtype: Any = None, *, copy: bool | None = True, ndmin: int = 0, **options: Any
) -> Array:
    """`asarray`, but it copies by default."""
    x = asarray(obj, dtype, copy=copy, **options)
    return x[(None,) * (ndmin - x.ndim)] if ndmin > x.ndim else x


def ascontiguousarray(a: Any, dtype: Any = None) -> Array:
    return ops.contiguous(array(a, dtype, copy=None, ndmin=1))


def full(
    shape: int | Sequence[int],
    fill_value: Any,
    dtype: Any = None,
    *,
    device: Any = None,
    storage: Any = "private",
) -> Array:
    if is_number(fill_value):
        return ops._full(shape, fill_value, dtype, device=device, storage=storage)
    values = ops.broadcast_to(adopt(fill_value, device), shape)
    return ops.copy(values, dtype, device=device, storage=storage)


def full_like(
    x: Any,
    fill_value: Any,
    dtype: Any = None,
    *,
    shape: Any = None,
    device: Any = None,
    storage: Any = "private",
) -> Array:
    x = one(x)
    return full(
        x.shape if shape is None else shape,
        fill_value,
        x.dtype if dtype is None else dtype,
        device=device or x.device,
        storage=storage,
    )


def identity(n: int, dtype: Any = None, **options: Any) -> Array:
    return ops.eye(n, dtype=dtype, **options)


def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = None, **options: Any) -> Array:
    return ops.tril(ops.ones((N, N if M is None else M), dtype, **options), k)


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    *,
    device: Any = None,
    storage: Any = "private",
) -> Any:
    """Evenly spaced numbers. Ends that are arrays give a new first axis."""
    if is_number(start) and is_number(stop):
        x = ops._linspace(start, stop, num, endpoint, dtype, device=device, storage=storage)
    else:
        start, stop = together(start, stop)
        parts = ops._linspace(0, 1, num, endpoint, device=start.device)
        parts = parts[(..., *[None] * max(start.ndim, stop.ndim))]
        span = stop - start
        x = ops.copy(
            ops.where(parts < 0.5, start + span * parts, stop - span * (1 - parts)),
            dtype,
            device=device,
            storage=storage,
        )
    steps = num - 1 if endpoint else num
    return (x, (stop - start) / steps if steps > 0 else math.nan) if retstep else x


def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: Any = None,
    **options: Any,
) -> Array:
    return asarray(base ** linspace(start, stop, num, endpoint, **options), dtype)


def geomspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    dtype: Any = None,
    **options: Any,
) -> Array:
    if not start * stop > 0:
        raise OperandError(f"geomspace: {start} and {stop} must have one sign, and not be 0")
    return asarray(start * (stop / start) ** linspace(0, 1, num, endpoint, **options), dtype)


def indices(dimensions: Sequence[int], dtype: Any = int, **options: Any) -> Array:
    axes = [ops.arange(n, dtype=dtype, **options) for n in dimensions]
    return ops.stack(meshgrid(*axes, indexing="ij"))


def fromfunction(
    function: Callable[..., Any], shape: Sequence[int], *, dtype: Any = float, **keywords: Any
) -> Any:
    return function(*indices(shape, dtype), **keywords)


def fromiter(iterable: Iterable[Any], dtype: Any, count: int = -1, **options: Any) -> Array:
    items = list(itertools.islice(iterable, None if count < 0 else count))
    if len(items) < count:
        raise OperandError(f"fromiter: count is {count}, and there are only {len(items)} items")
    return asarray(items, dtype, **options)


def loadtxt(fname: Any, dtype: Any = float, *, device: Any = None, **options: Any) -> Array:
    """NumPy reads the file, with its other options."""
    import numpy as np

    return asarray(np.loadtxt(fname, ops._dtype(dtype).dtype, **options), device=device)


def vander(x: Any, N: int | None = None, increasing: bool = False) -> Array:
    x = one(x)
    if x.ndim != 1:
        raise OperandError(f"vander: an array of shape {x.shape} is not a vector")
    count = x.size if N is None else N
    factors = ops.where(ops.arange(count, device=x.device) == 0, True, x[:, None])
    powers = ops.cumulative_prod(factors, 1)
    return powers if increasing else powers[:, ::-1]


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    return ops.nonzero(tri(n, m, k, ops.bool))


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    return ops.nonzero(~tri(n, m, k - 1, ops.bool))


def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    return (ops.arange(n),) * ndim


def _window(length: int, shape: Callable[[Array], Array], **options: Any) -> Array:
    """`shape` is a function from -1 to 1, which is 1 in the middle."""
    if length <= 1:
        return ops.ones(max(length, 0), **options)
    return shape(ops._linspace(-1, 1, length, **options))


def hanning(M: int, **options: Any) -> Array:
    return _window(M, lambda t: 0.5 + 0.5 * ops.cos(math.pi * t), **options)


def hamming(M: int, **options: Any) -> Array:
    return _window(M, lambda t: 0.54 + 0.46 * ops.cos(math.pi * t), **options)


def blackman(M: int, **options: Any) -> Array:
    return _window(
        M, lambda t: 0.42 + 0.5 * ops.cos(math.pi * t) + 0.08 * ops.cos(math.tau * t), **options
    )


def bartlett(M: int, **options: Any) -> Array:
    return _window(M, lambda t: 1 - abs(t), **options)


def _range_of(part: slice) -> Array:
    """An imaginary step is a number of points, with both ends."""
    start = part.start or 0
    if isinstance(part.step, complex):
        return ops._linspace(start, part.stop, int(abs(part.step)))
    return ops.arange(start, part.stop, 1 if part.step is None else part.step)


class _Grid:
    def __init__(self, is_open: bool) -> None:
        self._is_open = is_open

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        if isinstance(key, slice):
            return _range_of(key)
        grids = meshgrid(*map(_range_of, key), indexing="ij", sparse=self._is_open)
        return tuple(grids) if self._is_open else ops.stack(grids)


class _Joiner:
    def __init__(self, in_columns: bool) -> None:
        self._in_columns = in_columns

    def __getitem__(self, key: Any) -> Array:
        items = key if isinstance(key, tuple) else (key,)
        parts = together(*(_range_of(x) if isinstance(x, slice) else x for x in items))
        if self._in_columns:
            return ops.concat([ops.reshape(x, (x.size, 1)) if x.ndim < 2 else x for x in parts], -1)
        return ops.concat([x[None] if x.ndim == 0 else x for x in parts])


mgrid, ogrid, r_, c_ = _Grid(False), _Grid(True), _Joiner(False), _Joiner(True)
