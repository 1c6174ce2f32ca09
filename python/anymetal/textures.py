"""Textures and samplers. Arrays hold texels as they are stored: nothing is converted."""

import difflib
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from anymetal import _core
from anymetal.errors import BindingError
from anymetal.records import PixelFormat, Storage, TextureType

Aspect = Literal["all", "depth", "stencil"]
Usage = Literal["shaderRead", "shaderWrite", "renderTarget", "pixelFormatView", "shaderAtomic"]
Filter = Literal["nearest", "linear"]
Address = Literal[
    "clampToEdge",
    "mirrorClampToEdge",
    "repeat",
    "mirrorRepeat",
    "clampToZero",
    "clampToBorderColor",
]
Compare = Literal[
    "never", "less", "equal", "lessEqual", "greater", "notEqual", "greaterEqual", "always"
]

_FORMATS = {format.name: format for format in _core.pixel_formats()}
_USAGES = {
    "shaderRead": "read",
    "shaderWrite": "write",
    "renderTarget": "render",
    "pixelFormatView": "other_formats",
    "shaderAtomic": "atomic",
}
_SWIZZLES = {"0": "zero", "1": "one", "r": "red", "g": "green", "b": "blue", "a": "alpha"}
# The axes of an array of texels, before that of the channels.
_AXES = {
    "1D": ("width",),
    "1DArray": ("slices", "width"),
    "2D": ("height", "width"),
    "2DArray": ("slices", "height", "width"),
    "2DMultisample": ("height", "width"),
    "cube": ("slices", "height", "width"),
    "cubeArray": ("slices", "height", "width"),
    "3D": ("depth", "height", "width"),
    "2DMultisampleArray": ("slices", "height", "width"),
    "textureBuffer": ("width",),
}
_DEFAULT_NUMBERS = {
    "uint8": "8Unorm",
    "int8": "8Snorm",
    "uint16": "16Unorm",
    "int16": "16Snorm",
    "float16": "16Float",
    "uint32": "32Uint",
    "int32": "32Sint",
    "float32": "32Float",
}
_DEPTH_STENCIL = np.dtype({"names": ["depth", "stencil"], "formats": ["f4", "u1"], "itemsize": 8})


def format_named(name: str) -> PixelFormat:
    """The format with Swift's name, such as "rgba8Unorm"."""
    if isinstance(name, str) and name in _FORMATS:
        return _FORMATS[name]
    by_lower = {known.lower(): known for known in _FORMATS}
    near = [repr(by_lower[one]) for one in difflib.get_close_matches(str(name).lower(), by_lower)]
    way_out = f"did you mean {' or '.join(near)}?" if near else "see anymetal.pixel_formats()"
    raise BindingError(f"there is no pixel format {name!r} here; {way_out}")


def _element(format: PixelFormat, aspect: Aspect = "all") -> tuple[np.dtype[Any], int]:
    """The type of an array's elements, and how many of them make a texel or a block."""
    if format.block > 1 or aspect == "stencil":
        return np.dtype(np.uint8), format.size if format.block > 1 else 1
    if format.has_stencil and format.size > 1:
        return np.dtype(np.float32) if aspect == "depth" else _DEPTH_STENCIL, 1
    widths = {bits for bits in format.bits if bits}
    if len(widths) > 1 or min(widths) < 8:
        return np.dtype(f"u{format.size}"), 1
    kind = {"float": "f", "snorm": "i", "sint": "i"}.get(format.numbers, "u")
    dtype = np.dtype(f"{kind}{min(widths) // 8}")
    return dtype, format.size // dtype.itemsize


def _axes(type: str) -> tuple[str, ...]:
    if type not in _AXES:
        raise BindingError(f"type cannot be {type!r}; use one of {', '.join(map(repr, _AXES))}")
    return _AXES[type]


def _default_format(array: npt.NDArray[Any], rank: int) -> str:
    channels = array.shape[-1] if array.ndim > rank else 1
    prefix = {1: "r", 2: "rg", 4: "rgba"}.get(channels)
    if prefix is None:
        raise BindingError(
            f"an array of shape {array.shape} has {channels} channels, and Metal's formats have 1, "
            "2 or 4; add alpha, or name the texture's type"
        )
    if array.dtype.name not in _DEFAULT_NUMBERS:
        raise BindingError(
            f"no pixel format holds {array.dtype}; convert the array to one of "
            + ", ".join(_DEFAULT_NUMBERS)
        )
    return prefix + _DEFAULT_NUMBERS[array.dtype.name]


