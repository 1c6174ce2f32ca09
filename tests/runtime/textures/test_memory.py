"""Making textures and views, and the host's reads and writes."""

import numpy as np
import pytest

import anymetal as am
from runtime.textures.texels import FORMATS, fill, noise_like, same_bytes, seen

SHAPES = {
    "1D": (7,),
    "1DArray": (3, 7),
    "2D": (5, 7),
    "2DArray": (3, 5, 7),
    "cube": (6, 5, 5),
    "cubeArray": (12, 5, 5),
    "3D": (3, 5, 7),
    "textureBuffer": (7,),
}


@pytest.mark.parametrize("storage", ["shared", "private"])
def test_every_format_round_trips(device, rng, storage):
    for name in FORMATS.keys() - {"x32_stencil8"}:
        texture = device.texture(shape=(2, 9, 14), format=name, type="2DArray", levels="all")
        texture = device.texture(texture.read(), name, shape=(2, 9, 14), type="2DArray",
                                 levels=4, storage=storage)  # fmt: skip
        assert not any(texture.read(1).tobytes())
        written = [fill(rng, texture, level) for level in range(4)]
        for level, texels in enumerate(written):
            if name == "depth32Float_stencil8" and device.info.apple_gpu:
                texels.view(np.uint8).reshape(-1, 8)[:, 5:] = 0  # Metal keeps no padding.
            same_bytes(texture.read(level).view(np.uint8), texels.view(np.uint8))


@pytest.mark.parametrize("type", SHAPES)
def test_every_type_takes_and_gives_an_array(device, rng, type):
    texels = rng.random((*SHAPES[type], 2), np.float32)
    texture = device.texture(texels, type=type)
    assert (texture.type, texture.format, texture.size[0]) == (type, "rg32Float", texels.shape[-2])
    same_bytes(texture.read(), texels)


@pytest.mark.parametrize("storage", ["shared", "private", "managed"])
def test_regions(device, rng, storage):
    texture = device.texture(shape=(4, 9, 11), format="rg8Uint", type="3D", storage=storage)
    expected = fill(rng, texture)
    for _ in range(6):
        low = rng.integers(0, [11, 9, 4])
        high = rng.integers(low + 1, [12, 10, 5])
        box = tuple(slice(*ends) for ends in zip(low, high))[::-1]
        same_bytes(texture.read(origin=low, size=high - low), expected[box])
        expected[box] = noise_like(rng, expected[box])
        texture.write(expected[box], origin=low)
        same_bytes(texture.read(), expected)


def test_depth_and_stencil_apart(device, rng):
    texture = device.texture(shape=(5, 7), format="depth32Float_stencil8")
    depth, stencil = rng.random((5, 7), np.float32), rng.integers(1, 256, (5, 7), np.uint8)
    texture.write(depth, aspect="depth")
    texture.write(stencil, aspect="stencil")
    same_bytes(texture.read(aspect="depth"), depth)
    same_bytes(texture.read()["stencil"].copy(), stencil)
    same_bytes(texture.view("x32_stencil8").read(aspect="stencil"), stencil)


def test_views_share_texels(device, rng):
    cubes = device.texture(shape=(12, 10, 10), type="cubeArray", levels=3)
    levels = [fill(rng, cubes, level) for level in range(3)]
    array = cubes.view(type="2DArray", first_level=1, first_slice=3, slices=5)
    assert (array.size, array.levels, array.slices) == ((5, 5, 1), 2, 5)
    same_bytes(array.read(1), levels[2][3:8])
    face = array.view(type="2D", first_slice=2, swizzle="bgr1").view(swizzle="a0rg")
    red, green, blue, _ = np.moveaxis(levels[1][5] / 255, -1, 0)
    np.testing.assert_allclose(seen(face), np.dstack([red**0, red * 0, blue, green]), 1e-6)
    words = rng.integers(0, 2**32, (10, 10), np.uint32)
    cubes.view("r32Uint", type="cube", first_slice=6).write(words, slice=1)
    assert cubes.read(slice=7).tobytes() == words.tobytes()


