"""Orders our work after what other libraries have queued on their CUDA tensors."""

import ctypes
import functools

from anymetal.errors import Error

_LEGACY_DEFAULT_STREAM = ctypes.c_void_p(1)


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_driver(), name)(*arguments):
        raise Error(f"waiting for a CUDA tensor: {name} failed with error {status}")


@functools.cache
def _primary_context(index: int) -> ctypes.c_void_p:
    device, context = ctypes.c_int(), ctypes.c_void_p()
    _call("cuDeviceGet", ctypes.byref(device), index)
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    return context


def wait_for_default_stream(index: int) -> None:
    """Waits for the stream behind which a DLPack producer was asked to put its pending work."""
    _call("cuCtxPushCurrent_v2", _primary_context(index))
    try:
        _call("cuStreamSynchronize", _LEGACY_DEFAULT_STREAM)
    finally:
        _call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))
