"""From vertices, indices and instances to primitives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import anymetal as am
from render import reference, scenes
from render.stage import SIZE, from_pixels, points_of


def identities(stage, positions, shift=0.0, **options):
    """Of each pixel: the first vertex, the instance, the primitive from 1, and the facing."""
    return stage.draw(
        ("identified", "identity"),
        "rgba32Uint",
        points_of(positions),
        vertex={"shift": shift},
        **options,
    )


def unrolled(strips, restart):
    """The triangles of strips, each with its first vertex first."""
    found, start = [], 0
    for at in range(len(strips) - 2):
        a, b, c = strips[at : at + 3]
        if a == restart:
            start = at + 1
        if restart not in (a, b, c):
            found.append((a, c, b) if (at - start) % 2 else (a, b, c))
    return np.ravel(found)


@pytest.mark.parametrize(("dtype", "length", "cuts"), [("u2", 700, 60), ("u4", 9000, 1)])
def test_strips_restart_and_keep_their_winding(stage, rng, dtype, length, cuts):
    walk = np.cumsum(rng.normal(0, 1.5, (length, 2)), 0)
    positions = from_pixels(np.abs(walk % (2 * np.array(SIZE[::-1])) - SIZE[::-1]))
    restart = np.iinfo(dtype).max
    strips = np.arange(length).astype(dtype)
    strips[2 * rng.integers(0, 340, cuts)] = restart
    drawn = identities(stage, positions, indices=strips, primitive="triangleStrip")
    expected = identities(stage, positions, indices=unrolled(strips.tolist(), restart))
    assert len(np.unique(drawn[..., 0])) > 100
    assert_array_equal(drawn[..., [0, 3]], expected[..., [0, 3]])


def test_strips_without_indices(stage, rng):
    positions = scenes.scattered(rng, 30)
    drawn = identities(stage, positions, primitive="triangleStrip", first=5, count=70)
    expected = identities(stage, positions, indices=unrolled(range(5, 75), None))
    assert_array_equal(drawn, expected)
    pairs = np.repeat(np.arange(5, 75), 2)[1:-1]
    assert_array_equal(
        stage.count(positions, primitive="lineStrip", first=5, count=70),
        stage.count(positions, primitive="line", indices=pairs),
    )


@pytest.mark.parametrize("instances", [1, 3, 60])
def test_instances_and_bases(stage, rng, instances):
    positions = scenes.scattered(rng, 9)
    indices = rng.integers(7, 27, 24).astype(np.uint16)
    options = {"first": 3, "base_vertex": -7, "base_instance": 11, "instances": instances}
    drawn = identities(stage, positions, 1 / 64, indices=indices, **options)
    expected = np.zeros((*SIZE, 3))
    for instance in range(instances):
        moved = positions[indices[3:] - 7] + np.float32([instance / 64, 0, 0, 0])
        for first, covered, _ in reference.triangles(moved):
            expected[covered] = indices[3 + first] - 7, 11 + instance, first // 3 + 1
    assert_array_equal(drawn[..., :3], expected)


@pytest.mark.parametrize("front", ["clockwise", "counterClockwise"])
@pytest.mark.parametrize("cull", ["none", "front", "back"])
def test_culling(stage, front, cull):
    clockwise, other = [(2, 2), (20, 2), (2, 20)], [(42, 2), (42, 20), (60, 2)]
    drawn = identities(stage, from_pixels(clockwise + other), front=front, cull=cull)
    for x, is_front in [(5, front == "clockwise"), (45, front != "clockwise")]:
        is_culled = cull == ("front" if is_front else "back")
        assert (drawn[5, x, 2] == 0) == is_culled
        assert drawn[5, x, 3] == (is_front and not is_culled)


def test_a_draw_longer_than_a_batch_keeps_its_order(stage, rng):
    if stage.device.info.finds_hazards or stage.device.info.description.startswith("PTX"):
        pytest.skip("too slow here")
    positions = scenes.scattered(rng, 1000, reach=4)
    drawn = identities(stage, positions, 1 / 2048, instances=1100)
    moved = [positions + np.float32([i / 2048, 0, 0, 0]) for i in range(1100)]
    expected = identities(stage, np.concatenate(moved))
    assert_array_equal(
        np.where(drawn[..., 2], drawn[..., 1] * 1000 + drawn[..., 2], 0), expected[..., 2]
    )
    assert drawn[..., 1].max() == 1099


ATTRIBUTES = """
struct Attributes {
  float4 a [[attribute(0)]];
  half4 b [[attribute(1)]];
  int4 c [[attribute(2)]];
  float4 d [[attribute(3)]];
  float4 e [[attribute(5)]];
  float4 f [[attribute(6)]];
};
vertex void copied(Attributes in [[stage_in]], device float4* out [[buffer(5)]],
                   uint id [[vertex_id]], uint instance [[instance_id]]) {
  out += 6 * (40 * instance + id);
  out[0] = in.a, out[1] = float4(in.b), out[2] = float4(in.c);
  out[3] = in.d, out[4] = in.e, out[5] = in.f;
}
"""


def test_attributes_are_converted_and_stepped(stage, rng):
    stage = stage.having(ATTRIBUTES)
    record = np.dtype(
        [("a", "f4", 3), ("b", "u1", 4), ("c", "i1", 3), ("gap", "u1"), ("d", "u2", 2)]
    )
    records = rng.integers(0, 256, (37, record.itemsize), np.uint8).view(record)[:, 0]
    records["a"] = rng.normal(size=(37, 3))
    steps = rng.integers(-32767, 32767, (3, 3)).astype(np.int16)
    pipeline = stage.pipeline(
        "copied",
        None,
        rasterizes=False,
        attributes={
            0: ("float3", 0),
            1: ("uchar4Normalized_bgra", 12),
            2: ("char3", 16),
            3: ("ushort2", 20),
            5: ("short3Normalized", 0, 1),
            6: ("half2", 0, 2),
        },
        layouts=[record.itemsize, (6, "perInstance", 2), (0, "constant")],
    )
    out = np.zeros((5, 40, 6, 4), np.float32)
    vertex = {0: records.view(np.uint8), 1: steps, 2: np.float16([1.5, -2]), "out": out}
    render = am.RenderPass(width=1, height=1)
    # Past the buffer, `sanitize` has a finding, and one of Metal's goes on behind its bytes.
    end = 37 if stage.device.info.finds_hazards or stage.device.info.apple_gpu else 40
    stage.device.render(render.draw(pipeline, end, instances=5, primitive="point", vertex=vertex))

    expected = np.zeros((5, 40, 6, 4))
    expected[..., [0, 2, 3, 4, 5], 3] = 1  # Past the end of their buffer, the rest are zeros.
    expected[:, :37, 0, :3] = records["a"]
    expected[:, :37, 1] = np.float16(records["b"][:, [2, 1, 0, 3]] / 255)
    expected[:, :37, 2, :3] = records["c"]
    expected[:, :37, 3, :2] = records["d"]
    expected[:, :, 4, :3] = np.repeat(steps / 32767, 2, 0)[:5, None]
    expected[:, :, 5, :2] = 1.5, -2
    assert_allclose(out[:, :end], expected[:, :end], rtol=1e-6)


ENCODING = """
kernel void count_up(device uint* words, constant uint* given, uint i [[thread_position_in_grid]]) {
  words[i] = given[i];
}
struct Container { command_buffer commands; render_pipeline_state pipeline; };
kernel void encode(constant Container& container, const device Point* points,
                   const device ushort* indices, uint i [[thread_position_in_grid]]) {
  render_command command(container.commands, i);
  command.set_render_pipeline_state(container.pipeline);
  command.set_vertex_buffer(points + 3 * i, 0);
  if (i % 3 == 0) {
    command.draw_primitives(primitive_type::triangle, 0, 3, 1, i);
  } else if (i % 3 == 1) {
    command.draw_indexed_primitives(primitive_type::triangle, 3, indices, 1, 0, i);
  } else if (container.commands.size() == 20) {
    command.reset();
  }
}
"""


@pytest.mark.parametrize("words", [(12, 2, 6, 5), (9, 3, 6, 4, 7)])
def test_indirect_arguments_come_from_a_kernel_in_the_same_batch(stage, rng, words):
    positions = scenes.scattered(rng, 12, reach=60)
    numbers = dict(zip(["count", "instances", "first"], words)) | {"base_instance": words[-1]}
    indexed = (
        {"indices": rng.integers(0, 30, 30), "base_vertex": words[3]} if len(words) == 5 else {}
    )
    device, target = stage.device, stage.target("rgba32Uint")
    arguments = device.buffer(4 * len(words), storage="private")
    render = am.RenderPass([target]).draw(
        stage.pipeline("identified", "identity", "rgba32Uint", depth=None),
        indirect=arguments,
        indices=indexed.get("indices"),
        vertex={"points": points_of(positions), "shift": 0.25},
    )
    commands = device.queue().commands()
    writer = stage.compile(ENCODING).kernel("count_up")
    commands.dispatch(writer, [arguments, np.uint32(words)], grid=len(words), threadgroup=1)
    commands.render(render).commit().wait()
    assert target.read().any()
    assert_array_equal(target.read(), identities(stage, positions, 0.25, **numbers, **indexed))


def test_draws_that_a_kernel_encodes(stage, rng):
    if stage.device.info.apple_gpu:
        with pytest.raises(am.Error, match="takes no draws that a kernel encodes"):
            stage.device.encoded_draws(20)
        return
    positions = scenes.scattered(rng, 20, reach=60)
    device, target = stage.device, stage.target("rgba32Uint")
    points, indices = device.buffer(points_of(positions)), device.buffer(np.uint16([1, 2, 0]))
    pipeline = stage.pipeline("identified", "identity", "rgba32Uint", depth=None)
    draws = device.encoded_draws(20)
    encoder = stage.compile(ENCODING).kernel("encode")
    arguments = [{"commands": draws, "pipeline": pipeline.id}, points, indices]
    commands = device.queue().commands().dispatch(encoder, arguments, grid=20, threadgroup=20)
    render = am.RenderPass([target]).draw_encoded(
        draws, first=1, count=18, vertex={1: np.float32([0])}
    )
    commands.render(render).commit().wait()

    expected = np.zeros((*SIZE, 2))
    for first, covered, _ in reference.triangles(positions):
        if 1 <= first // 3 < 19 and first // 3 % 3 != 2:
            expected[covered] = first // 3 % 3, first // 3
    assert_array_equal(target.read()[..., :2], expected)

    with pytest.raises(am.BindingError, match="encoded draw 1: its index buffer .* in no buffer"):
        device.render(render)
