"""Render pipelines and render passes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeVar

import numpy as np
import numpy.typing as npt

from anymetal import _core
from anymetal._pass_arguments import Function, Output, Outputs, snapshot, upload
from anymetal.errors import BindingError
from anymetal.records import Report
from anymetal.render_state import (
    Attachment,
    Blend,
    ColorTarget,
    Stencil,
    VertexAttribute,
    VertexLayout,
)
from anymetal.textures import Compare, Texture

_T = TypeVar("_T")
_ByIndex = Mapping[int, _T] | Sequence[_T | None]
_Values = Mapping[Any, Any] | Sequence[Any]
_Fields = dict[str, Any]
_Rectangles = Sequence[float] | Sequence[Sequence[float]]


def _numbered(items: _ByIndex[_T]) -> Iterable[tuple[int, _T]]:
    pairs = items.items() if isinstance(items, Mapping) else enumerate(items)
    return [(index, item) for index, item in pairs if item is not None]


def _fields(kind: type[Any], given: Any) -> _Fields:
    """Of an object of this dataclass, which a tuple or its first field may stand for."""
    if not isinstance(given, kind):
        given = kind(*given) if isinstance(given, tuple) else kind(given)
    return dict(vars(given))


def _color_target(given: str | ColorTarget | None) -> _Fields | None:
    if given is None:
        return None
    target = given if isinstance(given, ColorTarget) else ColorTarget(given)
    if not set(target.writes) <= set("rgba"):
        raise BindingError(f"writes is some of r, g, b and a, not {target.writes!r}")
    rgb, alpha = (one and _fields(Blend, one) for one in (target.blend, target.alpha))
    return {
        "format": target.format,
        "blends": bool(rgb or alpha),
        "rgb": rgb,
        "alpha": alpha or rgb,
        "writes": [channel in target.writes for channel in "rgba"],
    }


class RenderPipeline(_core.RenderPipeline):
    """Stage functions that were checked against each other; from `Device.render_pipeline`.

    `attributes` go by their `[[attribute(n)]]`, and `layouts` by buffer. A tuple stands for a
    `VertexAttribute`, a stride for a `VertexLayout`, and a format for a `ColorTarget`.
    """

    def __init__(
        self,
        device: _core.Device,
        vertex: _core.Kernel | None = None,
        fragment: _core.Kernel | None = None,
        *,
        tile: _core.Kernel | None = None,
        colors: Sequence[str | ColorTarget | None] = (),
        depth: str | None = None,
        stencil: str | None = None,
        attributes: _ByIndex[VertexAttribute | tuple[Any, ...] | str] = (),
        layouts: _ByIndex[VertexLayout | tuple[Any, ...] | int] = (),
        samples: int = 1,
        alpha_to_coverage: bool = False,
        alpha_to_one: bool = False,
        rasterizes: bool = True,
        label: str = "",
    ) -> None:
        fetched = [{**_fields(VertexAttribute, a), "index": i} for i, a in _numbered(attributes)]
        functions = {"vertex": vertex, "fragment": fragment, "tile": tile}
        fields = {
            "attributes": fetched,
            "layouts": [{**_fields(VertexLayout, a), "buffer": i} for i, a in _numbered(layouts)],
            "colors": [_color_target(color) for color in colors],
            "depth": depth,
            "stencil": stencil,
            "samples": samples,
            "alpha_to_coverage": alpha_to_coverage,
            "alpha_to_one": alpha_to_one,
            "rasterizes": rasterizes,
            "label": label,
        }
        super().__init__(device, functions | fields)
        self.device = device
        buffers = frozenset(attribute["buffer"] for attribute in fetched)
        self._functions = {
            stage: Function(kernel, buffers if stage == "vertex" else frozenset())
            for stage, kernel in functions.items()
            if kernel is not None
        }

    def _keep(self, stage: str, values: _Values | None) -> Any:
        return self._functions[stage].keep(values) if stage in self._functions else values


class _NoPipeline(RenderPipeline):
    """Keeps the arguments of draws that bring their own."""

    def __init__(self, device: _core.Device) -> None:
        self.device = device

    def _keep(self, stage: str, values: _Values | None) -> Any:
        return snapshot(values)


def _checked(pipeline: RenderPipeline) -> RenderPipeline:
    if not isinstance(pipeline, RenderPipeline):
        raise BindingError(f"pipeline must be from `device.render_pipeline`, not {pipeline!r}")
    return pipeline


def _index_buffer(device: _core.Device, indices: _core.Buffer | npt.ArrayLike) -> _core.Buffer:
    if isinstance(indices, _core.Buffer):
        if indices.dtype not in (np.uint16, np.uint32):
            raise BindingError(
                f"indices are uint16 or uint32, and the buffer holds {indices.dtype}; use as_type"
            )
        return indices
    array = np.ascontiguousarray(indices)
    if array.dtype not in (np.uint16, np.uint32):
        if array.size and (array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= 2**32):
            raise BindingError("indices are whole numbers from 0 to 2^32 - 1")
        array = array.astype(np.uint32)
    return device.buffer(array)


def _rectangles(what: str, given: _Rectangles, lengths: tuple[int, ...]) -> list[_Fields]:
    """One or several."""
    rows: Any = [given] if len(given) > 0 and np.ndim(given[0]) == 0 else given
    names = ("x", "y", "width", "height", "near", "far")
    if any(len(row) not in lengths for row in rows):
        raise BindingError(f"a {what} is ({', '.join(names[: max(lengths)])}), not {given}")
    return [dict(zip(names, row)) for row in rows]


def _attachment(given: Attachment | Texture | None, clear: float = 0) -> _Fields | None:
    if given is None:
        return None
    one = given if isinstance(given, Attachment) else Attachment(given)
    if one.store is None and one.resolve is not None:
        one = replace(one, store="multisampleResolve")
    elif one.store is None and getattr(one.texture, "storage", None) == "memoryless":
        one = replace(one, store="dontCare")
    values = np.ravel(clear if one.clear is None else one.clear).tolist()
    return {**vars(one), "clear": values * 4 if len(values) == 1 else values}


@dataclass
class RenderPass:
    """Attachments, and the draws into them. A texture stands for an `Attachment` of it.

    A draw copies its arrays at once, as Metal's `setBytes` does. `Device.render` updates those
    that a function may write, and `visibility`.
    """

    colors: Sequence[Attachment | Texture | None] = ()
    depth: Attachment | Texture | None = None
    stencil: Attachment | Texture | None = None
    width: int = 0
    height: int = 0
    layers: int = 0
    samples: int = 0
    sample_positions: Sequence[Sequence[float]] = ()
    tile_width: int = 0
    tile_height: int = 0
    imageblock_sample_length: int = 0
    threadgroup_memory: int = 0
    visibility: _core.Buffer | npt.NDArray[Any] | None = None
    label: str = ""
    _commands: list[_Fields] = field(default_factory=list, init=False, repr=False)

    @property
    def tile_size(self) -> tuple[int, int]:
        """Width and height."""
        return _core._tile_size(self._fields())

    def draw(
        self,
        pipeline: RenderPipeline,
        count: int | None = None,
        *,
        vertex: _Values | None = None,
        fragment: _Values | None = None,
        primitive: Literal["point", "line", "lineStrip", "triangle", "triangleStrip"] = "triangle",
        first: int = 0,
        instances: int = 1,
        base_instance: int = 0,
        indices: _core.Buffer | npt.ArrayLike | None = None,
        base_vertex: int = 0,
        indirect: _core.Buffer | npt.NDArray[Any] | None = None,
        viewport: _Rectangles = (),
        scissor: _Rectangles = (),
        cull: Literal["none", "front", "back"] = "none",
        front: Literal["clockwise", "counterClockwise"] = "clockwise",
        wireframe: bool = False,
        clamps_depth: bool = False,
        depth_bias: float = 0,
        depth_slope_scale: float = 0,
        depth_bias_clamp: float = 0,
        depth_compare: Compare = "always",
        writes_depth: bool = False,
        stencil: Stencil | None = None,
        back_stencil: Stencil | None = None,
        blend_color: Sequence[float] = (0, 0, 0, 0),
        visibility: Literal["disabled", "boolean", "counting"] = "disabled",
        visibility_offset: int = 0,
        threadgroup_memory: Mapping[Any, int | tuple[int, int]] | None = None,
    ) -> Self:
        """Draws `count` vertices, or indices: by default all from `first` on.

        The buffers of attributes go among `vertex`, by index. `threadgroup_memory` has the length,
        or the length and the offset, for each such parameter of the fragment function.
        """
        device = _checked(pipeline).device
        buffer = None if indices is None else _index_buffer(device, indices)
        if count is None and indirect is None:
            if buffer is None:
                raise BindingError("a draw needs a count, indices or indirect arguments")
            count = max(buffer.length // buffer.dtype.itemsize - first, 0)
        self._commands.append(
            {
                "pipeline": pipeline,
                "primitive": primitive,
                "first": first,
                "count": count,
                "instances": instances,
                "base_instance": base_instance,
                "indices": buffer,
                "index_type": buffer and buffer.dtype.name,
                "base_vertex": base_vertex,
                "indirect": upload(device, indirect),
                "vertex": (pipeline._keep("vertex", vertex), None),
                "fragment": (pipeline._keep("fragment", fragment), dict(threadgroup_memory or {})),
                "raster": {
                    "viewports": _rectangles("viewport", viewport, (4, 6)),
                    "scissors": _rectangles("scissor", scissor, (4,)),
                    "cull": cull,
                    "front": front,
                    "is_wireframe": wireframe,
                    "clamps_depth": clamps_depth,
                    "depth_bias": depth_bias,
                    "depth_slope_scale": depth_slope_scale,
                    "depth_bias_clamp": depth_bias_clamp,
                },
                "depth_stencil": {
                    "compare": depth_compare,
                    "writes_depth": writes_depth,
                    "front": stencil,
                    "back": back_stencil or stencil,
                },
                "blend_color": list(blend_color),
                "visibility": visibility,
                "visibility_offset": visibility_offset,
            }
        )
        return self

    def draw_encoded(
        self,
        draws: _core.Buffer,
        pipeline: RenderPipeline | None = None,
        *,
        first: int = 0,
        count: int | None = None,
        range: _core.Buffer | None = None,
        **state: Any,
    ) -> Self:
        """Runs what kernels have encoded in a buffer from `Device.encoded_draws`: by default all.

        `range` holds the first and the count instead. The draws inherit `state`, as `draw` takes
        it, and the pipeline and the arguments that they do not set themselves.
        """
        inherited = self.draw(pipeline or _NoPipeline(draws.device), 0, **state)._commands.pop()
        if count is None:
            count = max(_core._draws_in(draws) - first, 0)
        self._commands.append(
            {
                "commands": draws,
                "first": first,
                "count": count,
                "range": range,
                "inherited": inherited | {"pipeline": pipeline},
            }
        )
        return self

    def dispatch_tiles(
        self,
        pipeline: RenderPipeline,
        arguments: _Values | None = None,
        *,
        threads: int | Sequence[int] | None = None,
        threadgroup_memory: Mapping[Any, int | tuple[int, int]] | None = None,
    ) -> Self:
        """Runs the tile function in each tile: by default with a thread for each pixel."""
        kept = _checked(pipeline)._keep("tile", arguments)
        self._commands.append(
            {
                "pipeline": pipeline,
                "threads": self.tile_size if threads is None else threads,
                "arguments": (kept, dict(threadgroup_memory or {})),
            }
        )
        return self

    def _fields(self) -> _Fields:
        """Without its commands and its buffer."""
        return {
            **vars(self),
            "colors": [_attachment(color) for color in self.colors],
            "depth": _attachment(self.depth, clear=1),
            "stencil": _attachment(self.stencil),
            "visibility": None,
        }

    def _encode(self, commands: _core.CommandBuffer, outputs: Outputs) -> None:
        def lend(values: Any, lengths: Any) -> tuple[Any, Any]:
            if isinstance(values, dict):
                return {key: outputs.lend(value) for key, value in values.items()}, lengths
            return list(map(outputs.lend, values)) if isinstance(values, list) else values, lengths

        def lend_all(command: _Fields) -> _Fields:
            if "inherited" in command:
                return command | {"inherited": lend_all(command["inherited"])}
            stages = command.keys() & {"vertex", "fragment", "arguments"}
            return command | {stage: lend(*command[stage]) for stage in stages}

        fields = self._fields()
        fields["commands"] = list(map(lend_all, self._commands))
        counts = self.visibility
        fields["visibility"] = outputs.lend(
            Output(counts, "visibility") if isinstance(counts, np.ndarray) else counts
        )
        _core._render(commands, fields)


def encoded_draws(device: _core.Device, count: int) -> _core.Buffer:
    """`Device.encoded_draws`."""
    return _core._encoded_draws(device, count)


def encode(commands: _core.CommandBuffer, render_pass: RenderPass) -> _core.CommandBuffer:
    """`CommandBuffer.render`."""
    render_pass._encode(commands, Outputs(None))
    return commands


def render_now(device: _core.Device, render_pass: RenderPass) -> Report:
    """`Device.render`."""
    commands, outputs = device.queue().commands(), Outputs(device)
    render_pass._encode(commands, outputs)
    report = commands.commit().wait()
    outputs.write_back()
    return report
