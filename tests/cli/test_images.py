"""`anymetal run` with textures, samplers and PNG images."""

import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

SOURCE = """\
#include <metal_stdlib>
using namespace metal;

kernel void copy(texture2d<float> from, texture2d<float, access::write> to,
                 uint2 at [[thread_position_in_grid]]) {
  to.write(from.read(at), at);
}

kernel void halve(texture2d<float, access::read_write> image,
                  uint2 at [[thread_position_in_grid]]) {
  image.write(image.read(at) / 2, at);
}

struct Layers { array<texture2d_array<uint>, 1> all; };
kernel void sample(texture2d<float> from, sampler how, constant Layers& layers, device float* out) {
  out[0] = from.sample(how, float2(1.25f, 0.5f), level(0)).x;
  out[1] = from.sample(how, float2(0.5f), level(9)).x;
  out[2] = layers.all[0].read(uint2(2, 1), 1).y;
}

kernel void deep(texture3d<float> volume, depth2d<float> depth) {}
"""
COPY = "run t.metal --kernel copy --grid 7,5 --threadgroup 8,4"
HALVE = "t.metal --kernel halve --grid 7,5 --threadgroup 8,4"


@pytest.fixture
def pixels(anymetal, rng):
    Path("t.metal").write_text(SOURCE)
    pixels = rng.integers(0, 256, (5, 7, 4), np.uint8)
    Image.fromarray(pixels).save("a.png")
    return pixels


def png_of(rows, width, depth, color, interlaced=False, chunks=()):
    header = struct.pack(">IIBBBBB", width, 5, depth, color, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    parts = [(b"IHDR", header), *chunks, (b"IDAT", data), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
        for name, body in parts
    )


def copied(anymetal, source, format="rgba8Unorm", out="b.npy"):
    anymetal(f"{COPY} --arg from={source} --arg to=zeros:{format}:7x5 --out to={out}")
    return np.load(out) if out.endswith(".npy") else np.asarray(Image.open(out))


def test_images_in_and_out(anymetal, pixels, device_name, device, monkeypatch):
    monkeypatch.setenv("ANYMETAL_DEVICE", device_name)
    for format in ("rgba8Unorm", "bgra8Unorm", "rgba32Float"):
        np.testing.assert_array_equal(copied(anymetal, "a.png", format, "b.png"), pixels)
    np.testing.assert_array_equal(
        copied(anymetal, "a.png", "bgra8Unorm"), pixels[..., [2, 1, 0, 3]]
    )
    grey = copied(anymetal, "a.png:r32Float", "r8Unorm", "b.png")
    np.testing.assert_array_equal(grey[..., :3], pixels[..., [0, 0, 0]])


def test_srgb_codes_stay_as_they_are(anymetal, pixels):
    light = copied(anymetal, "a.png:bgra8Unorm_srgb", "rgba32Float")[..., :3]
    x = pixels[..., :3] / 255
    expected = np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)
    np.testing.assert_allclose(light, expected, 0, 1e-5)
    again = copied(anymetal, "a.png:rgba8Unorm_srgb", "bgra8Unorm_srgb", "b.png")
    np.testing.assert_array_equal(again, pixels)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB"])
def test_kinds_of_png(anymetal, pixels, mode):
    options = {"transparency": (*pixels[0, 0, :3].tolist(),)} if mode == "RGB" else {}
    Image.fromarray(pixels).convert(mode).save("c.PNG", **options)
    expected = np.asarray(Image.open("c.PNG").convert("RGBA"))
    np.testing.assert_array_equal(copied(anymetal, "c.PNG"), expected)


def test_sixteen_bits_and_gamma_change_no_code(anymetal, pixels, rng):
    codes = rng.integers(0, 65536, (5, 7, 4), np.uint16)
    gamma = [(b"gAMA", struct.pack(">I", 70000))]
    Path("c.png").write_bytes(png_of(codes.astype(">u2"), 7, 16, 6, chunks=gamma))
    np.testing.assert_array_equal(copied(anymetal, "c.png", "rgba16Unorm", "d.png"), codes >> 8)
    np.testing.assert_array_equal(copied(anymetal, "d.png", "rgba16Unorm"), codes)


