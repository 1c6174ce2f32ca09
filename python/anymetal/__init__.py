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
    LineProfile as LineProfile,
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
from anymetal import (
    _nn_operands as _nn_operands,
    _signatures as _signatures,
    arrays,
    fft as fft,
    lib as lib,
    linalg as linalg,
    nn as nn,
    random as random,
    stark as stark,
)
from anymetal._arrays import *  # noqa: F403
from anymetal._numpy.arithmetic import *  # noqa: F403
from anymetal._numpy.arranging import *  # noqa: F403
from anymetal._numpy.creating import *  # noqa: F403
from anymetal._numpy.environment import *  # noqa: F403
from anymetal._numpy.products import *  # noqa: F403
from anymetal._numpy.searching import *  # noqa: F403
from anymetal._numpy.summaries import *  # noqa: F403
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
    LineCost as LineCost,
    LinkedFunction as LinkedFunction,
    Report as Report,
    Signature as Signature,
    SourceLocation as SourceLocation,
)

__array_api_version__ = "2024.12"
__array_namespace_info__ = arrays.NamespaceInfo

# These load at first use. Most need NumPy, which takes longer to import than everything else.
_LAZY = {
    **dict.fromkeys(("Sampler", "Texture"), "textures"),
    **dict.fromkeys(("RenderPass", "RenderPipeline"), "rendering"),
    **dict.fromkeys(("Attachment", "Blend", "ColorTarget", "Stencil"), "render_state"),
    **dict.fromkeys(("VertexAttribute", "VertexLayout"), "render_state"),
    **dict.fromkeys(("KernelFunction", "kernel"), "_kernels.kernel"),
    **dict.fromkeys(("as_type", "constant"), "metal"),
    "autotune": "_kernels.autotune",
    "check_parity": "parity",
    "compile_shader": "shader",
    "metal_kernel": "custom_kernel",
    "metal": "metal",
    "mlx": "mlx",
    "tiles": "tiles",
    "torch": "torch",
}

# These are NumPy's own, since they concern no device.
_NUMPYS = {"complexfloating", "floating", "inexact", "integer", "number", "signedinteger"}
_NUMPYS |= {"unsignedinteger", "euler_gamma", "ndindex", "s_", "testing"}

# Metal's builtins that are names of the package too.
_METAL = ("thread", "simd", "quad", "atomic_", "dispatch_")

if _typing.TYPE_CHECKING:
    from anymetal import metal as metal, tiles as tiles
    from anymetal._kernels.autotune import autotune as autotune
    from anymetal._kernels.kernel import KernelFunction as KernelFunction, kernel as kernel
    from anymetal._kernels.threads import *  # noqa: F403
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
        if name in _NUMPYS:
            return getattr(_importlib.import_module("numpy"), name)

        if name.startswith(_METAL) and hasattr(_importlib.import_module("anymetal.metal"), name):
            return getattr(globals()["metal"], name)
        if name not in _LAZY:
            raise AttributeError(f"module 'anymetal' has no attribute '{name}'")
        module = _importlib.import_module(f"anymetal.{_LAZY[name]}")
        globals()[name] = module if name == _LAZY[name] else getattr(module, name)
        return globals()[name]
