"""Tests of depth and stencil, blending, samples, and what a pass loads and stores."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import anymetal as am
from render import reference, scenes
from render.stage import ADD, COVER, LESS, SIZE, from_pixels, points_of

COMPARISONS = {
    "never": lambda a, b: np.zeros(np.shape(a + b), bool),
    "less": operator.lt,
    "equal": operator.eq,
    "lessEqual": operator.le,
    "greater": operator.gt,
    "notEqual": operator.ne,
    "greaterEqual": operator.ge,
    "always": lambda a, b: np.ones(np.shape(a + b), bool),
}
OPERATIONS = {
    "keep": lambda old, new: old,
    "zero": lambda old, new: 0 * old,
    "replace": lambda old, new: 0 * old + new,
    "incrementClamp": lambda old, new: np.minimum(old + 1, 255),
    "decrementClamp": lambda old, new: np.maximum(old - 1, 0),
    "invert": lambda old, new: 255 - old,
    "incrementWrap": lambda old, new: (old + 1) % 256,
    "decrementWrap": lambda old, new: (old - 1) % 256,
}
BOTH = "depth32Float_stencil8"


def loaded(texture):
    return am.Attachment(texture, load="load")


def random_stencil(rng):
    operations = rng.choice(list(OPERATIONS), 3).tolist()
    reference, read, write = rng.integers(0, 256, 3).tolist()
    return am.Stencil(
        str(rng.choice(list(COMPARISONS))),
        **dict(zip(["on_stencil_failure", "on_depth_failure", "on_pass"], operations)),
        reference=reference,
        read_mask=read & 7,
        write_mask=write | 129,
    )


def test_random_states_of_depth_and_stencil_across_pipelines(stage, rng):
    """Opaque, blended and depth-only draws take turns, which cuts the pass into runs."""
    state = {"depth": BOTH, "stencil": BOTH}
    pipelines = [
        stage.pipeline("plain", "colored", "rgba32Float", **state),
        stage.pipeline("modes", "interpolated", "rgba32Float", **state),
        stage.pipeline("plain", "colored", am.ColorTarget("rgba32Float", ADD), **state),
        stage.pipeline("plain", None, "rgba32Float", **state),
    ]
    colors, depths = rng.integers(0, 9, SIZE).astype("f"), np.float32(rng.integers(1, 4, SIZE) / 4)
    stencils = rng.choice([0, 1, 2, 254, 255], SIZE)
    target = stage.device.texture(np.repeat(colors[..., None], 4, -1))
    both = stage.target(BOTH)
    both.write(depths, aspect="depth")
    both.write(stencils.astype(np.uint8), aspect="stencil")
    render = am.RenderPass([loaded(target)], loaded(both), loaded(both))
    for number in range(80):
        kind, depth, writes = rng.integers(4), rng.integers(1, 4) / 4, bool(rng.integers(2))
        compare, faces = str(rng.choice(list(COMPARISONS))), [random_stencil(rng) for _ in "fb"]
        faces = faces if number % 3 else [am.Stencil()] * 2
        corners = from_pixels(rng.uniform(-20, 90, (3, 2)), depth)
        render.draw(
            pipelines[kind],
            3,
            vertex={"points": points_of(corners, number)},
            depth_compare=compare,
            writes_depth=writes,
            stencil=faces[0],
            back_stencil=faces[1],
        )
        _, covered, _ = next(reference.triangles(corners))
        face = faces[int(np.linalg.det(corners[:, [0, 1, 3]]) > 0)]
        agrees = COMPARISONS[face.compare](
            face.reference & face.read_mask, stencils & face.read_mask
        )
        passes = agrees & COMPARISONS[compare](depth, depths)
        failed, hidden, shown = (
            OPERATIONS[name](stencils, face.reference)
            for name in (face.on_stencil_failure, face.on_depth_failure, face.on_pass)
        )
        result = np.where(passes, shown, np.where(agrees, hidden, failed))
        stencils = np.where(
            covered, stencils & ~face.write_mask | result & face.write_mask, stencils
        )
        depths = np.where(covered & passes & writes, depth, depths)
        colors = np.where(covered & passes, [number, number, colors + number, colors][kind], colors)
    stage.device.render(render)
    assert_array_equal(both.read(aspect="stencil"), stencils)
    assert_array_equal(both.read(aspect="depth"), depths)
    assert_array_equal(target.read()[..., 0], colors)


def test_a_second_draw_finds_the_same_depths(stage, rng):
    points = stage.device.buffer(points_of(scenes.scattered(rng, 100), 1))
    target, depth = stage.target("r32Float"), stage.target("depth16Unorm")
    state = {"depth": "depth16Unorm"}
    render = am.RenderPass([target], depth)
    render.draw(stage.pipeline("plain", None, "r32Float", **state), 300, vertex=[points], **LESS)
    adding = stage.pipeline("plain", "counted", am.ColorTarget("r32Float", ADD), **state)
    stage.device.render(render.draw(adding, 300, vertex=[points], depth_compare="equal"))
    assert_array_equal(target.read() > 0, depth.read() < 65535)
    assert target.read().any()


@pytest.mark.usefixtures("in_software")
def test_depth_bias(stage):
    positions = COVER.copy()
    positions[:, 2] = [0.25, 0.75, 0.25]

    def depths(**bias):
        options = {"depth": "depth32Float", "writes_depth": True, **bias}
        return stage.draw(("plain", "numbered"), "r32Uint", points_of(positions), **options)[1]

    assert_allclose(depths(depth_bias=1000) - depths(), 1000 * 2.0**-24, atol=1e-7)
    assert_allclose(depths(depth_slope_scale=-2) - depths(), -0.5 / SIZE[1], atol=1e-7)
    assert_allclose(depths(depth_slope_scale=50, depth_bias_clamp=0.01) - depths(), 0.01, atol=1e-7)


SECOND = """
struct Two { float4 first [[color(0), index(0)]]; float4 second [[color(0), index(1)]]; };
fragment Two two(Varyings in [[stage_in]]) { return {in.color, in.color.wzyx}; }
"""
EQUATIONS = [
    (("sourceAlpha", "oneMinusSourceAlpha"), ("one", "oneMinusSourceColor", "subtract")),
    (("destinationColor", "sourceColor", "reverseSubtract"), ("destinationAlpha", "zero")),
    (("sourceAlphaSaturated", "oneMinusDestinationAlpha"), ("one", "one", "max")),
    (("blendColor", "oneMinusBlendAlpha"), ("oneMinusBlendColor", "oneMinusDestinationColor")),
    (("source1Color", "oneMinusSource1Alpha"), ("blendAlpha", "source1Alpha", "min")),
]


@pytest.mark.parametrize(("rgb", "alpha"), EQUATIONS)
def test_blending(stage, rng, rgb, alpha):
    stage = stage.having(SECOND)
    before = rng.integers(0, 256, (*SIZE, 4), np.uint8)
    given, fixed = rng.uniform([0, 0, 1, 0], [1, 1, 2, 1]), rng.random(4)
    source, destination = given.clip(0, 1), before / 255
    colors = {"source": source, "destination": destination, "blend": fixed, "source1": source[::-1]}

    def factor(name):
        if name.startswith("oneMinus"):
            return 1 - factor(name[8:].lower()[:-5] + name[-5:])
        if name == "sourceAlphaSaturated":
            return np.minimum(source[3], 1 - destination[..., 3:])
        if name in ("zero", "one"):
            return float(name == "one")
        return colors[name[:-5]][..., slice(3, 4) if name.endswith("Alpha") else slice(4)]

    def blended(blend):
        a, b = source * factor(blend.source), destination * factor(blend.destination)
        least, most = np.minimum(source, destination), np.maximum(source, destination)
        results = {
            "add": a + b,
            "subtract": a - b,
            "reverseSubtract": b - a,
            "min": least,
            "max": most,
        }
        return results[blend.operation].clip(0, 1) * 255

    color = am.ColorTarget("rgba8Unorm", am.Blend(*rgb), am.Blend(*alpha), writes="rba")
    target = stage.device.texture(before)
    render = am.RenderPass([loaded(target)])
    pipeline = stage.pipeline("plain", "two", color)
    stage.device.render(
        render.draw(pipeline, 3, vertex=[points_of(COVER, given)], blend_color=fixed)
    )
    expected = np.concatenate([blended(color.blend)[..., :3], blended(color.alpha)[..., 3:]], -1)
    expected[..., 1] = before[..., 1]
    assert_allclose(target.read(), expected, atol=0.501)


SEVERAL = """
struct Several {
  half4 a [[color(0)]]; float2 b [[color(1)]]; int c [[color(3)]]; float4 d [[color(4)]];
};
fragment Several several(Varyings in [[stage_in]]) {
  return {half4(in.color), in.color.xy, -70000, in.color};
}
"""


def test_several_attachments_in_their_formats(stage):
    stage = stage.having(SEVERAL)
    formats = ["bgra8Unorm_srgb", "rg16Float", "r8Unorm", "r16Sint", "rgb10a2Unorm"]
    targets = [stage.target(format) for format in formats]
    render = am.RenderPass([am.Attachment(target, clear=1) for target in targets])
    pipeline = stage.pipeline("plain", "several", *formats)
    points = points_of(COVER, [0.5, 0.1, 0, 1])
    stage.device.render(render.draw(pipeline, 3, vertex=[points], scissor=(0, 0, 40, 45)))
    drawn = [[0, 89, 188, 255], np.float16([0.5, 0.1]), 255, -32768, 512 | 102 << 10 | 3 << 30]
    for target, inside, outside in zip(targets, drawn, [255, 1, 255, 1, 2**32 - 1]):
        assert (target.read()[:, :40] == inside).all()
        assert (target.read()[:, 40:] == outside).all()


def test_load_and_store_actions_touch_only_their_part(stage, rng):
    before = rng.random((3, 90, 140)).astype(np.float32)
    target = stage.device.texture(before, type="2DArray", levels=2)
    target.write(before[:, :45, :70], level=1)
    part = {"level": 1, "slice": 2}
    stage.device.render(am.RenderPass([am.Attachment(target, clear=7, **part)], width=33, height=9))
    stage.device.render(am.RenderPass([am.Attachment(target, load="load", **part)]))
    expected = before[:, :45, :70].copy()
    expected[2, :9, :33] = 7
    assert_array_equal(target.read(1), expected)
    assert_array_equal(target.read(), before)


SAMPLES = """
kernel void spread(texture2d_ms<float> image, device float* out,
                   uint3 at [[thread_position_in_grid]], uint3 size [[threads_per_grid]]) {
  out[(at.z * size.y + at.y) * size.x + at.x] = image.read(at.xy, at.z).x;
}
fragment float float_id(uint id [[primitive_id]]) { return id + 1; }
struct AtSample { float linear [[sample_no_perspective]]; };
fragment float at_sample(AtSample in [[stage_in]], uint sample [[sample_id]]) {
  return in.linear + 100 * sample + 1000 * get_sample_position(sample).x;
}
struct Masked { float4 color [[color(0)]]; uint mask [[sample_mask]]; };
fragment Masked masked(Varyings in [[stage_in]]) { return {in.color, 13}; }
"""


def draw_samples(stage, functions, samples, points, **state):
    """The samples, their mean, and the least of their depths."""
    color, depth = (
        stage.target(format, samples=samples) for format in ("r32Float", "depth32Float")
    )
    mean, least = stage.target("r32Float"), stage.target("depth32Float")
    render = am.RenderPass(
        [am.Attachment(color, resolve=mean, store="storeAndMultisampleResolve")],
        am.Attachment(depth, resolve=least, resolve_filter="min"),
    )
    pipeline = stage.pipeline(
        *functions, "r32Float", depth="depth32Float", samples=samples, **state
    )
    stage.device.render(render.draw(pipeline, len(points), vertex=[points], **LESS))
    each = np.zeros((samples, *SIZE), np.float32)
    stage.library.kernel("spread").run([color, each], grid=each.shape[::-1], threadgroup=(8, 4, 1))
    return each, mean.read(), least.read()


@pytest.mark.parametrize("samples", [2, 4])
@pytest.mark.usefixtures("in_software")
def test_each_sample_is_covered_and_tested(stage, rng, samples):
    positions = scenes.scattered(rng, 80)
    stage = stage.having(SAMPLES)
    each, mean, least = draw_samples(stage, ("plain", "float_id"), samples, points_of(positions))
    places = reference.STANDARD_POSITIONS[samples]
    shown, depths = zip(*(reference.nearest(positions, sample=place) for place in places))
    assert_array_equal(each, shown)
    assert_array_equal(mean, np.mean(shown, 0))
    assert_allclose(least, np.min(depths, 0), atol=2e-6)


def test_shading_for_each_sample(stage):
    points = points_of(COVER, [[0], [2 * SIZE[1]], [0]])
    each, _, _ = draw_samples(stage.having(SAMPLES), ("modes", "at_sample"), 4, points)
    for sample, (x, _) in enumerate(reference.STANDARD_POSITIONS[4]):
        expected = np.arange(SIZE[1]) + x / 16 + 100 * sample + 1000 * x / 16
        assert_allclose(each[sample], np.broadcast_to(expected, SIZE), atol=1e-3)


def test_a_mask_and_alpha_lower_the_coverage(stage):
    points = points_of(COVER, [1, 0, 0, 0.75])
    stage = stage.having(SAMPLES)
    each, _, _ = draw_samples(stage, ("plain", "masked"), 4, points, alpha_to_coverage=True)
    assert (each.T == [1, 0, 1, 0]).all()


EFFECTS = """
inline float4 visit(Varyings in, device atomic_uint* visits) {
  atomic_fetch_add_explicit(visits, 1, memory_order_relaxed);
  if (in.position.x < 10) discard_fragment();
  atomic_fetch_add_explicit(visits + 1, 1, memory_order_relaxed);
  return float4(dfdx(in.position.x));
}
fragment float4 late(Varyings in [[stage_in]], device atomic_uint* visits) {
  return visit(in, visits);
}
[[early_fragment_tests]]
fragment float4 early(Varyings in [[stage_in]], device atomic_uint* visits) {
  return visit(in, visits);
}
struct Deep { float4 color [[color(0)]]; float depth [[depth(any)]]; };
fragment Deep deep(Varyings in [[stage_in]]) { return {1, in.position.x / 50}; }
"""


@pytest.mark.parametrize("function", ["late", "early"])
def test_discards_stores_and_early_tests(stage, function):
    stage = stage.having(EFFECTS)
    depths = np.ones(SIZE, np.float32)
    depths[21:] = 0.25
    target, depth = stage.target("r32Float"), stage.device.texture(depths, "depth32Float")
    visits, counts = np.zeros(2, np.uint32), np.full(3, 99, np.uint64)
    render = am.RenderPass([target], loaded(depth), visibility=counts)
    pipeline = stage.pipeline("plain", function, "r32Float", depth="depth32Float")
    common = {"vertex": [points_of(COVER)], "fragment": [visits], "scissor": (1, 0, 68, 45), **LESS}
    render.draw(pipeline, 3, visibility="counting", visibility_offset=8, **common)
    stage.device.render(render)
    rows, first = (21, 1) if function == "early" else (45, 10)
    assert visits.tolist() == [rows * 68, rows * 59]
    assert counts.tolist() == [99, 21 * (69 - first), 99]
    assert np.argwhere(target.read() == 1)[[0, -1]].tolist() == [[0, 10], [20, 68]]
    depths[:21, first:69] = 0.5
    assert_array_equal(depth.read(), depths)


def test_a_function_gives_the_depth(stage):
    stage = stage.having(EFFECTS)
    drawn, depths = stage.draw(
        ("plain", "deep"), "r32Float", points_of(COVER), depth="depth32Float", **LESS
    )
    assert_allclose(depths[7], np.minimum((np.arange(70) + 0.5) / 50, 1), atol=1e-6)
    assert_array_equal(drawn, depths < 1)


@pytest.mark.parametrize("format", ["rgba8Snorm", "rgba16Float", "bgra8Unorm_srgb"])
def test_a_masked_channel_keeps_its_bits(stage, rng, format):
    target = stage.target(format)
    like = target.read()
    before = np.frombuffer(rng.bytes(like.nbytes), like.dtype).reshape(like.shape)
    target.write(before)
    pipeline = stage.pipeline("plain", "colored", am.ColorTarget(format, writes="ga"))
    render = am.RenderPass([loaded(target)]).draw(pipeline, 3, vertex=[points_of(COVER)])
    stage.device.render(render)
    assert target.read()[..., ::2].tobytes() == before[..., ::2].tobytes()
    assert not target.read()[..., 1::2].any()
