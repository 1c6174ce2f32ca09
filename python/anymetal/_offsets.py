"""Binds a slice as a Mac does, as its allocation and an offset, where a copy would align it."""

import functools
import sys
from typing import Any

import numpy as np

from anymetal import _libraries
from anymetal._core import Buffer, Device, Untyped

# No type of Metal's that kernels cast pointers to needs more, and MLX's allocator gives no more.
_ALIGNMENT = 16


def _start_of(tensor: Any) -> int:
    return int(tensor.storage_offset() * tensor.element_size())


def is_host_tensor(value: Any) -> bool:
    return _libraries.is_torch(value) and bool(getattr(value, "is_cpu", False))


def is_skewed_tensor(value: Any) -> bool:
    """Whether it is a PyTorch tensor that starts at an offset which some type could not have."""
    return is_host_tensor(value) and _start_of(value) % _ALIGNMENT != 0


def in_storage(device: Device, tensor: Any) -> Buffer:
    """From a PyTorch tensor's first element to its last, as a view of all of its storage."""
    torch = sys.modules["torch"]
    whole = torch.empty(0, dtype=torch.uint8, device="cpu").set_(tensor.untyped_storage())
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    length = (last + 1) * tensor.element_size() if tensor.numel() else 0
    start = min(_start_of(tensor), whole.numel())
    return device.wrap(Untyped(whole)).view(start, length).as_type(None)


@functools.cache
def _mlx_header() -> int | None:
    """How far past an aligned address MLX's arrays start, if all do alike."""
    mx = sys.modules["mlx.core"]
    samples = [np.asarray(mx.array(np.zeros(size, np.uint8))) for size in (1, 9, 100, 1 << 18)]
    starts = {sample.ctypes.data % _ALIGNMENT for sample in samples}
    return starts.pop() if len(starts) == 1 else None


def like_mlx(device: Device, value: Any, array: Any) -> Buffer | None:
    """A copy of `array`, at the offset that it has in MLX's `value`; None if that is aligned."""
    if not _libraries.is_mlx(value) or not array.flags.c_contiguous or array.flags.owndata:
        return None
    header = _mlx_header()
    skew = 0 if header is None else (array.ctypes.data - header) % _ALIGNMENT
    if skew == 0:
        return None
    return device.buffer(bytes(skew) + array.tobytes()).view(skew).as_type(None)
