"""The fixed functions of a render pass. Enumerations are strings, as Swift spells them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from anymetal.textures import Compare, Texture

StencilOperation = Literal[
    "keep",
    "zero",
    "replace",
    "incrementClamp",
    "decrementClamp",
    "invert",
    "incrementWrap",
    "decrementWrap",
]
StoreAction = Literal["dontCare", "store", "multisampleResolve", "storeAndMultisampleResolve"]


@dataclass(frozen=True)
class VertexAttribute:
    """Where an `[[attribute(n)]]` lies. Its format is such as "float3" or "uchar4Normalized"."""

    format: str
    offset: int = 0
    buffer: int = 0


@dataclass(frozen=True)
class VertexLayout:
    """How a buffer of attributes is stepped through."""

    stride: int
    step: Literal["constant", "perVertex", "perInstance"] = "perVertex"
    step_rate: int = 1


@dataclass(frozen=True)
class Blend:
    """The factors are such as "one", "sourceAlpha" and "oneMinusSourceAlpha"."""

    source: str = "one"
    destination: str = "zero"
    operation: Literal["add", "subtract", "reverseSubtract", "min", "max"] = "add"


@dataclass(frozen=True)
class ColorTarget:
    """A pipeline's colour. Alpha blends as the rest unless it has a `Blend` of its own."""

    format: str
    blend: Blend | None = None
    alpha: Blend | None = None
    writes: str = "rgba"


@dataclass(frozen=True)
class Stencil:
    """The stencil test of front faces, back faces or both."""

    compare: Compare = "always"
    _: KW_ONLY
    reference: int = 0
    on_stencil_failure: StencilOperation = "keep"
    on_depth_failure: StencilOperation = "keep"
    on_pass: StencilOperation = "keep"
    read_mask: int = 255
    write_mask: int = 255


@dataclass(frozen=True)
class Attachment:
    """A texture in a pass. By default it is cleared to 0, or depth to 1, and then stored.

    With `resolve` it is resolved instead, and a memoryless one is otherwise not stored.
    """

    texture: Texture
    _: KW_ONLY
    clear: float | Sequence[float] | None = None
    load: Literal["dontCare", "load", "clear"] = "clear"
    store: StoreAction | None = None
    level: int = 0
    slice: int = 0
    resolve: Texture | None = None
    resolve_level: int = 0
    resolve_slice: int = 0
    resolve_filter: Literal["sample0", "min", "max", "depthResolvedSample"] = "sample0"
