"""`torch.mps.compile_shader` and `load_metallib`, whose kernels take tensors on `mps`."""

import os
import tempfile
import warnings
from pathlib import Path
from typing import Any

from anymetal import _libraries, shader
from anymetal._core import Device, Kernel, Program
from anymetal.errors import Error
from anymetal.records import Report
from anymetal.torch import _memory
from anymetal.torch._untraced import untraced


class SanitizerWarning(UserWarning):
    """A kernel relies on what Apple's GPUs do, but Metal does not promise."""


def mps_device() -> Device:
    if _libraries.mps_device is None:
        raise Error("PyTorch has no mps device here; call anymetal.torch.install() first")
    return _libraries.mps_device


class _MpsKernel(shader.ShaderKernel):
    # Inductor keeps its kernels for good, so each call asks which device is installed.
    def _choose_device(self, arguments: Any) -> Device:
        return mps_device()

    def _memory_of(self, tensor: Any, position: int) -> Any:
        if getattr(tensor, "is_mps", False):
            return _memory.bytes_behind(tensor)
        if getattr(tensor, "is_cpu", False) and tensor.ndim == 0:
            return tensor.detach().clone()
        raise RuntimeError(
            f"Passed CPU tensor to MPS op: argument {position} of {self._name} is on "
            f"{getattr(tensor, 'device', 'the host')}; move it with .to('mps')"
        )

    def _reported(self, kernel: Kernel, report: Report) -> None:
        for finding in report.findings if kernel.device.info.finds_hazards else ():
            where = "".join(f" ({x.file}:{x.line})" for x in finding.locations[:1])
            warnings.warn(f"{self._name}: {finding.message}{where}", SanitizerWarning, stacklevel=4)

    @untraced
    def __call__(self, *args: Any, **options: Any) -> None:
        super().__call__(*args, **options)


@untraced
def compile_shader(source: str) -> shader.ShaderLibrary:
    """Compiles MSL for tensors on `mps`."""
    return shader.ShaderLibrary(shader._compile_program(source), None, _MpsKernel)


@untraced
def load_metallib(source: bytes | str | os.PathLike[str]) -> shader.ShaderLibrary:
    """Loads one of Apple's libraries, from its bytes or its path."""
    if not isinstance(source, bytes):
        return shader.ShaderLibrary(Program.load(source), None, _MpsKernel)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "library.metallib"
        path.write_bytes(source)
        return load_metallib(path)