def _extents(
    array: npt.NDArray[Any], axes: Sequence[str], format: PixelFormat, aspect: Aspect = "all"
) -> dict[str, int]:
    """Of the array along each of the axes, in texels."""
    dtype, channels = _element(format, aspect)
    if array.dtype != dtype:
        raise BindingError(
            f"texels of {format.name} are stored as {dtype}, and the array holds {array.dtype}; "
            "convert it, or name another format"
        )
    if array.ndim < len(axes) or array.shape[len(axes) :] not in [
        (channels,),
        *([()] if channels == 1 else []),
    ]:
        wanted = ", ".join([*axes, *([str(channels)] if channels > 1 else [])])
        raise BindingError(f"texels of {format.name} take the shape ({wanted}), not {array.shape}")
    return {
        axis: length * (format.block if axis in ("width", "height") else 1)
        for axis, length in zip(axes, array.shape)
    }


def _triple(values: Sequence[int] | None, rest: int) -> tuple[int, ...] | None:
    return None if values is None else (*values, *[rest] * (3 - len(values)))


def _swizzles(swizzle: str) -> list[str]:
    if len(swizzle) != 4 or not set(swizzle) <= set(_SWIZZLES):
        raise BindingError(f"a swizzle is four of r, g, b, a, 0 and 1, not {swizzle!r}")
    return [_SWIZZLES[letter] for letter in swizzle]


class Texture(_core.Texture):
    """From `Device.texture`. Origins and sizes go x, y, z; arrays have their axes the other way."""

    @property
    def size(self) -> tuple[int, int, int]:
        """Width, height and depth."""
        return self.size_at(0)

    def read(
        self,
        level: int = 0,
        slice: int | None = None,
        *,
        origin: Sequence[int] = (),
        size: Sequence[int] | None = None,
        aspect: Aspect = "all",
    ) -> npt.NDArray[Any]:
        """A copy of a level: of all slices, or of one. Wait for the work that writes it first."""
        format = format_named(self.format)
        start, whole = _triple(origin, 0) or (), self.size_at(level)
        size = _triple(size, 1) or [max(end - first, 0) for first, end in zip(start, whole)]
        # What does not fit is refused below, and should not be allocated first.
        width, height, depth = (max(min(pair), 0) for pair in zip(size, whole))
        lengths = {
            "slices": self.slices,
            "depth": depth,
            "height": math.ceil(height / format.block),
            "width": math.ceil(width / format.block),
        }
        dtype, channels = _element(format, aspect)
        shape = [lengths[axis] for axis in self._axes(slice)] + [channels] * (channels > 1)
        array = np.empty(shape, dtype)
        self._each_slice(array, slice, True, level=level, origin=start, size=size, aspect=aspect)
        return array

    def write(
        self,
        texels: npt.ArrayLike,
        level: int = 0,
        slice: int | None = None,
        *,
        origin: Sequence[int] = (),
        aspect: Aspect = "all",
    ) -> None:
        """Overwrites as much of a level as the array covers: in all slices, or in one."""
        format = format_named(self.format)
        array = np.ascontiguousarray(texels)
        extents = _extents(array, self._axes(slice), format, aspect)
        if extents.get("slices", self.slices) != self.slices:
            raise BindingError(
                f"the array has {len(array)} slices, and the texture has {self.slices}; "
                "name a slice to write only one"
            )
        start = _triple(origin, 0) or ()
        size = [extents.get(axis, 1) for axis in ("width", "height", "depth")]
        # The last blocks of a compressed level may reach past its edge.
        for axis, (first, end) in enumerate(zip(start[:2], self.size_at(level))):
            if 0 < first + size[axis] - end < format.block:
                size[axis] = end - first
        self._each_slice(array, slice, False, level=level, origin=start, size=size, aspect=aspect)

    def view(
        self,
        format: str | None = None,
        *,
        type: TextureType | None = None,
        first_level: int = 0,
        levels: int | None = None,
        first_slice: int = 0,
        slices: int | None = None,
        swizzle: str = "rgba",
    ) -> "Texture":
        """The same texels in another format or type, or some of them."""
        fields = {"format": format, "type": type, "swizzles": _swizzles(swizzle)}
        ranges = {"first_level": first_level, "first_slice": first_slice}
        return Texture(self._view({**fields, **ranges, "levels": levels, "slices": slices}))

    def generate_mipmaps(self) -> None:
        """Filters each level from the one before it, on the device's own queue, and waits."""
        self.device.queue().commands().generate_mipmaps(self).commit().wait()

    def _axes(self, slice: int | None) -> tuple[str, ...]:
        return tuple(axis for axis in _AXES[self.type] if axis != "slices" or slice is None)

    def _each_slice(
        self, array: npt.NDArray[Any], slice: int | None, to_host: bool, **place: Any
    ) -> None:
        parts = enumerate(array) if "slices" in self._axes(slice) else [(slice or 0, array)]
        for index, part in parts:
            self._transfer(part.reshape(-1).view(np.uint8), {**place, "slice": index}, to_host)

    def __repr__(self) -> str:
        size = "x".join(map(str, self.size))
        return f"<anymetal.Texture {self.type} {size} {self.format} on {self.device.name}>"


