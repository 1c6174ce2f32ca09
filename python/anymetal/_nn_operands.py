"""Lets the functions of `nn` take NumPy's arrays and lists, unless their copy would be a trap."""

from collections.abc import Callable
from typing import Any

from anymetal import nn
from anymetal._operands import adopt, device_among, is_host_array
from anymetal._signatures import Adapter, inspectable
from anymetal.errors import OperandError

_EACH_CALL = "would be copied to the device at every call; convert it once with asarray"
_CACHE = "a cache takes only Arrays; convert it with asarray, on the cache's device"


def _adapter(title: str) -> Adapter:
    def adapted(
        function: Callable[..., Any],
        types: dict[str, str],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        values = [*args, *kwargs.values()]
        device = device_among(x.codes if isinstance(x, nn.Weights) else x for x in values)
        is_method = "." in title

        def fitted(name: str, value: Any) -> Any:
            wanted = types.get(name, "")
            if value is None or isinstance(value, nn.Weights):
                return value
            if "Array" not in wanted and "Weights" not in wanted:
                return value
            if is_host_array(value) and is_method:
                raise OperandError(f"{title}: {name} is on the host, and {_CACHE}")
            if is_host_array(value) and ("Weights" in wanted or name == "table"):
                raise OperandError(f"{title}: {name} is on the host, and {_EACH_CALL}")
            try:
                return adopt(value, device)
            except OperandError as error:
                raise OperandError(f"{title}: {name}: {error}") from None

        names = ["self"] * is_method + [*types]
        given = [*map(fitted, names, args), *args[len(names) :]]
        return function(*given, **{name: fitted(name, value) for name, value in kwargs.items()})

    return adapted


def _install() -> None:
    compiled = type(nn.softmax)
    for name, value in vars(nn).items():
        if type(value) is compiled:
            setattr(nn, name, inspectable(value, nn.__name__, _adapter(name)))
    for name in ("append", "attend"):
        method = inspectable(vars(nn.KVCache)[name], nn.__name__, _adapter(f"KVCache.{name}"))
        setattr(nn.KVCache, name, method)


_install()
