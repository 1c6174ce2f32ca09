"""Vertex and fragment functions in Apple's libraries."""

import numpy as np
import pytest

import anymetal as am
from frontend.air.writer import Function, buffer, metallib, module


def named(key, type_, name):
    return f'{key}, !"air.arg_type_name", !"{type_}", !"air.arg_name", !"{name}"'


VERTEX = """
  define <{ <4 x float>, i16, [2 x float] }> @v(<4 x float> %p, i16 %i) {
    %a = insertvalue <{ <4 x float>, i16, [2 x float] }> zeroinitializer, <4 x float> %p, 0
    %b = insertvalue <{ <4 x float>, i16, [2 x float] }> %a, i16 %i, 1
    ret <{ <4 x float>, i16, [2 x float] }> %b
  }"""
VERTEX_INPUTS = [
    named('!"air.vertex_input", !"air.location_index", i32 3, i32 1', "float4", "p"),
    named('!"air.vertex_id"', "ushort", "i"),
]
VERTEX_OUTPUTS = [
    named('!"air.position"', "float4", "p"),
    named('!"air.vertex_output", !"user(which)"', "short", "i"),
    named('!"air.clip_distance", !"air.clip_distance_array_size", i32 2', "float", "d"),
]

FRAGMENT = """
  define <{ <2 x half>, float }> @f(<2 x half> %uv, i1 %front, ptr addrspace(1) %count) {
    br i1 %front, label %kept, label %dropped
  dropped:
    call void @air.discard_fragment()
    br label %kept
  kept:
    store i32 1, ptr addrspace(1) %count
    %slope = call <2 x half> @air.dfdx.v2f16(<2 x half> %uv)
    %out = insertvalue <{ <2 x half>, float }> zeroinitializer, <2 x half> %slope, 0
    ret <{ <2 x half>, float }> %out
  }
  declare void @air.discard_fragment()
  declare <2 x half> @air.dfdx.v2f16(<2 x half>)"""
FRAGMENT_INPUTS = [
    named(
        '!"air.fragment_input", !"generated(2uvDv2_Dh)", !"air.centroid", !"air.no_perspective"',
        "half2",
        "uv",
    ),
    named('!"air.front_facing"', "bool", "front"),
    buffer("count", 1, "uint"),
]
FRAGMENT_OUTPUTS = [
    named('!"air.render_target", i32 0, i32 1', "half2", "c"),
    named('!"air.depth", !"air.depth_qualifier", !"air.greater"', "float", "z"),
]


def vertex(inputs=VERTEX_INPUTS, outputs=VERTEX_OUTPUTS):
    return Function("v", module(VERTEX, {"v": inputs}, "vertex", results=outputs), kind=0)


def roles(variables):
    return [(each.role, each.index, each.type.name) for each in variables]


def test_both_stages_are_described_and_reach_machine_code(saved):
    fragment = module(FRAGMENT, {"f": FRAGMENT_INPUTS}, "fragment", results=FRAGMENT_OUTPUTS)
    program = am.Program.load(saved(metallib([vertex(), Function("f", fragment, kind=1)])))
    v, f = program.check("v", device="cpu"), program.check("f", device="cpu")
    assert (v.stage, f.stage) == ("vertex", "fragment")
    assert roles(v.inputs) == [("attribute", 3, "float4"), ("vertex_id", 0, "ushort")]
    assert [each.link_name for each in v.outputs] == ["p", "which", "d"]
    assert [each.type.length for each in v.outputs] == [4, 1, 2]
    assert roles(f.inputs) == [("varying", 0, "half2"), ("front_facing", 0, "bool")]
    assert (f.inputs[0].interpolation, f.inputs[0].sampling) == ("no_perspective", "centroid")
    assert roles(f.outputs) == [("second_color", 0, "half2"), ("depth", 1, "float")]
    assert [parameter.name for parameter in f.parameters] == ["count"]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"outputs": VERTEX_OUTPUTS[:2]}, "malformed"),
        ({"outputs": VERTEX_OUTPUTS[::-1]}, "malformed"),
        (
            {"inputs": [VERTEX_INPUTS[0].replace("i32 3", "i32 31"), VERTEX_INPUTS[1]]},
            r"attribute\(31\)",
        ),
        (
            {"inputs": [VERTEX_INPUTS[0], named('!"air.patch_id"', "ushort", "i")]},
            r"\[\[patch_id\]\], which is not supported",
        ),
    ],
)
def test_a_description_that_does_not_fit_is_an_error(saved, changes, reason):
    with pytest.raises(am.CompileError, match=reason):
        am.Program.load(saved(metallib([vertex(**changes)]))).check("v")


SHADE = """
  define <4 x float> @f(<4 x float> %p, i16 %which) {
    %n = sitofp i16 %which to float
    %out = insertelement <4 x float> %p, float %n, i32 2
    ret <4 x float> %out
  }"""


def test_they_draw(device, saved):
    inputs = [
        named('!"air.position", !"air.center", !"air.no_perspective"', "float4", "p"),
        named('!"air.fragment_input", !"user(which)", !"air.flat"', "short", "n"),
    ]
    result = '!"air.render_target", i32 0, i32 0, !"air.arg_type_name", !"float4"'
    shade = Function("f", module(SHADE, {"f": inputs}, "fragment", results=[result]), kind=1)
    library = device.load(saved(metallib([vertex(), shade])))
    pipeline = device.render_pipeline(
        library.kernel("v"),
        library.kernel("f"),
        colors=["rgba32Float"],
        attributes={3: ("float2", 0)},
        layouts=[8],
    )
    corners = np.float32([[0, 0]] * 3 + [[-1, -1], [3, -1], [-1, 3]])
    image = device.texture(format="rgba32Float", shape=(5, 7))
    device.render(am.RenderPass([image]).draw(pipeline, 6, vertex={0: corners}))
    y, x = np.indices((5, 7)) + 0.5
    np.testing.assert_array_equal(image.read(), np.stack([x, y, 0 * x + 3, 0 * x + 1], -1))
