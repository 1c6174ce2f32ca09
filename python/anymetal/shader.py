"""`compile_shader`: kernels called with positional arguments, as for `torch.mps.compile_shader`."""

import functools
import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from anymetal import _libraries, _offsets, _producers
from anymetal._core import Device, Kernel, Program, Untyped
from anymetal._origin import located
from anymetal.errors import CompileError, KernelFault
from anymetal.records import Parameter, Report, Signature

_CASTS: dict[str, Any] = {
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "int32": np.int32,
    "int16": np.int16,
    "int8": np.int8,
    "uint8": np.uint8,
}

_NARROWER = {"float64": "float32", "complex128": "complex64"}

# Room for the ErrorMessages of c10/metal/error.h: a count, then records of this type.
_ERROR_RECORD = np.dtype(
    [("file", "S128"), ("func", "S128"), ("message", "S250"), ("line", "u4")], align=True
)
_ERROR_BUFFER = np.dtype([("count", "u4"), ("records", _ERROR_RECORD, 30)], align=True)


class ShaderSyntaxError(CompileError, SyntaxError):
    """A CompileError that is also the SyntaxError which PyTorch raises."""


class ShaderError(KernelFault, RuntimeError):
    """What a kernel reported through the buffer at `error_buf_idx`."""


def _is_tensor(value: object) -> bool:
    return hasattr(value, "__dlpack__")


def _number_bytes(value: Any, position: int, cast: str | None) -> bytes:
    """A float is 4 bytes and an int 8, unless a cast says otherwise. A list is like its first."""
    items = value if isinstance(value, list | tuple) else [value]
    if not items or not all(isinstance(item, numbers.Real) for item in items):
        raise TypeError(
            f"argument {position} is {value!r}; pass a tensor, a number or a list of either"
        )
    is_integer = isinstance(items[0], numbers.Integral)
    if is_integer and not all(isinstance(item, numbers.Integral) for item in items):
        raise TypeError(f"argument {position} is {value!r}; start a list of floats with a float")
    array = np.array(items, np.int64 if is_integer else np.float32)
    if not cast:
        return array.tobytes()
    if cast not in _CASTS:
        raise ValueError(
            f"argument {position} cannot be cast to {cast!r}; use one of {', '.join(_CASTS)}"
        )
    if "int" not in cast:
        array = array.astype(np.float32)
    elif not is_integer:
        # Integers wrap, but C++ leaves the cast of such a float undefined.
        limits = np.iinfo(_CASTS[cast])
        if not all(limits.min - 1 < item < limits.max + 1 for item in array.tolist()):
            raise ValueError(f"argument {position} is {value!r}, which does not fit in {cast}")
    return array.astype(_CASTS[cast]).tobytes()


def _tensor(value: Any, position: int, parameter: Parameter) -> Any:
    """PyTorch narrows a scalar of doubles. Its Metal device cannot hold any other such tensor."""
    tensor = _libraries.without_mlx(value)
    dtype = str(getattr(tensor, "dtype", "")).rpartition(".")[2]
    if dtype in _NARROWER and tensor.ndim == 0 and not parameter.is_writable:
        return np.array(tensor.item(), _NARROWER[dtype]).tobytes()
    # As integers or bytes, the kernel may well mean to read the bits.
    if dtype in _NARROWER and "int" not in (parameter.type.scalar or "int"):
        raise TypeError(
            f"argument {position} holds {dtype}, which Metal does not have; "
            f"convert it to {_NARROWER[dtype]}"
        )
    return Untyped(tensor)


def _extents(value: Any, what: str) -> list[int]:
    is_one = getattr(value, "ndim", None) == 0 or not isinstance(value, Iterable)
    extents = _libraries.extents([value] if is_one else value, what)
    if not 1 <= len(extents) <= 3:
        raise ValueError(f"{what} has {len(extents)} extents; give one, two or three")
    return extents


