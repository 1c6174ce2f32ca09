"""Makes `mps` the accelerator of a PyTorch that was built without it.

Every build has the device type and its dispatch keys. Two things are missing, and PyTorch takes
both only from C++ that is compiled against one version of it. So they are set here, in objects that
its libraries export:

- a device guard, without which indexing fails;
- hooks that say `mps` is the one accelerator, without which autograd refuses its gradients.
"""

import contextlib
import ctypes
import functools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NoReturn

import torch

from anymetal.errors import Error

_ROOT = Path(torch.__file__).parent
_WORD = ctypes.sizeof(ctypes.c_void_p)

# The Itanium ABI puts two words before a table of virtual functions, and two destructors first.
_PREFIX = _DESTRUCTORS = 2
_MOST_FUNCTIONS = 192

# It ignores its arguments and returns 1, with no need for the GIL.
_YES = ctypes.cast(ctypes.pythonapi.Py_IsInitialized, ctypes.c_void_p).value or 0


def _refuse(reason: str) -> NoReturn:
    raise Error(
        f"anymetal cannot give PyTorch {torch.__version__} an mps device: {reason}; "
        "versions 2.11 to 2.13 for the CPU or CUDA are known to work"
    )


def _symbol(library: str, name: str) -> int:
    try:
        loaded = ctypes.CDLL(f"{_ROOT}/lib/{library}")
        return ctypes.addressof(ctypes.c_char.in_dll(loaded, name))
    except (OSError, ValueError):
        _refuse(f"{library} does not export {name}")


@functools.cache
def _register_guard() -> object:
    """Has PyTorch make its guard for back ends in Python, and moves that to the slot of `mps`."""
    kinds = torch._C._autograd.DeviceType
    if not hasattr(torch._C, "_acc"):
        _refuse("it has no device guard for back ends in Python")

    class Guard(torch._C._acc.DeviceGuard):  # type: ignore[misc]
        def type_(self) -> object:
            return kinds.MPS

    lent, guard = kinds.PrivateUse1.value, Guard()
    address = _symbol("libc10.so", "_ZN3c104impl26device_guard_impl_registryE")
    guards = (ctypes.c_void_p * (lent + 1)).from_address(address)
    if not torch._C._acc.register_python_privateuseone_device_guard(guard):
        _refuse("another back end has registered a device guard")
    guards[kinds.MPS.value], guards[lent] = guards[lent], None
    return guard


@functools.cache
def _slots() -> dict[str, int]:
    """Where each function of an accelerator's hooks is, by the header of this very version."""
    header = _ROOT / "include/ATen/detail/AcceleratorHooksInterface.h"
    text = re.sub(r"//.*", "", header.read_text()) if header.is_file() else ""
    names = re.findall(r"\bvirtual\b[^(]*?(~?\w+)\(", text)
    if names[:1] != ["~AcceleratorHooksInterface"] or "isBuilt" not in names:
        _refuse(f"{header} is missing or has changed")
    return {name: _DESTRUCTORS + i for i, name in enumerate(names[1:])}


def _table_pointer(getter: str) -> ctypes.c_void_p:
    """The first word of the hooks that `at::detail::<getter>` returns."""
    address = _symbol("libtorch_cpu.so", f"_ZN2at6detail{len(getter)}{getter}Ev")
    return ctypes.c_void_p.from_address(ctypes.CFUNCTYPE(ctypes.c_void_p)(address)())


def _function(table: int, name: str) -> ctypes.c_void_p:
    return ctypes.c_void_p.from_address(table + _WORD * _slots()[name])


@contextlib.contextmanager
def _overridden(pointer: ctypes.c_void_p, functions: Mapping[str, int | None]) -> Iterator[None]:
    """Gives one object a copy of its class's table, with these functions replaced."""
    original = pointer.value or 0
    size = _WORD * (_PREFIX + _MOST_FUNCTIONS)
    # Never freed: another thread may be reading it, and PyTorch outlives Python.
    allocate = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(("malloc", ctypes.CDLL(None)))
    table = ctypes.memmove(allocate(size), original - _WORD * _PREFIX, size) + _WORD * _PREFIX
    for name in functions.keys() & _slots():
        _function(table, name).value = functions[name]
    pointer.value = table
    try:
        yield
    finally:
        pointer.value = original


@contextlib.contextmanager
def mps_as_accelerator() -> Iterator[None]:
    """PyTorch allows one accelerator, so CUDA stops being one meanwhile."""
    mps, cuda = _table_pointer("getMPSHooks"), _table_pointer("getCUDAHooks")
    no = _function(mps.value or 0, "isBuilt").value
    answers = ("isBuilt", "isAvailable", "hasPrimaryContext", "init", "deviceCount")
    ordinary_memory = _symbol("libc10.so", "_ZN3c1022GetDefaultCPUAllocatorEv")
    functions = dict.fromkeys(answers, _YES) | {"getPinnedMemoryAllocator": ordinary_memory}
    _register_guard()
    with _overridden(cuda, {"isBuilt": no}), _overridden(mps, functions):
        if (found := torch.accelerator.current_accelerator()) != torch.device("mps"):
            _refuse(f"its accelerator is {found}")
        yield