def test_an_interlaced_png(anymetal, pixels):
    steps = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    rows = [row for y, x, dy, dx in [*steps, (1, 0, 2, 1)] for row in pixels[y::dy, x::dx]]
    Path("c.png").write_bytes(png_of(rows, 7, 8, 6, interlaced=True))
    np.testing.assert_array_equal(copied(anymetal, "c.png"), pixels)


def test_samplers_mipmaps_and_fields_in_a_launch_file(anymetal, pixels, rng):
    Path("in").mkdir()
    row, layers = rng.random((1, 2), np.float32), rng.integers(1, 999, (2, 3, 4, 2), np.uint16)
    np.save("in/row.npy", row)
    np.save("in/layers.npy", layers)
    arguments = {
        "from": "row.npy:mipmaps",
        "how": "linear,repeat,mipNearest",
        "layers": {"all": ["layers.npy:rg16Uint"]},
        "out": "zeros:float32:3",
    }
    launch = {"file": "../t.metal", "kernel": "sample", "grid": 1, "threadgroup": 1}
    Path("in/l.json").write_text(json.dumps(launch | {"args": arguments, "out": {"out": "o.npy"}}))
    anymetal("run in/l.json")
    np.testing.assert_allclose(np.load("in/o.npy"), [row[0, 0], row.mean(), layers[1, 1, 2, 1]])


def test_bench_starts_each_run_from_the_same_texels(anymetal, pixels):
    result = anymetal.json(f"bench {HALVE} --arg image=a.png --try-threadgroup 4,4 --rounds 6")
    assert (result["rejected"], len(result["results"])) == ([], 2)
    result = anymetal(
        f"bench {HALVE} --arg image=a.png --against-grid 7,4 --rounds 6", status=1
    ).stderr
    assert "B's outputs are not A's" in result


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--arg image=cut.png", 1, "cannot read cut.png as a PNG image: the file ends too soon"),
        ("--arg image=text.png", 1, "cannot read text.png as a PNG image: Not a PNG file"),
        ("--arg image=wide.png", 1, "wide.png is 20000x5, and the limit"),
        ("--arg image=none.png", 1, "none.png"),
        ("--arg image=rgb.npy", 1, "3 channels of uint8, and no format of that kind suits"),
        ("--arg image=rgb.npy:r32Float", 1, "a texel of r32Float is 1 of float32"),
        ("--arg image=x.npy", 1, "takes 2 axes"),
        ("--arg image=a.png:rgba9", 2, "the texture 'image' cannot be 'a.png:rgba9'"),
        ("--arg image=a.png:r8Sint", 2, "cannot be converted to r8Sint"),
        ("--arg image=zeros:float32:7x5", 2, "as in zeros:rgba8Unorm:640x480"),
        ("--arg image=zeros:r8Unorm:7", 2, "whose size has 2 extents"),
        ("--arg image=zeros:bc1_rgba:8x8", 2, "takes no texture of bc1_rgba"),
        ("--arg imago=a.png", 1, "did you mean 'image'"),
        ("--arg image=a.png --out image=b.jpg", 2, "end it in .png, .npy or .safetensors"),
        ("--arg image=zeros:r32Uint:7x5 --out image=b.png", 2, "a PNG image cannot hold"),
        ("--kernel deep --arg volume=a.png", 1, "takes a .npy file, not a PNG image"),
        ("--kernel sample --arg how=cubic", 2, "the sampler 'how' cannot have 'cubic'"),
        ("--kernel sample --arg out=a.png", 1, "'out' is not a texture"),
    ],
)
def test_refusals(anymetal, pixels, options, status, message):
    Path("cut.png").write_bytes(Path("a.png").read_bytes()[:90])
    Path("text.png").write_text("not an image at all")
    Path("wide.png").write_bytes(png_of([], 20000, 8, 6))
    np.save("rgb.npy", pixels[..., :3])
    assert message in anymetal(f"run {HALVE} {options}", status=status).stderr