class _AddressedTensors:
    """Tensors that a kernel reaches through a list of addresses."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._kept: list[Any] = []
        self._copies: list[tuple[Any, Any]] = []

    def addresses(self, tensors: Sequence[Any]) -> bytes:
        for tensor in map(_libraries.without_mlx, tensors):
            if self._device.info.unified_memory or getattr(tensor, "is_cuda", False):
                self._kept.append(self._device.wrap(Untyped(tensor)))
            else:
                self._kept.append(self._device.buffer(tensor))
                self._copies.append((tensor, self._kept[-1]))
        return np.array([x.address for x in self._kept[-len(tensors) :]], np.uint64).tobytes()

    def copy_back(self) -> None:
        for tensor, copy in self._copies:
            host = Device("cpu").wrap(tensor)
            if host.is_writable:
                host.write(copy.contents())


class ShaderKernel:
    """One kernel of a shader library."""

    def __init__(self, program: Program, name: str, device: Device | None) -> None:
        self._name = name
        self._device = device
        self._on = functools.cache(lambda chosen: chosen.library(program).kernel(name))
        self._signature: Callable[[Kernel], Signature] = functools.cache(lambda k: k.signature)

    def _choose_device(self, arguments: Sequence[Any]) -> Device:
        return self._device or _libraries.device_for(arguments)

    def _memory_of(self, tensor: Any, position: int) -> Any:
        """The tensor whose bytes are bound for this one."""
        behind = _producers.behind_metal(tensor) if getattr(tensor, "is_mps", False) else None
        return tensor if behind is None else behind

    def _reported(self, kernel: Kernel, report: Report) -> None:
        """Receives the report of each call."""

    def _kernel(self, arguments: Sequence[Any] = ()) -> Kernel:
        try:
            kernel: Kernel = self._on(self._choose_device(arguments))
        except CompileError as error:
            raise ShaderSyntaxError(str(error), error.findings) from None
        return kernel

    @property
    def max_threads_per_threadgroup(self) -> int:
        return self._kernel().pipeline().max_threads_per_threadgroup

    @property
    def thread_execution_width(self) -> int:
        return self._kernel().device.info.simd_width

    @property
    def static_thread_group_memory_length(self) -> int:
        return self._kernel().signature.static_threadgroup_memory

    def __call__(
        self,
        *args: Any,
        threads: int | Sequence[int] | None = None,
        group_size: int | Sequence[int] | None = None,
        arg_casts: str | Mapping[int, str] | None = None,
        error_buf_idx: int | None = None,
    ) -> None:
        """Binds argument i to buffer i, unchecked, runs `threads` threads, and waits."""
        kernel = self._kernel(
            [x for a in args for x in (a if isinstance(a, list | tuple) else [a])]
        )
        grid, group = self._launch(kernel, args, threads, group_size)
        device = kernel.device
        addressed = _AddressedTensors(device)
        # Metal ignores what is bound to a slot that the kernel does not use.
        used = {p.index: p for p in self._signature(kernel).parameters if p.space != "threadgroup"}
        values: dict[int, Any] = {}
        tensors: dict[int, Any] = {}
        for position, value in enumerate(args):
            if _is_tensor(value):
                memory = self._memory_of(value, position)
                if position in used:
                    values[position] = _tensor(memory, position, used[position])
                    if isinstance(values[position], Untyped) and _offsets.is_host_tensor(memory):
                        tensors[position] = memory
            elif isinstance(value, list | tuple) and value and all(map(_is_tensor, value)):
                values[position] = addressed.addresses(
                    [self._memory_of(x, position) for x in value]
                )
            else:
                cast = arg_casts.get(position) if isinstance(arg_casts, Mapping) else arg_casts
                values[position] = _number_bytes(value, position, cast)
        # All are bound so, or none: they may share their storage.
        if any(map(_offsets.is_skewed_tensor, tensors.values())) and device.info.finds_hazards:
            values |= {i: _offsets.in_storage(device, tensor) for i, tensor in tensors.items()}
        errors = None if error_buf_idx is None else np.zeros((), _ERROR_BUFFER)
        if error_buf_idx is not None:
            values[error_buf_idx] = Untyped(errors)

        bound = {i: values[i] for i in used.keys() & values}
        self._reported(kernel, kernel.run(bound, grid=grid, threadgroup=group))
        addressed.copy_back()
        if errors is not None and errors["count"]:
            first = errors["records"][0]
            file, message = (
                first[key].split(b"\0")[0].decode(errors="replace") for key in ("file", "message")
            )
            raise ShaderError(f"{message} ({file}:{first['line']})")

    def _launch(
        self,
        kernel: Kernel,
        args: Sequence[Any],
        threads: int | Sequence[int] | None,
        group_size: int | Sequence[int] | None,
    ) -> tuple[list[int], list[int]]:
        if threads is None:
            first = next(filter(_is_tensor, args), None)
            if first is None:
                raise ValueError(
                    f"{self._name} has no tensor to take its size from; give `threads`"
                )
            threads = math.prod(first.shape)
        grid = _extents(threads, "threads")
        if group_size is None:
            limit = kernel.pipeline().max_threads_per_threadgroup
            return grid, [max(min(grid[0], limit), 1) if len(grid) == 1 else limit]
        group = _extents(group_size, "group_size")
        if len(group) != len(grid):
            raise ValueError(f"group_size has {len(group)} extents, but threads has {len(grid)}")
        # Asking the general pipeline would compile code that this launch may not use.
        limit = self._signature(kernel).max_threads_per_threadgroup
        limit = limit or kernel.device.info.limits.threads_per_threadgroup
        if math.prod(group) > limit:
            raise ValueError(f"group_size is {math.prod(group)} threads; the limit is {limit}")
        return grid, group


class ShaderLibrary:
    """The kernels of one source, as attributes."""

    def __init__(
        self, program: Program, device: Device | None, kind: type[ShaderKernel] = ShaderKernel
    ) -> None:
        self.__program = program
        self.__kind = kind
        self.__device = device

    def __dir__(self) -> list[str]:
        return self.__program.kernel_names

    def __getattr__(self, name: str) -> ShaderKernel:
        if name.startswith(("__", "_ShaderLibrary__")) or name not in self.__program.kernel_names:
            raise AttributeError(f"the shader has no kernel '{name}'", name=name, obj=self)
        kernel = self.__kind(self.__program, name, self.__device)
        setattr(self, name, kernel)
        return kernel


def _compile_program(source: str) -> Program:
    folder = _libraries.include_folder("torch", "c10/metal/utils.h")
    is_fast = os.environ.get("PYTORCH_MPS_FAST_MATH", "0") not in ("", "0")
    try:
        return Program.compile(
            located(source, "<shader>"),
            include_dirs=[folder] if folder else [],
            std="metal4.0",
            math_mode="fast" if is_fast else "safe",
            math_functions="fast" if is_fast else "precise",
        )
    except CompileError as error:
        raise ShaderSyntaxError(str(error), error.findings) from None


def compile_shader(source: str, *, device: Device | None = None) -> ShaderLibrary:
    """Compiles MSL, which may include the `c10/metal` headers of an installed PyTorch."""
    return ShaderLibrary(_compile_program(source), device)
