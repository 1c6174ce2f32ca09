"""Random numbers on `mps`: generators of the backing device that say `mps`."""

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any

import torch

from anymetal.torch import _memory
from anymetal.torch._stand_ins import stand_in

# The dispatcher hands a kernel another Python object for the same generator.
_by_address: "weakref.WeakValueDictionary[int, MpsGenerator]" = weakref.WeakValueDictionary()


def is_for_mps(generator: Any) -> bool:
    return generator._cdata in _by_address


class MpsGenerator(torch._C.Generator):  # type: ignore[misc]
    def __init__(self, backing: Any) -> None:
        _by_address[self._cdata] = self

    @property
    def device(self) -> Any:
        return _memory.MPS

    def manual_seed(self, seed: int) -> "MpsGenerator":
        super().manual_seed(seed)
        # As on a Mac, a seed does not give the numbers that it gives on the CPU.
        with torch._C._DisableTorchDispatch():
            torch.empty(1, dtype=torch.int64, device=super().device).random_(generator=self)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.get_state(),)

    def clone_state(self) -> Any:
        return _restored(self.get_state())


def _restored(state: Any) -> Any:
    return torch.Generator("mps").set_state(state)


Generator = stand_in(torch._C.Generator, lambda: MpsGenerator(_memory.backing), "cpu")


@contextlib.contextmanager
def as_default(generator: MpsGenerator) -> Iterator[None]:
    """For an operator that takes no generator, and so draws from its device's default one."""
    gpu = _memory.backing.index
    default = torch.default_generator if gpu is None else torch.cuda.default_generators[gpu]
    saved = default.get_state()
    default.set_state(generator.get_state())
    try:
        yield
    finally:
        generator.set_state(default.get_state())
        default.set_state(saved)
