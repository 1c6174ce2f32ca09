"""A reference for texels and sampling, in float64. It knows a format by its name alone."""

import itertools
import math
import re

import numpy as np


def channels_of(format):
    """The letter and the width of each channel, from the lowest bit on."""
    groups = re.findall(r"([rgbaAe]+)(\d+)", format.replace("depth", "r").replace("stencil", "r"))
    return [(letter.lower(), int(bits)) for letters, bits in groups for letter in letters]


def numbers_of(format):
    found = re.search("srgb|Snorm|Float|Uint|Sint|stencil", format)
    return {None: "Unorm", "stencil": "Uint"}.get(found and found[0]) or found[0]


def fields_of(format, texels):
    """Each channel's integer by its letter, for texels given as rows of bytes."""
    bits = np.unpackbits(texels, axis=-1, bitorder="little").astype(np.int64)
    fields, start = {}, 0
    for letter, width in channels_of(format):
        fields[letter] = bits[..., start : start + width] @ (1 << np.arange(width))
        start += width
    return fields


def small_float(field, width):
    fraction = {32: 23, 16: 10}.get(width, width - 5)
    bias = 127 if width == 32 else 15
    exponent, mantissa = field >> fraction & 2 * bias + 1, field & (1 << fraction) - 1
    value = (mantissa / 2**fraction + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) - bias)
    value = np.where(exponent > 2 * bias, np.where(mantissa, np.nan, np.inf), value)
    return np.where((width >= 16) & (field >> width - 1 == 1), -value, value)


def decode(format, texels):
    numbers, fields = numbers_of(format), fields_of(format, texels)
    colors = np.zeros((*texels.shape[:-1], 4)) + [0, 0, 0, 1]
    for letter, width in channels_of(format):
        field = fields[letter]
        signed = field - (field >> width - 1 << width)
        if letter == "e":
            continue
        if "e" in fields:
            value = field * 2.0 ** (fields["e"] - 24)
        elif numbers == "Float":
            value = small_float(field, width)
        elif numbers == "Snorm":
            value = np.maximum(signed / (2 ** (width - 1) - 1), -1)
        elif numbers in ("Uint", "Sint"):
            value = field if numbers == "Uint" else signed
        else:
            value = field / (2**width - 1)
            if numbers == "srgb" and letter != "a":
                value = np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)
        colors[..., "rgba".index(letter)] = value
    return colors


