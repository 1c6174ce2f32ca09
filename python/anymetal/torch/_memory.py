"""Tensors on `mps`, and the CPU or CUDA tensors behind them.

An `mps` tensor is PyTorch's own, with that device and its dispatch keys. Its storage has the
address of a storage of the backing device, which it keeps alive.
"""

import functools
from typing import Any

import torch

MPS = torch.device("mps", 0)

backing = torch.device("cpu")
"""Where the memory of `mps` is. `install` sets it."""

# Sent there, an operator that only changes a tensor's description serves any device.
CPU_KERNEL = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

_set_storage = functools.partial(
    torch.ops.aten.set_.source_Storage_storage_offset.redispatch, CPU_KERNEL
)
_storage_at = torch._C._construct_storage_from_data_pointer

_sizes: dict[int, int] = {}


class _Owner:
    """Holds the memory of an `mps` storage, and counts it."""

    __slots__ = ("storage",)

    def __init__(self, storage: Any) -> None:
        self.storage = storage
        _sizes[id(self)] = storage.nbytes()

    def __del__(self, sizes: dict[int, int] = _sizes) -> None:
        sizes.pop(id(self), None)


def allocated_bytes() -> int:
    return sum(_sizes.copy().values())


class _Seed(torch.Tensor):  # type: ignore[misc]
    """Only a subclass can be made on a device that has no allocator."""

    @classmethod
    def __torch_dispatch__(cls, *args: Any, **kwargs: Any) -> Any:
        return NotImplemented


@functools.cache
def _empty(dtype: Any, in_inference_mode: bool) -> Any:
    if dtype in (torch.float64, torch.complex128):
        raise TypeError(
            f"Cannot convert a MPS Tensor to {str(dtype).removeprefix('torch.')} dtype as "
            "the MPS framework doesn't support float64; use float32 instead"
        )
    with torch._C._DisableTorchDispatch():
        seed = torch.Tensor._make_wrapper_subclass(_Seed, (0,), dtype=dtype, device=MPS)
        return torch.Tensor._make_subclass(torch.Tensor, seed)


def _copy_marks(source: Any, target: Any) -> Any:
    if source.is_conj():
        torch._C._set_conj(target, True)
    if source.is_neg():
        torch._C._set_neg(target, True)
    return target


def storage_on_mps(storage: Any) -> Any:
    """An `mps` storage over the memory of this one."""
    result = _storage_at(storage.data_ptr(), MPS, storage.nbytes())
    result._owner = _Owner(storage)
    return result


def on_mps(tensor: Any) -> Any:
    """An `mps` tensor over the memory of this one."""
    if tensor.layout != torch.strided:
        raise NotImplementedError(f"anymetal's mps device has no {tensor.layout} tensors")
    # Unlike `detach`, this gives the result a version counter of its own.
    result = _empty(tensor.dtype, torch.is_inference_mode_enabled()).data
    storage = storage_on_mps(tensor.untyped_storage())
    _set_storage(result, storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    return _copy_marks(tensor, result)


def storage_behind(storage: Any) -> Any:
    if (owner := getattr(storage, "_owner", None)) is not None:
        return owner.storage
    # PyTorch has made it from an address, as it does for DLPack and for saving.
    result = _storage_at(storage.data_ptr(), backing, storage.nbytes())
    result._lender = storage
    return result


def behind(tensor: Any) -> Any:
    """A tensor of the backing device over the memory of this `mps` tensor."""
    storage = storage_behind(tensor.untyped_storage())
    result = torch.empty(0, dtype=tensor.dtype, device=storage.device)
    result.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    return _copy_marks(tensor, result)


def bytes_behind(tensor: Any) -> Any:
    """What Metal would bind: all of the storage from the tensor's first element on."""
    storage = storage_behind(tensor.untyped_storage())
    start = min(tensor.storage_offset() * tensor.element_size(), storage.nbytes())
    result = torch.empty(0, dtype=torch.uint8, device=storage.device)
    return result.set_(storage, start, (storage.nbytes() - start,), (1,))


def follow(tensor: Any, alias: Any) -> None:
    """Gives an `mps` tensor the shape and memory that an operator has given the one behind it."""
    storage, real = tensor.untyped_storage(), alias.untyped_storage()
    layout = (alias.storage_offset(), alias.shape, alias.stride())
    if (storage.data_ptr(), storage.nbytes()) != (real.data_ptr(), real.nbytes()):
        grown = storage_on_mps(real)
        if hasattr(storage, "_swap_data_ptr_"):
            # Other views then have the new address too. One side of a swap must be empty.
            storage._swap_data_ptr_(_storage_at(0, MPS, 0))
            storage._swap_data_ptr_(grown)
            storage._owner = grown._owner
        else:
            storage = grown
        _set_storage(tensor, storage, *layout)
    elif layout != (tensor.storage_offset(), tensor.shape, tensor.stride()):
        _set_storage(tensor, storage, *layout)
