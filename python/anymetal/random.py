"""Random numbers, of two kinds.

`uniform`, `normal` and `integers` take a shape and a seed, and are computed on the device: element
`i` depends on `seed` and `offset + i` alone. The rest has NumPy's names and draws NumPy's very
numbers, on the host, so that a seeded program gives the same results with either.
"""

import warnings
from collections.abc import Callable
from typing import Any

from anymetal import _arrays
from anymetal._arrays import Array
from anymetal._core import Device
from anymetal._operands import adopt, axis_in, device_among, is_number
from anymetal._signatures import inspectable
from anymetal.errors import OperandError, PerformanceWarning

__all__ = ["Generator", "RandomState", "default_rng", "integers", "normal", "uniform"]

integers = inspectable(_arrays._integers, __name__)


class Generator:
    """One of NumPy's generators, whose arrays go to the device. Single numbers stay numbers."""

    def __init__(self, source: Any, device: Device | str | None = None) -> None:
        self._source = source
        self._device = (
            None if device is None else Device(device) if isinstance(device, str) else device
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        member = getattr(self._source, name)
        return self._drawing(name, member) if callable(member) else member

    def _drawing(self, name: str, draw: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            import numpy as np

            if "out" in kwargs:
                raise OperandError(f"random.{name} takes no out; assign its result")
            device = device_among([*args, *kwargs.values()])
            if device is not None:
                message = f"random.{name} copies its parameters to the host, where NumPy draws"
                warnings.warn(message, PerformanceWarning, stacklevel=2)
                args = tuple(np.asarray(x) if isinstance(x, Array) else x for x in args)
                kwargs = {
                    k: np.asarray(x) if isinstance(x, Array) else x for k, x in kwargs.items()
                }
            drawn = draw(*args, **kwargs)
            return adopt(drawn, device or self._device) if isinstance(drawn, np.ndarray) else drawn

        return call

    def _stretched(self, name: str, origin: Any, factor: Any, size: Any) -> Any:
        """`origin + factor * noise`, of which at least one is on the device."""
        device = device_among([origin, factor])
        origin, factor = adopt(origin, device), adopt(factor, device)
        shape = (origin + factor).shape if size is None else size
        noise = adopt(getattr(self._source, name)(size=shape), device)
        return (
            _arrays.broadcast_to(origin, noise.shape)
            + _arrays.broadcast_to(factor, noise.shape) * noise
        )

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        if device_among([loc, scale]) is None:
            return self._drawing("normal", self._source.normal)(loc, scale, size)
        return self._stretched("normal", loc, scale, size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        if device_among([low, high]) is None:
            return self._drawing("uniform", self._source.uniform)(low, high, size)
        return self._stretched("uniform", low, _arrays.subtract(high, low), size)

    def permutation(self, x: Any, axis: int = 0) -> Array:
        if is_number(x):
            return adopt(self._source.permutation(x), self._device)
        x = adopt(x, self._device)
        order = self._source.permutation(x.shape[axis_in("permutation", axis, x.ndim)])
        return _arrays.take(x, order, axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, Array):
            x[...] = self.permutation(x, axis)
        else:
            self._source.shuffle(x, **({"axis": axis} if axis else {}))

    def choice(
        self, a: Any, size: Any = None, replace: bool = True, p: Any = None, axis: int = 0
    ) -> Any:
        count = (
            a.shape[axis_in("choice", axis, a.ndim)]
            if isinstance(a, Array)
            else a
            if is_number(a)
            else len(a)
        )
        if not isinstance(p, Array):
            if not isinstance(a, Array):
                options = {"axis": axis} if axis else {}
                drawn = self._source.choice(a, size, replace, p, **options)
                return adopt(drawn, self._device) if getattr(drawn, "ndim", 0) else drawn
            places = self._source.choice(count, size, replace, p)
        elif p.shape != (count,) or not (_arrays.all(p >= 0) & (abs(_arrays.sum(p) - 1) < 1e-3)):
            raise OperandError(f"choice: p must be {count} chances that add up to 1")
        elif replace:
            totals = _arrays.cumulative_sum(p, dtype=_arrays.float32)
            # Rounded to float32, a draw could be 1, which is past every total.
            drawn = _arrays.minimum(adopt(self._source.random(size), p.device), 1 - 2.0**-24)
            places = _arrays.searchsorted(totals / totals[-1], drawn, "right")
        else:
            places = self._drawing("choice", self._source.choice)(count, size, False, p)
        return places if is_number(a) else _arrays.take(a, places, axis)


def default_rng(seed: Any = None, *, device: Device | str | None = None) -> Generator:
    import numpy as np

    return seed if isinstance(seed, Generator) else Generator(np.random.default_rng(seed), device)


class RandomState(Generator):
    def __init__(self, seed: Any = None, *, device: Device | str | None = None) -> None:
        import numpy as np

        super().__init__(np.random.RandomState(seed), device)


def _shared() -> Generator:
    """The one behind NumPy's plain functions, such as `seed` and `randn`."""
    import numpy as np

    return Generator(np.random)


def _either(
    name: str, counted: Callable[..., Array], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Tells `(shape, seed)` from NumPy's `(loc, scale, size)` and `(low, high, size)`."""
    import numpy as np

    def is_whole(value: Any) -> bool:
        return isinstance(value, int | np.integer)

    if kwargs.keys() & {"shape", "seed", "offset", "dtype", "device", "storage"}:
        return counted(*args, **kwargs)
    if not kwargs and len(args) in (2, 3) and all(map(is_whole, args[1:])):
        if isinstance(args[0], tuple | list) and all(map(is_whole, args[0])):
            return counted(*args)
        if is_whole(args[0]) and args[0] > 0:
            warnings.warn(
                f"random.{name}{args} takes {args[0]} as a shape and {args[1]} as a seed; "
                "write seed= to say so, or floats for NumPy's meaning",
                stacklevel=3,
            )
            return counted(*args)
    return getattr(_shared(), name)(*args, **kwargs)


def uniform(*args: Any, **kwargs: Any) -> Any:
    """`uniform(shape, seed, offset=0)` in [0, 1), or NumPy's `uniform(low, high, size)`."""
    return _either("uniform", _arrays._uniform, args, kwargs)


def normal(*args: Any, **kwargs: Any) -> Any:
    """`normal(shape, seed, offset=0)`, or NumPy's `normal(loc, scale, size)`."""
    return _either("normal", _arrays._normal, args, kwargs)


def __getattr__(name: str) -> Any:
    import numpy as np

    if name.startswith("_") or not hasattr(np.random.RandomState, name):
        raise AttributeError(f"module 'anymetal.random' has no attribute '{name}'")
    return getattr(_shared(), name)
