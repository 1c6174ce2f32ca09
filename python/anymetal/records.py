"""Plain values that the runtime takes and gives. The extension fills their fields in this order."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from anymetal._core import Program

Storage = Literal["shared", "private", "managed"]
TextureType = Literal[
    "1D",
    "1DArray",
    "2D",
    "2DArray",
    "2DMultisample",
    "cube",
    "cubeArray",
    "3D",
    "2DMultisampleArray",
    "textureBuffer",
]


@dataclass(frozen=True, slots=True)
class SourceLocation:
    """A place in the user's source. Lines and columns count from 1; 0 means unknown."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(slots=True)
class Finding:
    """Something that the compiler, the sanitizer or the runtime has to say about a kernel."""

    kind: str
    severity: Literal["error", "warning"]
    message: str
    locations: list[SourceLocation]


@dataclass(slots=True)
class LinkedFunction:
    """A `[[visible]]` function for a kernel, by default from the kernel's own program.

    It has its own function constants. With an alias, that is its name in the kernel and in tables.
    """

    name: str
    program: "Program | None" = None
    constants: Mapping[Any, Any] | None = None
    alias: str | None = None


@dataclass(slots=True)
class Report:
    """How work that did not fail went: its time on the device, and any warnings."""

    seconds: float
    findings: list[Finding]


@dataclass(frozen=True, slots=True)
class LineCost:
    """What one source line of one kernel has cost. Executions and accesses are by SIMD groups."""

    kernel: str
    file: str
    line: int
    text: str
    executions: int
    lanes: int
    device_accesses: int
    device_bytes: int
    cache_lines: int
    threadgroup_accesses: int
    threadgroup_bytes: int
    bank_conflicts: int
    cost: int


@dataclass(frozen=True, slots=True)
class PixelFormat:
    """`bits` are those of each stored channel, and `size` the bytes of a texel or a block."""

    name: str
    value: int
    numbers: Literal["unorm", "snorm", "srgb", "float", "sharedExponent", "uint", "sint"]
    bits: tuple[int, int, int, int]
    size: int
    block: int
    has_depth: bool
    has_stencil: bool


@dataclass(slots=True)
class TextureTraits:
    """What MSL's type says of a texture."""

    type: TextureType
    access: Literal["sample", "read", "write", "read_write"]
    is_depth: bool


@dataclass(slots=True)
class Type:
    """The layout of an MSL type. `scalar` is NumPy's name for its elements, if it has any."""

    kind: Literal[
        "void", "scalar", "vector", "matrix", "array", "struct", "pointer", "texture", "sampler"
    ]
    name: str
    size: int
    alignment: int
    scalar: str | None
    length: int
    columns: int
    fields: list["Field"]
    texture: TextureTraits | None = None


@dataclass(slots=True)
class Field:
    """A member of a struct, or the first element of an array."""

    name: str
    offset: int
    type: Type
    id: int | None = None


@dataclass(slots=True)
class Parameter:
    """A kernel parameter that the host binds. `type` is what it points or refers to."""

    name: str
    space: Literal["thread", "device", "constant", "threadgroup"]
    index: int
    type: Type
    is_reference: bool
    is_writable: bool
    location: SourceLocation
    kind: Literal["buffer", "threadgroup", "texture", "sampler"] = "buffer"


@dataclass(slots=True)
class FunctionConstant:
    """A variable marked `[[function_constant(index)]]`."""

    name: str
    index: int
    type: Type


@dataclass(slots=True)
class StageVariable:
    """An input or output of a stage function. `role` is its attribute, or "varying"."""

    name: str
    role: str
    index: int
    link_name: str
    type: Type
    interpolation: Literal["perspective", "no_perspective", "flat"]
    sampling: Literal["center", "centroid", "sample"]
    location: SourceLocation


@dataclass(slots=True)
class Signature:
    """What a host has to know to dispatch a kernel, once its function constants are set."""

    name: str
    parameters: list[Parameter]
    constants: list[FunctionConstant]
    max_threads_per_threadgroup: int
    static_threadgroup_memory: int
    location: SourceLocation
    stage: Literal["kernel", "vertex", "fragment"] = "kernel"
    inputs: list[StageVariable] = field(default_factory=list)
    outputs: list[StageVariable] = field(default_factory=list)
    has_early_fragment_tests: bool = False
    takes_imageblock: bool = False
    imageblock_size: int = 0


@dataclass(slots=True)
class PipelineInfo:
    """A kernel's machine code. The last three are 0 when the device does not say."""

    max_threads_per_threadgroup: int
    simd_width: int
    static_threadgroup_memory: int
    registers: int
    spilled_bytes: int
    threadgroups: int


@dataclass(slots=True)
class Limits:
    """What a dispatch may use."""

    threads_per_threadgroup: int
    threadgroup_memory: int
    buffers: int
    inline_bytes: int


@dataclass(slots=True)
class DeviceInfo:
    """A device's hardware, the limits that are enforced on it, and its capabilities."""

    name: str
    description: str
    simd_width: int
    compute_units: int
    memory: int
    unified_memory: bool
    limits: Limits
    addresses: Literal["opaque", "host", "cuda"] = "opaque"
    wraps_host_memory: bool = False
    vector_lanes: bool = False
    many_registers: bool = True
    finds_hazards: bool = False
    apple_gpu: bool = False


@dataclass(slots=True)
class MemoryUsage:
    """A device's memory, in bytes."""

    allocated: int
    peak: int
    pooled: int
    pool_limit: int
    working_set: int


@dataclass(slots=True)
class Counters:
    """Totals for this process. A steady loop moves only the last three."""

    parses: int
    compilations: int
    cache_hits: int
    pipelines: int
    allocations: int
    command_buffers: int
    dispatches: int
    commits: int
    waits: int


@dataclass(slots=True)
class Difference:
    """One number that does not agree. `field` is its place within the element, such as ".x[2]"."""

    index: int
    field: str
    actual: str
    expected: str
    error: float
    ulps: int


@dataclass(slots=True)
class Comparison:
    """How one array, as one device left it, compares with what was expected."""

    name: str
    device: str
    compared: int
    mismatches: int
    first: Difference | None
    worst: Difference | None


@dataclass(slots=True, repr=False)
class Parity:
    """True if everything agrees with the baseline, which is a device or "the reference"."""

    baseline: str
    comparisons: list[Comparison]
    report: str

    def __bool__(self) -> bool:
        return not any(comparison.mismatches for comparison in self.comparisons)

    def __repr__(self) -> str:
        return self.report
