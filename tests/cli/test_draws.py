"""`anymetal run` with a fragment function."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

SOURCE = """\
#include <metal_stdlib>
using namespace metal;

struct Quad { float4 position [[position]]; float2 at [[user(place)]]; };
fragment half4 mirror(Quad in [[stage_in]], texture2d<half> image, constant float& by) {
  return by * image.sample(sampler(), float2(1 - in.at.x, in.at.y));
}

fragment float4 invert(float4 below [[color(0)]]) { return 1 - below; }

struct Corner { float3 place [[attribute(0)]]; float shade [[attribute(3)]]; };
struct Shaded { float4 position [[position]]; float shade [[flat]]; };
vertex Shaded place(Corner in [[stage_in]], constant float& by) {
  return {float4(in.place, 1), by * in.shade};
}
fragment float4 shade(Shaded in [[stage_in]], constant float& by) { return by * in.shade; }
"""


@pytest.fixture
def pixels(anymetal, rng):
    Path("d.metal").write_text(SOURCE)
    pixels = rng.integers(0, 256, (37, 45, 4), np.uint8)
    Image.fromarray(pixels).save("a.png")
    return pixels


def test_a_fragment_function_alone_filters_an_image(anymetal, pixels):
    anymetal("run d.metal --fragment mirror --arg image=a.png --arg by=1 --image b.png")
    np.testing.assert_array_equal(Image.open("b.png"), pixels[:, ::-1])


def test_a_launch_file_draws_over_an_image(anymetal, pixels):
    Path("in").mkdir()
    launch = {"file": "../d.metal", "fragment": "invert", "target": "../a.png", "image": "b.png"}
    Path("in/l.json").write_text(json.dumps(launch))
    assert anymetal.json("run in/l.json")["outputs"]["color(0)"]["shape"] == [37, 45, 4]
    np.testing.assert_array_equal(Image.open("in/b.png"), 255 - pixels)


def test_a_mesh_with_indices_and_depth(anymetal, pixels):
    left = [[0, 3, 0.25], [0, -3, 0.25], [-9, 0, 0.25]]
    whole = [[-1, -1, 0.5], [3, -1, 0.5], [-1, 3, 0.5]]
    np.save("p.npy", np.float32(whole + left))
    np.save("s.npy", np.float32([[5]] * 3 + [[7]] * 3))
    np.save("i.npy", np.uint16([[3, 4, 5], [0, 1, 2]]))
    line = "run d.metal --vertex place --fragment shade --target zeros:r32Float:6x3 --image b.npy"
    line += " --arg place=p.npy --arg shade=s.npy --arg by=2"
    for more, left in [("", 28), ("--indices i.npy", 20), ("--indices i.npy --depth less", 28)]:
        anymetal(f"{line} {more}")
        np.testing.assert_array_equal(np.load("b.npy"), [[left] * 3 + [20] * 3] * 3)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("run --image b.png", 2, "has 3 fragment functions; name one, as in --fragment mirror"),
        ("run --fragment invert", 2, "--target is missing"),
        ("run --fragment invert --grid 4", 2, "are for a kernel"),
        ("run --kernel invert --grid 4 --threadgroup 4", 2, "draw with it"),
        ("run --fragment invert --vertices 6", 2, "--vertex is missing"),
        ("run --fragment shade --target a.png", 2, "takes `float shade`"),
        ("run --fragment shade --vertex place --target a.png", 1, "the attribute 'place' needs"),
        ("run --fragment mirror --arg image=a.png", 1, "fragment function 'mirror' is missing"),
        ("bench --fragment invert --target a.png", 2, "bench times kernels"),
    ],
)
def test_refusals(anymetal, pixels, line, status, message):
    assert message in anymetal(line, "d.metal", status=status).stderr
