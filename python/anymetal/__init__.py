"""Compile and run Metal compute kernels on CPUs and NVIDIA GPUs, without a Mac."""

import importlib
from typing import TYPE_CHECKING

from anymetal._core import (
    Buffer,
    CommandBuffer,
    Device,
    Event,
    Fence,
    Heap,
    Kernel,
    Library,
    Plan,
    Program,
    Queue,
    __version__,
    counters,
    devices,
    preprocess,
)
from anymetal.errors import (
    BindingError,
    CompileError,
    Error,
    InternalError,
    KernelFault,
    LimitError,
)
from anymetal.records import Finding, Report, Signature, SourceLocation

# These need NumPy, which takes longer to import than everything else, so they load at first use.
_LAZY = {
    "check_parity": "parity",
    "compile_shader": "shader",
    "metal_kernel": "custom_kernel",
    "mlx": "mlx",
}

if TYPE_CHECKING:
    from anymetal.custom_kernel import metal_kernel
    from anymetal.parity import check_parity
    from anymetal.shader import compile_shader
else:

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module 'anymetal' has no attribute '{name}'")
        module = importlib.import_module(f"anymetal.{_LAZY[name]}")
        globals()[name] = module if name == _LAZY[name] else getattr(module, name)
        return globals()[name]


__all__ = [
    "BindingError",
    "Buffer",
    "CommandBuffer",
    "CompileError",
    "Device",
    "Error",
    "Event",
    "Fence",
    "Finding",
    "Heap",
    "InternalError",
    "Kernel",
    "KernelFault",
    "Library",
    "LimitError",
    "Plan",
    "Program",
    "Queue",
    "Report",
    "Signature",
    "SourceLocation",
    "__version__",
    "check_parity",
    "compile_shader",
    "counters",
    "devices",
    "metal_kernel",
    "preprocess",
]
