"""AIR's operations on textures give what the same calls give in source."""

import numpy as np
import pytest

import anymetal as am
from frontend.air.writer import buffer, thread_input
from stdlib.harness import kernel

T, S = "ptr addrspace(1) %t", "ptr addrspace(2) %s"
UV, XY = "<2 x float> %uv", "<2 x i32> %xy"
OFFSET = "i1 true, <2 x i32> <i32 1, i32 -2>"
TEXEL = "{ <4 x float>, i8 }"
# Linear with mips, repeating along s and clamped to zero along t.
STATE = 0x7BFF0000084A42
CONSTANT = (
    "sampler(filter::linear, mip_filter::linear, s_address::repeat, t_address::clamp_to_zero)"
)

CASES = {
    "bias": (
        "texture2d",
        f"{TEXEL} @air.sample_texture_2d.v4f32({T}, {S}, {UV}, {OFFSET}, i1 false, float 0.5, "
        "float 0.75, i32 0)",
        "t.sample(s, uv, bias(0.5), min_lod_clamp(0.75), int2(1, -2))",
    ),
    "level": (
        "texture2d_array",
        f"{TEXEL} @air.sample_texture_2d_array.v4f32({T}, ptr addrspace(2) @__air_sampler_state, "
        f"{UV}, i32 1, {OFFSET}, i1 true, float 1.25, float 0.0, i32 0)",
        f"t.sample({CONSTANT}, uv, 1, level(1.25), int2(1, -2))",
    ),
    "gradient": (
        "texture2d",
        f"{TEXEL} @air.sample_texture_2d_grad.v4f32({T}, {S}, {UV}, {UV}, "
        f"<2 x float> zeroinitializer, float 0.0, {OFFSET}, i32 0)",
        "t.sample(s, uv, gradient2d(uv, 0), int2(1, -2))",
    ),
    "cube": (
        "texturecube",
        f"{TEXEL} @air.sample_texture_cube.v4f32({T}, {S}, <3 x float> %uvu, i1 false, float 0.0, "
        "float 0.0, i32 0)",
        "t.sample(s, uv.xyx)",
    ),
    "compare": (
        "depth2d",
        f"{{ float, i8 }} @air.sample_compare_depth_2d.f32({T}, {S}, i32 1, {UV}, float 0.5, "
        f"{OFFSET}, i1 false, float 0.0, float 0.0, i32 0)",
        "t.sample_compare(s, uv, 0.5, int2(1, -2))",
    ),
    "gather": (
        "texture2d",
        f"{TEXEL} @air.gather_texture_2d.v4f32({T}, {S}, {UV}, {OFFSET}, i32 2, i32 0)",
        "t.gather(s, uv, int2(1, -2), component::z)",
    ),
    "read": (
        "texturecube",
        f"{TEXEL} @air.read_texture_cube.v4f32({T}, {XY}, i32 4, i32 1, i32 0)",
        "t.read(xy, 4, 1)",
    ),
    "later read": (
        "depth2d",
        f"{{ float, i8 }} @air.read_depth_2d.f32({T}, ptr addrspace(2) %reader, i32 1, {XY}, "
        "<2 x i32> zeroinitializer, i32 1, i32 0)",
        "t.read(xy, 1)",
    ),
    "size": ("texture2d", f"i32 @air.get_height_texture_2d({T}, i32 1)", "t.get_height(1)"),
}


def described(kind, type, access=""):
    access = access and f'!"air.{access}", '
    return (
        f'!"air.{kind}", !"air.location_index", i32 0, i32 1, {access}'
        f'!"air.arg_type_name", !"{type}", !"air.arg_name", !"{kind[0]}"'
    )


def code_for(call, part=0, state=STATE):
    type, _, rest = call.partition(" @")
    name, _, operands = rest.rstrip(")").partition("(")
    types = []
    for operand in operands.replace("<i32 1, i32 -2>", "0").split(", "):
        types.append(operand.rpartition(" ")[0])
    value = type.strip("{ }").split(", ")[part]
    return f"""
        @__air_sampler_state = internal addrspace(2) constant i64 {state}
        define void @k({T}, {S}, ptr addrspace(1) %x, i32 %i) {{
          %at = getelementptr <4 x float>, ptr addrspace(1) %x, i32 %i
          %uv = load <2 x float>, ptr addrspace(1) %at
          %uvu = shufflevector {UV}, <2 x float> poison, <3 x i32> <i32 0, i32 1, i32 0>
          %xy = fptoui {UV} to <2 x i32>
          %reader = call ptr addrspace(2) @air.get_read_sampler()
          %r = call {call}
          %v = {f"extractvalue {type} %r, {part}" if "{" in type else f"freeze {type} %r"}
          store {value} %v, ptr addrspace(1) %at
          ret void
        }}
        declare ptr addrspace(2) @air.get_read_sampler()
        declare {type} @{name}({", ".join(types)})"""