def test_a_texture_over_a_buffer(device, rng):
    memory = rng.random((6, 12), np.float32)
    buffer = device.buffer(memory)
    texture = device.texture(shape=(5, 9), format="r32Float", buffer=buffer.view(48), row=48)
    same_bytes(seen(texture)[..., 0].copy(), memory[1:, :9].copy())
    memory[2:4, 1:4] = rng.random((2, 3))
    texture.write(memory[2:4, 1:4], origin=(1, 1))
    same_bytes(buffer.read(), memory)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": (0, 4)}, "4x0 with 1 layers is empty"),
        ({"shape": (1, 16385)}, "16385x1 is too large: the limit is 16384"),
        ({"shape": (2049, 1, 1), "type": "3D"}, "the limit is 2048"),
        ({"shape": (2049, 1, 1), "type": "2DArray"}, "2049 layers, and the limit is 2048"),
        ({"shape": (6, 4, 5), "type": "cube"}, "square, not 5x4"),
        ({"shape": (12, 4, 4), "type": "cube"}, "1 layer, not 2"),
        ({"shape": (7, 4, 4), "type": "cubeArray"}, "6 slices for each cube, not 7"),
        ({"levels": 4}, "1 to 3 levels, not 4"),
        ({"levels": -1}, "levels must be a whole number"),
        ({"shape": (8,), "type": "1D", "levels": 2}, "1 level, not 2"),
        ({"samples": 8}, "2 or 4 samples, not 8"),
        ({"samples": 4, "type": "2D"}, "1 sample, not 4"),
        ({"samples": 4, "format": "bc1_rgba"}, "cannot have the compressed format bc1_rgba"),
        ({"shape": (2, 2, 2), "type": "3D", "format": "stencil8"}, "depth and stencil are for"),
        ({"shape": (4,), "type": "1D", "storage": "memoryless"}, "cannot be memoryless"),
        ({"format": "x32_stencil8"}, "only for views"),
        ({"format": "rgba8unorm"}, "did you mean 'rgba8Unorm'"),
        ({"type": "2d"}, "type cannot be '2d'"),
        ({"usage": ["read"]}, "usage cannot be 'read'"),
        ({"swizzle": "rgb"}, "a swizzle is four of"),
        ({"shape": None}, "needs an array of texels, or a shape"),
        ({"texels": np.zeros((4, 4, 3), np.uint8)}, "3 channels.*add alpha"),
        ({"texels": np.zeros((4, 4))}, "no pixel format holds float64"),
        ({"texels": np.zeros((4, 4, 4), "f4"), "format": "rgba8Unorm"}, "stored as uint8"),
        ({"texels": np.zeros((4, 4), "u1"), "format": "rg8Unorm"}, r"\(height, width, 2\)"),
        ({"texels": np.zeros((3, 4), "u1")}, "does not fill the shape"),
        ({"row": 16}, "name the buffer too"),
        ({"buffer": 0, "row": 8}, "rows of 8 bytes are too short"),
        ({"buffer": 0, "row": 24}, "a multiple of 16 bytes, not 24"),
        ({"buffer": 0, "row": 48}, "needs 192 bytes, and the buffer has 128"),
        ({"buffer": 4, "row": 16}, "not at offset 4"),
        ({"buffer": 0, "row": 16, "levels": 2}, "with 1 level"),
        ({"buffer": 0, "row": 16, "format": "depth32Float"}, "uncompressed colour format"),
    ],
)
def test_refused_textures(device, options, message):
    if "buffer" in options:
        options = options | {"buffer": device.buffer(128).view(options["buffer"])}
    with pytest.raises((am.BindingError, am.LimitError), match=message):
        device.texture(**{"shape": (4, 4)} | options)


@pytest.mark.parametrize(
    ("options", "use", "message"),
    [
        ({}, lambda t: t.view("r8Unorm"), r"'sky' \(2D, 8x8, rgba8Unorm\) cannot be viewed as r8U"),
        ({"usage": []}, lambda t: t.view("r32Uint"), "needs the usage pixelFormatView"),
        ({}, lambda t: t.view(type="3D"), "cannot be viewed as a 3D"),
        ({}, lambda t: t.view(type="cube"), "a view of 6 slices from 0 on does not fit"),
        ({}, lambda t: t.view(first_level=1), "levels from 1 on does not fit"),
        ({}, lambda t: t.read(1), "has no level 1"),
        ({}, lambda t: t.read(slice=1), "has no slice 1"),
        ({}, lambda t: t.read(origin=(4, 0), size=(5, 2**40)), r"at \(4, 0, 0\) does not fit"),
        ({}, lambda t: t.write(np.zeros((9, 8, 4), "u1")), "8x9 at .* does not fit"),
        ({}, lambda t: t.read(aspect="depth"), "has no depth"),
        ({"format": "bc1_rgba"}, lambda t: t.read(origin=(2, 0)), "cuts through the 4x4 blocks"),
        ({"samples": 4}, lambda t: t.read(), "several samples"),
        ({"storage": "memoryless"}, lambda t: t.read(), "it is memoryless"),
        ({"storage": "memoryless"}, lambda t: t.id, "is memoryless"),
    ],
)
def test_refused_uses(device, options, use, message):
    with pytest.raises(am.BindingError, match=message):
        use(device.texture(shape=(8, 8), label="sky", **options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filter": "cubic"}, "min_filter cannot be 'cubic'; use 'nearest' or 'linear'"),
        ({"max_anisotropy": 17}, "from 1 to 16, not 17"),
        ({"min_lod": float("nan")}, "must be numbers"),
        ({"normalized": False, "address": "repeat"}, "in pixels cannot have the address mode rep"),
        ({"normalized": False, "mip_filter": "linear"}, "cannot have a mip filter"),
        ({"normalized": False, "min_filter": "linear"}, "different filters"),
    ],
)
def test_refused_samplers(options, message):
    with pytest.raises(am.Error, match=message):
        am.Sampler(**options)
