"""The extension module. Import its names from `anymetal`."""

import os
import pathlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self, SupportsIndex, TypeAlias, TypedDict, Unpack, overload

import numpy.typing as npt

from anymetal import records, rendering, textures
from anymetal.errors import Error
from anymetal.render_state import ColorTarget, VertexAttribute, VertexLayout

_Path: TypeAlias = str | os.PathLike[str]
_Size: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_Ordering: TypeAlias = Literal["serial", "concurrent"]
# By name or index. A value is an array, a Buffer, a Texture, a Sampler, a number, a list, a dict,
# bytes or None.
_Values: TypeAlias = Mapping[str, Any] | Mapping[int, Any] | Mapping[str | int, Any] | Sequence[Any]
_Lengths: TypeAlias = Mapping[int, int] | Mapping[str, int]

class _CompileOptions(TypedDict, total=False):
    include_dirs: Sequence[_Path]
    defines: dict[str, Any]
    std: str
    math_mode: Literal["safe", "relaxed", "fast"]
    math_functions: Literal["fast", "precise"]

class _Launch(TypedDict, total=False):
    grid: _Size | None
    groups: _Size | None
    indirect: Buffer | None
    threadgroup_memory: _Lengths | None

__version__: str

def devices() -> list[str]:
    """The names of the devices that can be opened here, fastest first."""

def counters() -> records.Counters:
    """What the runtime has done in this process."""

def preprocess(source: str | bytes, name: str = ..., **options: Unpack[_CompileOptions]) -> str:
    """The source after preprocessing, as `metal -E` prints it."""

def pixel_formats() -> list[records.PixelFormat]:
    """All that a texture can have."""

def _texture(device: Device, fields: object, buffer: Buffer | None, row: int | None) -> Texture: ...
def _copy_texels(
    commands: CommandBuffer, source: object, place: object, destination: object, target: object, /
) -> None: ...
def _draws_in(draws: Buffer, /) -> int: ...
def _encoded_draws(device: Device, count: int, /) -> Buffer: ...
def _render(commands: CommandBuffer, fields: object, /) -> None: ...
def _tile_size(fields: object, /) -> tuple[int, int]: ...
def _check_parity(
    program: Program,
    kernel: str,
    arguments: _Values,
    expected: _Values | None,
    grid: _Size | None,
    groups: _Size | None,
    threadgroup: _Size,
    threadgroup_memory: _Lengths | None,
    constants: _Values | None,
    devices: Sequence[str],
    atol: float,
    rtol: float,
    ulps: int,
    equal_nan: bool,
) -> records.Parity: ...

