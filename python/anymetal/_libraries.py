"""What the entry points need from NumPy, PyTorch and MLX. The last two are never imported here."""

import importlib.util
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from anymetal._core import Device

mps_device: Device | None = None
"""What runs the kernels of PyTorch's `mps` tensors, while `anymetal.torch.install` is in force."""


def _is_from(package: str, value: object) -> bool:
    return any(kind.__module__.split(".")[0] == package for kind in type(value).__mro__)


def is_torch(value: object) -> bool:
    """Whether the value is a PyTorch tensor or dtype."""
    return _is_from("torch", value)


def is_mlx(value: object) -> bool:
    """Whether the value is an MLX array or dtype."""
    return _is_from("mlx", value)


def include_folder(package: str, header: str) -> Path | None:
    """The include folder of an installed package, if it holds this header."""
    spec = importlib.util.find_spec(package)
    folders = (Path(root) / "include" for root in (spec and spec.submodule_search_locations) or [])
    return next((folder for folder in folders if (folder / header).is_file()), None)


def dtype_name(dtype: Any) -> str:
    """NumPy's name for a dtype of any of the libraries."""
    if is_torch(dtype) or is_mlx(dtype):
        return str(dtype).rpartition(".")[2].removesuffix("_")
    return str(np.dtype(dtype).name)


def without_mlx(array: Any) -> Any:
    """A NumPy view of an MLX array, with its strides; any other value as it is."""
    if not is_mlx(array):
        return array
    mx = sys.modules["mlx.core"]
    if array.dtype == mx.bfloat16:
        return np.asarray(array.view(mx.uint16)).view(ml_dtypes.bfloat16)
    return np.asarray(array)


def device_for(values: Iterable[Any]) -> Device:
    """The device behind PyTorch's `mps`, or the GPU, if a value is there; else the default."""
    for value in values:
        if getattr(value, "is_cuda", False):
            return Device(f"cuda:{value.__dlpack_device__()[1]}")
        if mps_device is not None and getattr(value, "is_mps", False):
            return mps_device
    return Device()


def new_array(like: Any, shape: Sequence[int], dtype: str, value: float | None) -> Any:
    """A tensor beside `like` if that is PyTorch's, else a NumPy array; None leaves it unset."""
    if is_torch(like):
        torch = sys.modules["torch"]
        where = getattr(like, "device", "cpu")
        tensor = torch.empty(tuple(shape), dtype=getattr(torch, dtype), device=where)
        return tensor if value is None else tensor.copy_(torch.tensor(float(value)))
    return np.empty(shape, dtype) if value is None else np.full(shape, np.float32(value), dtype)


def extents(values: Iterable[Any], what: str) -> list[int]:
    """Sizes as the bindings of MLX and PyTorch take them: all that `int` converts, but no float."""
    sizes = list(values)
    for size in sizes:
        is_integer = hasattr(size, "__index__") or hasattr(size, "__int__")
        if not is_integer or isinstance(size, float | np.floating):
            raise TypeError(f"{what} has the extent {size!r}; give whole numbers")
    return [int(size) for size in sizes]
