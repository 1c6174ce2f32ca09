"""Classes of PyTorch whose constructors cannot be extended to a new device."""

from collections.abc import Callable
from typing import Any

import torch


def stand_in(base: Any, make_for_mps: Callable[..., Any], usual_device: str) -> Any:
    """A class that passes for `base`, except that the function makes its objects for `mps`."""

    class Kind(type(base)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return issubclass(type(instance), cls)

        def __subclasscheck__(cls, other: type) -> bool:
            return (base if cls is StandIn else cls) in other.__mro__

    class StandIn(base, metaclass=Kind):  # type: ignore[misc]
        def __new__(cls, device: Any = None, **options: Any) -> Any:
            device = usual_device if device is None else device
            if cls is not StandIn:
                return base.__new__(cls, device, **options)
            if torch.device(device).type == "mps":
                return make_for_mps(**options)
            return base(device, **options)

    StandIn.__module__ = "torch"
    StandIn.__name__ = StandIn.__qualname__ = base.__name__
    return StandIn