def written(format, colors):
    """Each channel's integer after a kernel's write. For sRGB it is not rounded yet."""
    numbers, fields = numbers_of(format), {}
    if "e5" in format:
        kept = np.clip(np.nan_to_num(colors[:, :3]), 0, 65408)
        exponent = np.maximum(np.frexp(np.maximum(kept.max(axis=1), 2.0**-30))[1] + 15, 0)
        counts = np.floor(kept * 2.0 ** (24 - exponent[:, None]))
        return dict(zip("rgbe", [*counts.T, exponent]))
    for letter, width in channels_of(format):
        x, most = colors[:, "rgba".index(letter)], 2**width - 1
        if numbers == "Float" and width == 32:
            field = x.astype(np.float32).view(np.uint32)
        elif numbers == "Float":
            codes = small_float(np.arange((31 << min(width - 5, 10)) + 1), width)
            field = np.searchsorted(codes, np.abs(x), side="right") - 1
            field = field + (np.signbit(x) << 15) if width == 16 else np.where(x > 0, field, 0)
        elif numbers == "Snorm":
            field = np.rint(np.clip(np.nan_to_num(x), -1, 1) * (most // 2)) % 2**width
        elif numbers == "Sint":
            field = np.clip(x, -1 - most // 2, most // 2) % 2**width
        elif numbers == "Uint":
            field = np.minimum(x, most)
        elif numbers == "srgb" and letter != "a":
            x = np.clip(np.nan_to_num(x), 0, 1)
            field = most * np.where(x < 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)
        else:
            field = np.rint(np.clip(np.nan_to_num(x), 0, 1) * most)
        fields[letter] = field
    return fields


BORDERS = {"transparentBlack": 0, "opaqueBlack": np.array([0, 0, 0, 1]), "opaqueWhite": 1}
COMPARISONS = {
    "never": lambda a, b: False,
    "less": np.less,
    "equal": np.equal,
    "lessEqual": np.less_equal,
    "greater": np.greater,
    "notEqual": np.not_equal,
    "greaterEqual": np.greater_equal,
    "always": lambda a, b: True,
}
# The outward axis of each face of a cube, and the directions of s and of t.
FACES = np.array(
    [
        [[1, 0, 0], [0, 0, -1], [0, -1, 0]],
        [[-1, 0, 0], [0, 0, 1], [0, -1, 0]],
        [[0, 1, 0], [1, 0, 0], [0, 0, 1]],
        [[0, -1, 0], [1, 0, 0], [0, 0, -1]],
        [[0, 0, 1], [1, 0, 0], [0, -1, 0]],
        [[0, 0, -1], [-1, 0, 0], [0, -1, 0]],
    ]
)


def on_cube(direction, face=None):
    face = np.argmax(FACES[:, 0] @ direction) if face is None else face
    out, s, t = FACES[face] @ direction
    return face, np.array([s, t]) / out / 2 + 0.5


class Reference:
    """Each level has the shape (slices, ..., width, 4). `state` is as `Sampler` takes it."""

    def __init__(self, levels, is_cube, state):
        self.levels, self.is_cube, self.state = levels, is_cube, state

    def texel(self, images, layer, index):
        index = list(index)
        for axis, (size, mode) in enumerate(zip(images.shape[-2:0:-1], self.state["address"])):
            i = index[axis]
            if mode == "clampToZero" and not 0 <= i < size:
                return np.zeros(4)
            if mode == "clampToBorderColor" and not 0 <= i < size:
                return np.zeros(4) + BORDERS[self.state["border"]]
            i = i % {"repeat": size, "mirrorRepeat": 2 * size}[mode] if "epeat" in mode else i
            if mode.startswith("mirror"):
                i = min(i, 2 * size - 1 - i) if mode == "mirrorRepeat" else max(i, -1 - i)
            index[axis] = min(max(i, 0), size - 1)
        return images[(layer, *index[::-1])]

    def cube_texels(self, images, layer, face, index):
        """The texels whose centres lie nearest to that of one in the plane of a face."""
        size = images.shape[1]
        steps = (2 * np.arange(size) + 1) / size - 1
        grid = np.stack([np.ones((size, size)), *np.meshgrid(steps, steps)], axis=-1)
        centres = np.einsum("yxk,fkd->fyxd", grid, FACES)
        point = np.clip([1, *((2 * np.array(index) + 1) / size - 1)], -1, 1) @ FACES[face]
        distances = np.linalg.norm(centres - point, axis=-1)
        beyond = sum(not 0 <= i < size for i in index)
        if beyond == 1:
            distances[face] = 9
        return images[6 * layer : 6 * layer + 6][distances < distances.min() + 1e-9]

    def taps(self, level, layer, at, offset, is_linear, reference):
        """The weight and value of each texel of a filter, with x changing fastest."""
        images = self.levels[level]
        sizes = np.array(images.shape[-2:0:-1])
        if self.is_cube:
            face, at = on_cube(at)
        scale = sizes if self.state.get("normalized", True) else 1
        place = np.rint(at[: len(sizes)] * scale * 256) / 256 - is_linear / 2 + offset[: len(sizes)]
        first = np.floor(place).astype(int)
        for step in itertools.product(range(1 + is_linear), repeat=len(sizes)):
            index = first + step[::-1]
            if self.is_cube:
                index = index if is_linear else np.clip(index, 0, sizes - 1)
                values = self.cube_texels(images, layer, face, index)
            else:
                values = self.texel(images, layer, index)[None]
            if reference is not None:
                values = np.ones_like(values) * COMPARISONS[self.state["compare"]](
                    reference, values[:, :1]
                )
            yield np.prod(1 - np.abs(place - index)) if is_linear else 1, values.mean(axis=0)

    def length_in_texels(self, at, gradient):
        sizes = np.array(self.levels[0].shape[-2:0:-1])
        if self.is_cube:
            face, start = on_cube(at)
            gradient = (on_cube(at + 1e-7 * gradient, face)[1] - start) * 1e7
        return np.linalg.norm(gradient[: len(sizes)] * sizes)

    def sample(self, at, layer, offset, lod=0.0, gradients=None, lowest=0.0, reference=None):
        state, probes = self.state, [at]
        if gradients is not None:
            longer, shorter = sorted(gradients, key=lambda g: -self.length_in_texels(at, g))
            length = self.length_in_texels(at, longer)
            ratio = length / max(self.length_in_texels(at, shorter), 1)
            count = min(max(math.ceil(ratio - 1 / 256), 1), state.get("max_anisotropy", 1))
            probes = [at + longer * ((i + 0.5) / count - 0.5) for i in range(count)]
            lod = math.log2(length / count)
        lod = min(max(lod, lowest, state.get("min_lod", 0)), state.get("max_lod", 99))
        lod = round(lod * 256) / 256
        is_linear = state["min_filter" if lod > 0 else "mag_filter"] == "linear"
        lod = {"notMipmapped": 0, "nearest": math.ceil(lod - 0.5), "linear": lod}[
            state["mip_filter"]
        ]
        lod = min(lod, len(self.levels) - 1)
        return sum(
            (1 - abs(lod - level)) * weight * value / len(probes)
            for level in {math.floor(lod), math.ceil(lod)}
            for probe in probes
            for weight, value in self.taps(level, layer, probe, offset, is_linear, reference)
        )

    def gather(self, at, layer, offset, component, reference=None):
        taps = list(self.taps(0, layer, at, offset, True, reference))
        return [taps[i][1][component] for i in (2, 3, 1, 0)]
