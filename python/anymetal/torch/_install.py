"""`install`: what a program that was written for `device="mps"` finds in PyTorch."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch

from anymetal import _libraries, _producers
from anymetal._core import Device
from anymetal.errors import Error
from anymetal.torch import _events, _generators, _memory, _shaders, _tilelang
from anymetal.torch._accelerator import mps_as_accelerator
from anymetal.torch._kernels import Kernels

_MACOS = (26, 0)

_installed = contextlib.ExitStack()


def _nothing(*args: Any) -> None:
    pass


def _backing_for(device: Device) -> Any:
    """The GPU if PyTorch can use it too. Otherwise the device reaches into the host's memory."""
    # layers: allow, since this is a kind of address.
    if device.info.addresses == "cuda" and torch.cuda.is_available():
        torch.cuda.init()
        torch.cuda.set_device(device.index)
        return torch.device("cuda", device.index)
    return torch.device("cpu")


def _native_functions(device: Device, kernels: Kernels) -> dict[str, Any]:
    """What `torch.mps`, `torch.backends.mps` and `torch.accelerator` call in `torch._C`."""
    working_set = device.memory_usage().working_set
    return _events.native_functions() | {
        "_has_mps": True,
        "_mps_is_available": lambda: True,
        "_mps_is_on_macos_or_newer": lambda major, minor: (major, minor) <= _MACOS,
        "_mps_get_name": lambda: device.info.description,
        "_mps_get_core_count": lambda: device.info.compute_units,
        "_mps_get_default_generator": lambda: kernels.generator,
        "_mps_deviceSynchronize": _events.synchronize,
        "_mps_currentAllocatedMemory": _memory.allocated_bytes,
        "_mps_driverAllocatedMemory": _memory.allocated_bytes,
        "_mps_recommendedMaxMemory": lambda: working_set,
        "_mps_maxBufferLength": lambda: working_set,
        "_mps_emptyCache": torch.cuda.empty_cache,
        "_mps_setMemoryFraction": _nothing,
        "_mps_profilerStartTrace": _nothing,
        "_mps_profilerStopTrace": _nothing,
        "_mps_isCaptureEnabled": lambda: False,
        "_mps_isCapturing": lambda: False,
        "_mps_compileShader": _shaders.compile_shader,
        "_mps_loadMetalllib": _shaders.load_metallib,
        "_mps_loadMetallibFromPath": _shaders.load_metallib,
        "_accelerator_synchronizeDevice": lambda index: _events.synchronize(),
        "_accelerator_isAllocatorInitialized": lambda: False,
    }


def _storage_constructor() -> Any:
    """`UntypedStorage.__new__`, through which storages are loaded, moved and cloned."""
    original = torch.UntypedStorage.__new__

    def new(cls: type, *args: Any, device: Any = None, **kwargs: Any) -> Any:
        if device is None:
            return original(cls, *args, **kwargs)
        if torch.device(device).type != "mps":
            return original(cls, *args, device=device, **kwargs)
        return _memory.storage_on_mps(original(cls, *args, device=_memory.backing, **kwargs))

    return staticmethod(new)


def _forget_answers() -> None:
    for function in vars(torch.backends.mps).values():
        getattr(function, "cache_clear", _nothing)()


def _enter(device: Device, stack: contextlib.ExitStack) -> None:
    def patch(owner: object, **attributes: Any) -> None:
        stack.enter_context(mock.patch.multiple(owner, create=True, **attributes))

    backing = _backing_for(device)
    patch(_memory, backing=backing)
    patch(_libraries, mps_device=device)
    patch(_producers, behind_metal=lambda x: _memory.behind(x) if torch.is_tensor(x) else None)
    stack.enter_context(mps_as_accelerator())
    kernels = Kernels(poisons=device.info.finds_hazards)
    stack.enter_context(kernels.registered())

    stack.callback(_forget_answers)
    _forget_answers()
    patch(torch._C, **_native_functions(device, kernels))
    patch(torch, Generator=_generators.Generator, Event=_events.Event)
    patch(torch.UntypedStorage, __new__=_storage_constructor())
    # PyTorch's own pastes the headers in, which would move the lines that diagnostics name.
    patch(torch.mps, compile_shader=_shaders.compile_shader, _default_mps_generator=None)
    # A program that preferred CUDA would never reach its Metal kernels.
    patch(torch.cuda, is_available=lambda: False)
    # A Mac's convolutions of floats do not round to TF32.
    stack.callback(torch._C._set_cudnn_allow_tf32, torch._C._get_cudnn_allow_tf32())
    torch._C._set_cudnn_allow_tf32(False)
    # Autograd starts its threads for devices only once, perhaps before there was this one.
    stack.enter_context(torch.autograd.set_multithreading_enabled(False))
    stack.enter_context(_tilelang.adapted())


def install(device: Device | str | None = None) -> Callable[[], None]:
    """Gives PyTorch its `mps` device, and returns a function that takes it away again.

    Call it before importing the program. Shaders and Inductor's code then run on `device`, or on
    the default one; other operators run on PyTorch's own CPU or CUDA kernels. A second call with
    another device replaces the first.
    """
    if sys.platform != "linux":
        raise Error("anymetal gives PyTorch an mps device only on Linux; a Mac has its own")
    if not isinstance(device, Device):
        device = (device is None and _libraries.mps_device) or Device(device)
    if device == _libraries.mps_device:
        return _nothing
    _installed.close()
    with contextlib.ExitStack() as stack:
        _enter(device, stack)
        _installed.push(stack.pop_all())
    return _installed.close