class Device:
    """Compiles and runs kernels. The same name and options give the same device."""

    def __init__(
        self,
        name: str | None = None,
        *,
        limits: Literal["apple", "native"] = "apple",
        threads: int = 0,
        time_limit: float | None = None,
        simd_width: int = 32,
        schedule_seed: int = 0,
        report_non_finite: bool = False,
        cpu_tilings: bool = False,
    ) -> None:
        """With no name: $ANYMETAL_DEVICE, else the fastest. The last four are for `sanitize`."""

    @property
    def name(self) -> str: ...
    @property
    def index(self) -> int:
        """The 1 of `Device("cuda:1")`; 0 for other kinds. A process uses one GPU."""

    @property
    def info(self) -> records.DeviceInfo: ...
    def compile(
        self, source: str | bytes, name: str = ..., **options: Unpack[_CompileOptions]
    ) -> Library:
        """Parses MSL. Diagnostics call it `name`, and quoted includes are looked for beside it."""

    def load(self, path: _Path, **options: Unpack[_CompileOptions]) -> Library:
        """Reads a .metal file, or an archive, which brings its own options."""

    def load_archive_only(self, path: _Path, digest: str | None = None) -> Library:
        """Loads an archive and never compiles: what it lacks is a CompileError."""

    def library(self, program: Program) -> Library: ...
    def buffer(self, contents: object, storage: records.Storage = "shared") -> Buffer:
        """A copy of an array or of bytes; given a number, that many zero bytes."""

    def uninitialized_buffer(self, length: int, storage: records.Storage = "shared") -> Buffer:
        """Bytes with unspecified contents. `sanitize` warns of reading them before a write."""

    def wrap(self, array: object) -> Buffer:
        """A buffer over the array's own memory, which the device has to be able to reach."""

    def texture(
        self,
        texels: npt.ArrayLike | None = None,
        format: str | None = None,
        *,
        shape: Sequence[int] | None = None,
        type: records.TextureType | None = None,
        levels: int | Literal["all"] = 1,
        samples: int = 1,
        storage: records.Storage | Literal["memoryless"] = "shared",
        usage: Iterable[textures.Usage] | None = None,
        swizzle: str = "rgba",
        buffer: Buffer | None = None,
        row: int | None = None,
        label: str = "",
    ) -> textures.Texture:
        """A texture with a copy of the array in level 0, or one of zeros.

        `shape` is such an array's without its channels, as in (height, width). The format defaults
        to the one that suits the array, or else to "rgba8Unorm", and the usage to all. With
        `buffer` the texels lie in that: in rows `row` bytes apart, or else as in a heap.
        """

    def render_pipeline(
        self,
        vertex: Kernel | None = None,
        fragment: Kernel | None = None,
        *,
        tile: Kernel | None = None,
        colors: Sequence[str | ColorTarget | None] = (),
        depth: str | None = None,
        stencil: str | None = None,
        attributes: rendering._ByIndex[VertexAttribute | tuple[Any, ...] | str] = (),
        layouts: rendering._ByIndex[VertexLayout | tuple[Any, ...] | int] = (),
        samples: int = 1,
        alpha_to_coverage: bool = False,
        alpha_to_one: bool = False,
        rasterizes: bool = True,
        label: str = "",
    ) -> rendering.RenderPipeline: ...
    def encoded_draws(self, count: int) -> Buffer:
        """What a kernel's `command_buffer` is set to, with room for so many draws."""

    def render(self, render_pass: rendering.RenderPass) -> records.Report:
        """Runs the pass on the device's own queue and waits. Arrays are updated in place."""

    def heap(self, size: int, storage: records.Storage = "private") -> Heap: ...
    def memory_usage(self) -> records.MemoryUsage: ...
    def set_pool_limit(self, size: int) -> None:
        """Bounds the bytes that are kept from released buffers."""

    def queue(self) -> Queue:
        """The device's own queue, which `Kernel.run` also uses."""

    def new_queue(self, max_in_flight: int = 64) -> Queue: ...
    def fence(self) -> Fence: ...
    def event(self) -> Event: ...

class Program:
    """MSL that has been parsed, tied to no device."""

    @staticmethod
    def compile(
        source: str | bytes, name: str = ..., **options: Unpack[_CompileOptions]
    ) -> Program: ...
    @staticmethod
    def load(path: _Path, **options: Unpack[_CompileOptions]) -> Program: ...
    @staticmethod
    def link(programs: Sequence[Program]) -> Program:
        """The kernels of all, each with the functions and constants that it uses of the others."""

    @property
    def kernel_names(self) -> list[str]: ...
    @property
    def visible_function_names(self) -> list[str]: ...
    @property
    def function_constants(self) -> list[records.FunctionConstant]: ...
    @property
    def warnings(self) -> list[records.Finding]: ...
    @property
    def dependencies(self) -> list[pathlib.Path]: ...
    def check(
        self, kernel: str, constants: _Values | None = None, device: str | None = None
    ) -> records.Signature:
        """Compiles a kernel; to machine code if a device is named, which need not be present."""

    def save(
        self,
        path: _Path,
        devices: Sequence[str] = (),
        kernels: Sequence[str | tuple[str, _Values]] = (),
    ) -> list[str]:
        """Writes an archive with machine code for these kernels (by default all) and devices.

        Returns the kernels that got none because they need function constants.
        """

class Library:
    """A program on one device."""

    @property
    def device(self) -> Device: ...
    @property
    def program(self) -> Program: ...
    @property
    def kernel_names(self) -> list[str]: ...
    def kernel(
        self,
        name: str,
        constants: _Values | None = None,
        functions: Sequence[str | records.LinkedFunction] = (),
    ) -> Kernel:
        """The kernel with these function constants, by name or index, and visible functions."""

