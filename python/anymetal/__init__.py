"""Compile and run Metal kernels and shaders on CPUs and NVIDIA GPUs, without a Mac."""

import importlib as _importlib
import typing as _typing

from anymetal._core import (
    Buffer as Buffer,
    CommandBuffer as CommandBuffer,
    Device as Device,
    Event as Event,
    Fence as Fence,
    Heap as Heap,
    Kernel as Kernel,
    Library as Library,
    Plan as Plan,
    Program as Program,
    Queue as Queue,
    __version__ as __version__,
    counters as counters,
    devices as devices,
    pixel_formats as pixel_formats,
    preprocess as preprocess,
)

# isort: split
# The extension module has defined `_arrays` by now.
from anymetal import _signatures as _signatures, arrays, nn as nn, random as random, stark as stark
from anymetal._arrays import *  # noqa: F403
from anymetal.arrays import *  # noqa: F403
from anymetal.errors import (
    BindingError as BindingError,
    CompileError as CompileError,
    Error as Error,
    InternalError as InternalError,
    KernelFault as KernelFault,
    LimitError as LimitError,
    OperandError as OperandError,
    OutOfRangeError as OutOfRangeError,
    PerformanceWarning as PerformanceWarning,
)
from anymetal.records import (
    Finding as Finding,
    LinkedFunction as LinkedFunction,
    Report as Report,
    Signature as Signature,
    SourceLocation as SourceLocation,
)

__array_api_version__ = "2024.12"
__array_namespace_info__ = arrays.NamespaceInfo

# These need NumPy, which takes longer to import than everything else, so they load at first use.
_LAZY = {
    **dict.fromkeys(("Sampler", "Texture"), "textures"),
    **dict.fromkeys(("RenderPass", "RenderPipeline"), "rendering"),
    **dict.fromkeys(("Attachment", "Blend", "ColorTarget", "Stencil"), "render_state"),
    **dict.fromkeys(("VertexAttribute", "VertexLayout"), "render_state"),
    "check_parity": "parity",
    "compile_shader": "shader",
    "metal_kernel": "custom_kernel",
    "mlx": "mlx",
    "torch": "torch",
}

if _typing.TYPE_CHECKING:
    from anymetal.custom_kernel import metal_kernel as metal_kernel
    from anymetal.parity import check_parity as check_parity
    from anymetal.render_state import (
        Attachment as Attachment,
        Blend as Blend,
        ColorTarget as ColorTarget,
        Stencil as Stencil,
        VertexAttribute as VertexAttribute,
        VertexLayout as VertexLayout,
    )
    from anymetal.rendering import RenderPass as RenderPass, RenderPipeline as RenderPipeline
    from anymetal.shader import compile_shader as compile_shader
    from anymetal.textures import Sampler as Sampler, Texture as Texture
else:

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module 'anymetal' has no attribute '{name}'")
        module = _importlib.import_module(f"anymetal.{_LAZY[name]}")
        globals()[name] = module if name == _LAZY[name] else getattr(module, name)
        return globals()[name]
