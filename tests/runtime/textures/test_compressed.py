"""BC1 to BC7 against Pillow's decoder, on random blocks."""

import numpy as np
import pytest
from PIL import Image

from runtime.textures.texels import FORMATS, fill, run, same_bytes, seen


def by_pillow(blocks, number, mode, variant=""):
    size = (4 * blocks.shape[1], 4 * blocks.shape[0])
    image = Image.frombytes(mode, size, blocks.tobytes(), "bcn", (number, variant))
    return np.atleast_3d(np.asarray(image)).astype(float)


def random_blocks(rng, format, rows=16, columns=16):
    return rng.integers(0, 256, (rows, columns, FORMATS[format].size), np.uint8)


# Pillow rounds down, and has 8 bits for every format.
@pytest.mark.parametrize(
    ("format", "mode"),
    [
        ("bc1_rgba", "RGBA"),
        ("bc2_rgba", "RGBA"),
        ("bc3_rgba", "RGBA"),
        ("bc4_rUnorm", "L"),
        ("bc5_rgUnorm", "RGB"),
    ],
)
def test_blocks_between_two_ends(device, rng, format, mode):
    blocks = random_blocks(rng, format)
    texels = 255 * seen(device.texture(blocks, format))[..., : len(mode)]
    np.testing.assert_allclose(texels, by_pillow(blocks, int(format[2]), mode) + 0.5, 0, 0.51)


def test_signed_blocks(device, rng):
    blocks = random_blocks(rng, "bc5_rgSnorm")
    blocks[blocks == 128] = 129  # Pillow lets an end of -128 stand for less than -1.
    texels = seen(device.texture(blocks, "bc5_rgSnorm"))
    expected = np.maximum(by_pillow(blocks, 5, "RGB", "BC5S")[..., :2] - 128, -127)
    np.testing.assert_allclose(127 * texels[..., :2], expected, 0, 1.01)
    red = seen(device.texture(blocks[..., :8], "bc4_rSnorm"))
    np.testing.assert_array_equal(red[..., 0], texels[..., 0])


def test_bc7_in_every_mode_and_partition(device, rng):
    blocks = random_blocks(rng, "bc7_rgbaUnorm", 16, 64)
    modes, partitions = np.arange(16)[:, None] % 8, np.arange(64)
    heads = blocks.view("<u2")[..., 0]
    heads[:] = (heads.astype(int) << 7 | partitions << 1 | 1) << modes & 0xFFFF
    texels = np.rint(255 * seen(device.texture(blocks, "bc7_rgbaUnorm")))
    np.testing.assert_array_equal(texels, by_pillow(blocks, 7, "RGBA"))


# Pillow loses the sign of an endpoint that is stored as a difference, unless it has 16 bits.
@pytest.mark.parametrize(
    ("format", "variant", "modes"),
    [("bc6H_rgbuFloat", "BC6H", range(32)), ("bc6H_rgbFloat", "BC6HS", (3, 15, 30))],
)
def test_bc6(device, rng, format, variant, modes):
    blocks = random_blocks(rng, format, len(modes), 48)
    blocks[..., 0] = blocks[..., 0] & 0xE0 | np.uint8(modes)[:, None]
    texels = seen(device.texture(blocks, format))
    assert (texels[..., 3] == 1).all()
    expected = by_pillow(blocks, 6, "RGB", variant)
    np.testing.assert_allclose(255 * texels[..., :3].clip(0, 1), expected + 0.5, 0, 0.8)


def test_blits_are_decoded_too(device, rng):
    whole = device.texture(shape=(2, 21, 27), format="bc3_rgba", type="2DArray", levels=2)
    blocks = fill(rng, whole, 1)[1]
    face = whole.view(type="2D", first_level=1, first_slice=1)
    patch = random_blocks(rng, "bc3_rgba", 2, 3)
    copy = device.texture(shape=(10, 13), format="bc3_rgba")
    commands = device.queue().commands("concurrent")
    commands.copy_texels(device.buffer(patch), face, origin=(4, 4)).commit().wait()
    run(device, lambda c: c.copy_texels(face, copy))
    blocks[1:, 1:] = patch
    same_bytes(copy.read(), blocks)
    for texture in (face, copy):
        expected = by_pillow(blocks, 3, "RGBA")[:10, :13]
        np.testing.assert_allclose(255 * seen(texture), expected, 0, 1.01)
