"""The libraries whose CUDA tensors we hold, and whose streams our commands have to follow.

DLPack orders streams only when a tensor is exported, but a buffer is used long after that. So a
tensor of each library is exported again before commands run.
"""

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

_lock = threading.Lock()
_loans: "weakref.WeakKeyDictionary[type, weakref.WeakSet[Loan]]" = weakref.WeakKeyDictionary()

behind_metal: Callable[[Any], object] = lambda tensor: None  # noqa: E731
"""A CPU or CUDA tensor over a Metal tensor's memory, or None. `anymetal.torch.install` sets it."""

# A forked child can use no CUDA tensor of its parent.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)
os.register_at_fork(after_in_child=_loans.clear)


class Loan:
    """Keeps a tensor and the memory that it exported alive."""

    def __init__(self, tensor: object, memory: object) -> None:
        self.tensor, self.memory = tensor, memory
        with _lock:
            _loans.setdefault(type(tensor), weakref.WeakSet()).add(self)


def one_of_each() -> list[object]:
    """A tensor of each type that is on loan."""
    with _lock:
        firsts = [next(iter(loans), None) for loans in _loans.values()]
    return [loan.tensor for loan in firsts if loan is not None]
