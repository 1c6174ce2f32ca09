"""Copies of texels, and mipmaps."""

import numpy as np
import pytest

import anymetal as am
from runtime.textures.texels import fill, noise_like, run, same_bytes


@pytest.mark.parametrize("format", ["r8Uint", "rg8Uint", "rgba8Uint", "rgba32Uint"])
def test_between_textures(device, rng, format):
    source = device.texture(shape=(5, 20, 23), format=format, type="3D")
    target = device.texture(shape=(12, 42, 50), format=format, type="3D", levels=2)
    texels, expected = fill(rng, source), fill(rng, target, 1)
    for size in [(23, 20, 5), (1, 1, 1), (4, 3, 2), *rng.integers(1, [23, 20, 5], (4, 3))]:
        start = rng.integers(0, np.subtract([24, 21, 6], size))
        end = rng.integers(0, np.subtract([26, 22, 7], size))
        commands = device.queue().commands()
        commands.copy_texels(source, target, origin=start, size=size, to_level=1, to_origin=end)
        commands.commit().wait()
        there, here = (tuple(map(slice, at, at + size))[::-1] for at in (end, start))
        expected[there] = texels[here]
        same_bytes(target.read(1), expected)


def test_within_one_texture(device, rng):
    texture = device.texture(shape=(2, 30, 8), type="2DArray")
    expected = fill(rng, texture)
    run(device, lambda c: c.copy_texels(texture, texture, size=(4, 30), to_origin=(4, 0)))
    expected[0, :, 4:] = expected[0, :, :4]
    run(device, lambda c: c.copy_texels(texture, texture, to_slice=1))
    same_bytes(texture.read(), expected[[0, 0]])


@pytest.mark.parametrize(
    ("format", "aspect"),
    [
        ("rg16Uint", "all"),
        ("depth16Unorm", "depth"),
        ("depth32Float_stencil8", "depth"),
        ("depth32Float_stencil8", "stencil"),
    ],
)
def test_to_and_from_buffers(device, rng, format, aspect):
    texture = device.texture(shape=(21, 9), format=format, storage="private")
    before = fill(rng, texture)
    expected = texture.read(aspect=aspect)
    rows = noise_like(rng, expected[:19])
    place = {"origin": (2, 1), "size": (6, 19), "row": rows[0].nbytes, "aspect": aspect}
    other = device.buffer(np.zeros_like(rows))
    run(
        device,
        lambda c: c.copy_texels(device.buffer(rows), texture, **place).copy_texels(
            texture, other, **place
        ),
    )
    expected[1:20, 2:8] = rows[:, :6]
    same_bytes(texture.read(aspect=aspect), expected)
    rows[:, 6:] = 0
    same_bytes(other.read(), rows)
    for name in set(before.dtype.names or ()) - {aspect}:
        same_bytes(texture.read(aspect=name), before[name].copy())


def test_refused_blits(device):
    def texture(**options):
        return device.texture(**{"shape": (8, 8)} | options)

    plain, buffer = texture(), device.buffer(256)
    foreign = am.Device("cpu", threads=1).texture(shape=(8, 8))
    for source, target, options, message in [
        (plain, texture(format="rg8Unorm"), {}, "a blit converts nothing"),
        (plain, texture(samples=2), {}, "they have 1 and 2 samples"),
        (plain, texture(shape=(8, 7)), {}, "cannot copy to .* does not fit"),
        (plain, plain, {"size": (4, 4), "to_origin": (3, 3)}, "overlap"),
        (plain, texture(storage="memoryless"), {}, "it is memoryless"),
        (plain, foreign, {}, "another device"),
        (plain, texture(), {"row": 64}, "are for a copy with a buffer"),
        (plain, buffer.view(4), {}, "takes 256 bytes of memory, and 252 are given"),
        (plain, buffer, {"row": 2**63}, "and 256 are given"),
        (plain, buffer.view(2), {"size": (2, 2)}, "a multiple of 4 bytes, not 2"),
        (buffer, plain, {"row": 28}, "rows of 28 bytes do not suit"),
        (plain, buffer.read_only(), {}, "read-only"),
        (buffer, device.buffer(256), {}, "no texels"),
    ]:
        with pytest.raises(am.BindingError, match=message):
            device.queue().commands().copy_texels(source, target, **options)
    for options, message in [
        ({}, "only 1 level"),
        *[({"format": f, "levels": 2}, "filtered") for f in ("r8Uint", "bc1_rgba", "depth16Unorm")],
    ]:
        with pytest.raises(am.BindingError, match=message):
            texture(**options).generate_mipmaps()


def halved(texels, axes):
    """The mean over the area under each texel of the next level."""
    for axis in axes:
        large = texels.shape[axis]
        small = max(large // 2, 1)
        fine = np.moveaxis(texels, axis, -1).repeat(small, -1)
        texels = np.moveaxis(fine.reshape(*fine.shape[:-1], small, large).mean(-1), -1, axis)
    return texels


@pytest.mark.parametrize(
    ("type", "shape", "axes"),
    [
        ("2D", (13, 38), (0, 1)),
        ("2DArray", (3, 1, 9), (1, 2)),
        ("cubeArray", (12, 6, 6), (1, 2)),
        ("3D", (11, 4, 7), (0, 1, 2)),
    ],
)
def test_mipmaps_average_areas(device, rng, type, shape, axes):
    expected = rng.random((*shape, 2), np.float32)
    texture = device.texture(expected, type=type, levels="all")
    device.queue().commands("concurrent").generate_mipmaps(texture).commit().wait()
    for level in range(1, texture.levels):
        expected = halved(expected, axes)
        np.testing.assert_allclose(texture.read(level), expected, 1e-5)
    assert texture.size_at(level) == (1, 1, 1)


def test_mipmaps_of_srgb_average_light(device, rng):
    codes = rng.integers(0, 256, (9, 14, 4), np.uint8)
    texture = device.texture(codes, "bgra8Unorm_srgb", levels=2)
    texture.generate_mipmaps()
    x = codes / 255
    light = halved(np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4), (0, 1))
    expected = np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)
    expected[..., 3] = halved(x, (0, 1))[..., 3]
    np.testing.assert_allclose(texture.read(1), 255 * expected, 0, 0.51)