class Kernel:
    """A kernel on one device. Its machine code is built at first use."""

    @property
    def device(self) -> Device: ...
    @property
    def name(self) -> str: ...
    @property
    def signature(self) -> records.Signature: ...
    def pipeline(
        self,
        *,
        grid: _Size | None = None,
        groups: _Size | None = None,
        threadgroup: _Size | None = None,
    ) -> records.PipelineInfo:
        """Builds the machine code for this launch, or for any, and describes it."""

    def function_table(self, functions: Sequence[str | None]) -> Buffer:
        """What to bind to a `visible_function_table`: these linked functions, or null entries."""

    def pack(self, parameter: str, value: object) -> bytes:
        """The value in the layout of the parameter's type, as for an argument buffer."""

    def run(
        self, arguments: _Values | None = None, *, threadgroup: _Size, **launch: Unpack[_Launch]
    ) -> records.Report:
        """Dispatches and waits. Arrays are updated in place. Ctrl-C cancels the kernel."""

class Buffer:
    """A range of bytes in a device's memory."""

    @property
    def device(self) -> Device: ...
    @property
    def storage(self) -> records.Storage: ...
    @property
    def length(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def address(self) -> int: ...
    @property
    def is_writable(self) -> bool: ...
    @property
    def dtype(self) -> Any: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    def view(self, offset: int, length: int | None = None) -> Buffer:
        """The bytes from `offset` on, or `length` of them."""

    def as_type(self, dtype: npt.DTypeLike | None) -> Buffer:
        """The same bytes with another element type; with None, they bind to any pointer."""

    def read_only(self) -> Buffer: ...
    def read(self, dtype: npt.DTypeLike | None = None) -> npt.NDArray[Any]:
        """A copy, whatever the storage. Wait for the work that writes the buffer first."""

    def write(self, contents: object) -> None:
        """Overwrites the start of the buffer with an array or bytes, whatever the storage."""

    def contents(self) -> npt.NDArray[Any]:
        """The host's view of shared or managed storage, without a copy."""

    def did_modify(self) -> None:
        """Sends the host's copy of managed storage to the device."""

    def make_aliasable(self) -> None:
        """Lets the heap that this came from place later buffers over the same memory."""

class Texture:
    """The base of `anymetal.Texture`."""

    label: str
    def __init__(self, other: Texture, /) -> None: ...
    @property
    def device(self) -> Device: ...
    @property
    def type(self) -> records.TextureType: ...
    @property
    def format(self) -> str: ...
    @property
    def layers(self) -> int: ...
    @property
    def slices(self) -> int:
        """The layers, or six for each of a cube's."""

    @property
    def levels(self) -> int: ...
    @property
    def samples(self) -> int: ...
    @property
    def storage(self) -> records.Storage | Literal["memoryless"]: ...
    @property
    def id(self) -> int:
        """What stands for it in an argument buffer. Hand it to `CommandBuffer.use` too."""

    def size_at(self, level: int) -> tuple[int, int, int]: ...
    def _view(self, fields: object, /) -> Texture: ...
    def _transfer(self, memory: object, place: object, to_host: bool, /) -> None: ...

class Sampler:
    """The base of `anymetal.Sampler`."""

    def __init__(self, fields: object, /) -> None: ...
    @property
    def id(self) -> int:
        """What stands for it in an argument buffer, on every device but `apple`."""
    def id_on(self, device: Device) -> int:
        """What stands for it in an argument buffer on that device."""

class RenderPipeline:
    """The base of `anymetal.RenderPipeline`."""

    def __init__(self, device: Device, fields: object, /) -> None: ...
    @property
    def id(self) -> int:
        """What stands for it in an argument buffer, for as long as it lives."""

    @property
    def imageblock_sample_length(self) -> int: ...

class Untyped:
    """Binds an array as bytes, from its first element to its last, whatever its strides."""

    def __init__(self, array: object) -> None: ...

class Heap:
    """One block of memory from which buffers are cut. They are not zeroed."""

    @property
    def storage(self) -> records.Storage: ...
    @property
    def size(self) -> int: ...
    @property
    def used(self) -> int: ...
    @property
    def available(self) -> int: ...
    def buffer(self, length: int) -> Buffer | None:
        """A buffer in a free range, if one is long enough."""

    def buffer_at(self, offset: int, length: int) -> Buffer:
        """A buffer at a place that the caller chooses, which may alias any other."""

class LineProfile:
    """Costs by source line of what `sanitize` devices run until `stop`, or the end of a `with`."""

    def __init__(self) -> None: ...
    def __enter__(self) -> LineProfile: ...
    def __exit__(self, *exception: object) -> None: ...
    def stop(self) -> None: ...
    @property
    def lines(self) -> list[records.LineCost]:
        """Every line that has code, of each kernel that ran, sorted by kernel, file and line."""

    def lcov(self) -> str:
        """Line coverage as an lcov tracefile."""

    def json(self) -> str:
        """The lines as an array of objects."""

class Fence:
    """Orders commands of one queue that are encoded concurrently."""

class Event:
    """A number that only grows, which the host and queues signal and wait for."""

    @property
    def value(self) -> int: ...
    def signal(self, value: int) -> None: ...
    def wait(self, value: int, timeout: float | None = None) -> bool:
        """Whether the value was reached in time."""

class Plan:
    """Commands that were checked once and can be replayed cheaply."""

    @property
    def dispatch_count(self) -> int: ...

class CommandBuffer:
    """A batch of commands. One thread encodes it; after `commit`, any thread may wait for it."""

    @property
    def status(self) -> Literal["encoding", "committed", "completed", "failed"]: ...
    @property
    def error(self) -> Error | None: ...
    def dispatch(
        self,
        kernel: Kernel,
        arguments: _Values | None = None,
        *,
        threadgroup: _Size,
        **launch: Unpack[_Launch],
    ) -> Self: ...
    def copy(self, source: Buffer, destination: Buffer) -> Self: ...
    def copy_texels(
        self,
        source: Texture | Buffer,
        destination: Texture | Buffer,
        *,
        level: int = 0,
        slice: int = 0,
        origin: Sequence[int] = (),
        size: Sequence[int] | None = None,
        to_level: int | None = None,
        to_slice: int | None = None,
        to_origin: Sequence[int] | None = None,
        row: int = 0,
        image: int = 0,
        aspect: textures.Aspect = "all",
    ) -> Self:
        """Copies a region of a texture as it is, to or from a buffer or to another texture.

        There it goes to the same place, unless the `to_` keywords name another. `row` and `image`
        are the distances in a buffer, in bytes; 0 leaves no gaps.
        """

    def generate_mipmaps(self, texture: Texture) -> Self:
        """Filters each level from the one before it."""

    def render(self, render_pass: rendering.RenderPass) -> Self:
        """Checks the whole pass and encodes it, between the commands before and after it."""

    def fill(self, buffer: Buffer, value: int = 0) -> Self: ...
    def synchronize(self, buffer: Buffer) -> Self:
        """Brings the host's copy of managed storage up to date."""

    @overload
    def use(self, buffer: Buffer) -> Self:
        """Keeps alive a buffer that kernels reach only through its address."""

    @overload
    def use(self, texture: Texture) -> Self: ...
    def set_ordering(self, ordering: _Ordering) -> Self: ...
    def barrier(self) -> Self: ...
    def update(self, fence: Fence) -> Self: ...
    def signal(self, event: Event, value: int) -> Self: ...
    @overload
    def wait_for(self, fence: Fence) -> Self: ...
    @overload
    def wait_for(self, event: Event, value: int) -> Self: ...
    def replay(self, plan: Plan) -> Self: ...
    def on_completed(self, handler: Callable[[CommandBuffer], object]) -> Self:
        """Calls the handler, on a thread of the queue's, when the batch has completed or failed."""

    def set_label(self, label: str) -> Self: ...
    def record(self) -> Plan:
        """Moves the commands encoded so far into a plan."""

    def enqueue(self) -> Self:
        """Takes a place in the queue's order now."""

    def commit(self) -> Self: ...
    def wait(self, timeout: float | None = None) -> records.Report:
        """Raises what the batch failed with, or TimeoutError. Ctrl-C cancels the batch."""

    def cancel(self) -> None: ...

class Queue:
    """Runs command buffers in order."""

    def commands(self, ordering: _Ordering = "serial") -> CommandBuffer: ...
    def wait(self, timeout: float | None = None) -> bool:
        """Whether everything committed so far ended in time."""

def _apply_to_tensors(op: Any, tensors: tuple[Any, ...], alpha: Any, device: Device) -> bool:
    """Writes the last tensor, unless one of them needs more than a loan for this call."""
