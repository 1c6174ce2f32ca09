"""Events on `mps`. One waits for the device when it is recorded, and is complete from then on."""

import functools
import itertools
import time
from collections.abc import Callable
from typing import Any

import torch

from anymetal.torch import _memory
from anymetal.torch._stand_ins import stand_in


def synchronize() -> None:
    """Shaders have ended when they return, but PyTorch's own kernels for CUDA have not."""
    if _memory.backing.type == "cuda":
        torch.cuda.synchronize(_memory.backing)


class _MpsEvent(torch._C.Event):  # type: ignore[misc]
    def __init__(self, device: Any, *, enable_timing: bool = False, **options: Any) -> None:
        self._is_timed = enable_timing
        self._time: float | None = None

    def record(self, stream: Any = None) -> None:
        synchronize()
        self._time = time.perf_counter() if self._is_timed else None

    def synchronize(self) -> None:
        pass

    def elapsed_time(self, end_event: "_MpsEvent") -> float:
        if self._time is None or end_event._time is None:
            raise RuntimeError("both events must be created with enable_timing=True, and recorded")
        return 1000 * (end_event._time - self._time)


# The device guard can neither wait for an event nor time it.
Event = stand_in(torch._C.Event, functools.partial(_MpsEvent, "mps"), "mps")


def native_functions() -> dict[str, Callable[..., Any]]:
    """What `torch.mps.Event` calls in `torch._C`."""
    numbers = itertools.count(1)
    events: dict[int, _MpsEvent] = {}

    def acquire(enable_timing: bool) -> int:
        events[number := next(numbers)] = _MpsEvent("mps", enable_timing=enable_timing)
        return number

    return {
        "_mps_acquireEvent": acquire,
        "_mps_releaseEvent": lambda number: events.pop(number, None),
        "_mps_recordEvent": lambda number: events[number].record(),
        "_mps_waitForEvent": lambda number: events[number].wait(),
        "_mps_synchronizeEvent": lambda number: events[number].synchronize(),
        "_mps_queryEvent": lambda number: events[number].query(),
        "_mps_elapsedTimeOfEvents": lambda start, end: events[start].elapsed_time(events[end]),
    }