class Sampler(_core.Sampler):
    """`filter` sets both `min_filter` and `mag_filter`; `address` is one mode, or one an axis."""

    def __init__(
        self,
        filter: Filter = "nearest",
        *,
        min_filter: Filter | None = None,
        mag_filter: Filter | None = None,
        mip_filter: Literal["notMipmapped", "nearest", "linear"] = "notMipmapped",
        address: Address | Sequence[Address] = "clampToEdge",
        border: Literal["transparentBlack", "opaqueBlack", "opaqueWhite"] = "transparentBlack",
        compare: Compare = "never",
        normalized: bool = True,
        min_lod: float = 0,
        max_lod: float = math.inf,
        max_anisotropy: int = 1,
    ) -> None:
        modes = [address] * 3 if isinstance(address, str) else list(address)
        super().__init__(
            {
                "min_filter": min_filter or filter,
                "mag_filter": mag_filter or filter,
                "mip_filter": mip_filter,
                "address": modes + ["clampToEdge"] * (3 - len(modes)),
                "border": border,
                "compare": compare,
                "is_normalized": normalized,
                "min_lod": min_lod,
                "max_lod": max_lod,
                "max_anisotropy": max_anisotropy,
            }
        )


def _usage(usage: Iterable[str] | None) -> dict[str, bool] | None:
    if usage is None:
        return None
    names = {usage} if isinstance(usage, str) else set(usage)
    if unknown := sorted(names - set(_USAGES)):
        raise BindingError(f"usage cannot be {unknown[0]!r}; use some of {', '.join(_USAGES)}")
    return {field: name in names for name, field in _USAGES.items()}


def make_texture(
    device: _core.Device,
    texels: npt.ArrayLike | None = None,
    format: str | None = None,
    *,
    shape: Sequence[int] | None = None,
    type: TextureType | None = None,
    levels: int | Literal["all"] = 1,
    samples: int = 1,
    storage: Storage | Literal["memoryless"] = "shared",
    usage: Iterable[Usage] | None = None,
    swizzle: str = "rgba",
    buffer: _core.Buffer | None = None,
    row: int | None = None,
    label: str = "",
) -> Texture:
    """`Device.texture`."""
    type = type or ("2D" if samples == 1 else "2DMultisample")
    axes = _axes(type)
    array = None if texels is None else np.asarray(texels)
    if array is not None:
        format = format or _default_format(array, len(axes))
        extents = _extents(array, axes, format_named(format))
    elif shape is None:
        raise BindingError("a texture needs an array of texels, or a shape")
    if shape is not None:
        if len(shape) != len(axes):
            raise BindingError(f"a {type} texture has the shape ({', '.join(axes)}), not {shape}")
        block = format_named(format).block if format else 1
        if array is not None and any(
            not 0 <= extents[axis] - length < (block if axis in ("width", "height") else 1)
            for axis, length in zip(axes, shape)
        ):
            raise BindingError(f"an array of shape {array.shape} does not fill the shape {shape}")
        extents = dict(zip(axes, shape))
    size = [extents.get(axis, 1) for axis in ("width", "height", "depth")]
    layers, extra = divmod(extents.get("slices", 1), 6 if type.startswith("cube") else 1)
    if extra:
        raise BindingError(f"a {type} texture has 6 slices for each cube, not {extents['slices']}")
    fields = {
        "type": type,
        "format": format,
        "size": size,
        "layers": layers,
        "levels": int(max(size)).bit_length() if levels == "all" else levels,
        "samples": samples,
        "storage": "private" if storage == "memoryless" else storage,
        "is_memoryless": storage == "memoryless",
        "usage": _usage(usage),
        "swizzles": _swizzles(swizzle),
    }
    if row is not None and buffer is None:
        raise BindingError("row is for a texture over a buffer; name the buffer too")
    texture = Texture(_core._texture(device, fields, buffer, row))
    texture.label = label
    if array is not None:
        texture.write(array)
    return texture


def copy_texels(
    commands: _core.CommandBuffer,
    source: Texture | _core.Buffer,
    destination: Texture | _core.Buffer,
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
    aspect: Aspect = "all",
) -> _core.CommandBuffer:
    """`CommandBuffer.copy_texels`."""
    region = {"level": level, "slice": slice, "origin": _triple(origin, 0), "size": size}
    moved = {"level": to_level, "slice": to_slice, "origin": _triple(to_origin, 0)}
    moved = {name: value for name, value in moved.items() if value is not None}
    both = isinstance(source, Texture) and isinstance(destination, Texture)
    if (row or image or aspect != "all") if both else moved:
        raise BindingError(
            "row, image and aspect are for a copy with a buffer, and to_level, to_slice and "
            "to_origin for one between textures"
        )
    place = {**region, "row": row, "image": image, "aspect": aspect}
    _core._copy_texels(commands, source, place, destination, {**place, **moved})
    return commands