def arguments_for(name):
    texture = described("texture", f"{name}<float, sample>", "sample")
    return [texture, described("sampler", "sampler"), buffer("x", 0, "float4"), thread_input()]


@pytest.mark.parametrize("name, call, same", CASES.values(), ids=CASES)
def test_an_operation_is_the_member_function(device, load, rng, name, call, same):
    type = {"texture2d_array": "2DArray", "texturecube": "cube"}.get(name, "2D")
    format = "depth32Float" if name == "depth2d" else "rgba32Float"
    shape = (6, 8, 8) if type != "2D" else (7, 9)
    texture = device.texture(format=format, shape=shape, type=type, levels=3)
    for level in range(3):
        texture.write(rng.random(texture.read(level).shape, np.float32), level)
    sampler = am.Sampler("linear", mip_filter="linear", address="mirrorRepeat", compare="less")
    source = f"""
        kernel void test({name}<float> t, sampler s, device float4* x,
                         uint i [[thread_position_in_grid]]) {{
          const float2 uv = x[i].xy;
          const uint2 xy(uv);
          const auto result = {same};
          *(device remove_cv_t<decltype(result)>*)&x[i] = result;
        }}"""
    given = np.float32(rng.random((45, 4)) ** 2 * 3)
    results = [given.copy(), given.copy()]
    loaded = load(code_for(call), arguments_for(name)).kernel("k")
    for built, x in zip([loaded, kernel(device, source)], results):
        built.run([texture, sampler, x], grid=45, threadgroup=32)
    assert not np.array_equal(results[0], given)
    np.testing.assert_array_equal(results[0].view(np.uint32), results[1].view(np.uint32))


def test_writing_and_an_atomic_operation(device, load, rng):
    code = f"""
        define void @k({T}, <2 x i32> %xy) {{
          %old = call <4 x i32> @air.atomic_fetch_max_explicit_texture_2d_array.s.v4i32(
              {T}, {XY}, i32 0, <4 x i32> splat (i32 -5), i32 0, i32 3)
          %short = trunc {XY} to <2 x i16>
          call void @air.write_texture_2d_array.i16.s.v4i32(
              {T}, <2 x i16> %short, i16 1, <4 x i32> %old, i16 0, i32 3)
          ret void
        }}
        declare <4 x i32> @air.atomic_fetch_max_explicit_texture_2d_array.s.v4i32(
            ptr addrspace(1), <2 x i32>, i32, <4 x i32>, i32, i32)
        declare void @air.write_texture_2d_array.i16.s.v4i32(
            ptr addrspace(1), <2 x i16>, i16, <4 x i32>, i16, i32)"""
    given = rng.integers(-20, 20, (2, 5, 9), np.int32)
    texture = device.texture(given, type="2DArray")
    bound = described("texture", "texture2d_array<int, read_write>", "read_write")
    built = load(code, [bound, thread_input(type_="uint2")]).kernel("k")
    built.run([texture], grid=(9, 5), threadgroup=(8, 4))
    np.testing.assert_array_equal(texture.read(), [np.maximum(given[0], -5), given[0]])


@pytest.mark.parametrize(
    "code, message",
    [
        (code_for(CASES["level"][1], part=1), "'air.sample_texture_2d_array.v4f32' is not"),
        (code_for(CASES["level"][1].replace("i32 0)", "i32 0, i32 0)")), "'air.sample_texture"),
        (code_for(CASES["level"][1], state=STATE ^ 3 << 9), "a bicubic filter"),
    ],
    ids=["residency", "operands", "sampler"],
)
def test_what_is_unknown_is_refused(load, code, message):
    with pytest.raises(am.CompileError, match=message):
        load(code, arguments_for("texture2d_array")).kernel("k")
