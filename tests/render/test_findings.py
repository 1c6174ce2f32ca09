"""What `sanitize` finds in a pass, each beside its repaired twin."""

import numpy as np
import pytest

import anymetal as am
from render.stage import COVER, LESS, Stage, points_of

SOURCE = """
fragment float4 copied(Varyings in [[stage_in]], texture2d<float> image, constant uint& level) {
  return image.read(uint2(in.position.xy), level);
}
struct Both { float4 first [[color(0)]]; float4 second [[color(1)]]; };
fragment float4 from_first(Both in) { return in.first; }
fragment float4 from_second(Both in) { return in.second; }
vertex void storing(device uint* ids, constant uint& slots, uint id [[vertex_id]]) {
  ids[id % slots] = id + 1;
}
fragment float4 branching(float4 at [[position]], texture2d<float> image, constant float& edge) {
  constexpr sampler state(mip_filter::linear);
  return at.x < edge ? image.sample(state, at.xy / 8) : 0;
}
fragment float4 forgetful() { float4 color; color.rgb = 1; return color; }
struct Sunken { float4 color [[color(0)]]; float depth [[depth(greater)]]; };
fragment Sunken moved(float4 at [[position]], constant float& by) { return {1, at.z + by}; }
struct Layers { half near [[raster_order_group(0)]]; uchar count [[raster_order_group(0)]]; };
struct Kept { Layers layers [[imageblock_data]]; };
fragment Kept start() { return {{0.5h, 3}}; }
fragment float4 finish(Layers layers [[imageblock_data]]) { return layers.near * layers.count; }
struct Corner { float4 place [[attribute(0)]]; };
vertex float4 fetched(Corner in [[stage_in]]) { return in.place; }
fragment void racing(Varyings in [[stage_in]], device uint* counts) {
  counts[uint(in.position.y) * 8 + uint(in.position.x)] += 1;
}
fragment void in_order(Varyings in [[stage_in]], device uint* sums [[raster_order_group(0)]]) {
  sums[uint(in.position.y) * 8 + uint(in.position.x)] += 1;
}
"""
SIZE = (8, 8)
OVER = am.ColorTarget("rgba8Unorm", am.Blend("sourceAlpha", "oneMinusSourceAlpha"))


@pytest.fixture(scope="module")
def checked():
    return Stage(am.Device("sanitize"), SOURCE)


def cover(render, pipeline, alpha=1.0, **options):
    return render.draw(pipeline, 3, vertex=[points_of(COVER, alpha)], **options)


def uncared(stage, format="rgba8Unorm"):
    return am.Attachment(stage.target(format, SIZE), load="dontCare")


def findings(stage, render):
    try:
        return [(one.kind, one.severity) for one in stage.device.render(render).findings]
    except am.KernelFault as fault:
        return [(one.kind, one.message) for one in fault.findings]


def test_blending_over_what_was_not_loaded(checked):
    blending = checked.pipeline("plain", "colored", OVER)
    ((kind, message),) = findings(checked, cover(am.RenderPass([uncared(checked)]), blending, 0.5))
    assert kind == "uninitialized"
    assert "color_after_load_action_dont_care" in message
    covered_first = cover(am.RenderPass([uncared(checked)]), blending, 1.0)
    assert findings(checked, cover(covered_first, blending, 0.5)) == []
    in_part = cover(am.RenderPass([uncared(checked)]), blending, 1.0, scissor=(0, 0, 3, 3))
    assert findings(checked, cover(in_part, blending, 0.5, scissor=(1, 1, 2, 2))) == []


def test_a_colour_input_counts_only_if_it_is_used(checked):
    def render(function):
        colors = [checked.target("rgba8Unorm", SIZE), uncared(checked)]
        return cover(
            am.RenderPass(colors), checked.pipeline("plain", function, *["rgba8Unorm"] * 2)
        )

    assert findings(checked, render("from_first")) == []
    assert [kind for kind, _ in findings(checked, render("from_second"))] == ["uninitialized"]


def test_a_depth_test_against_what_was_not_loaded(checked):
    pipeline = checked.pipeline("plain", "colored", "rgba8Unorm", depth="depth32Float")

    def render():
        return am.RenderPass([uncared(checked)], uncared(checked, "depth32Float"))

    found = findings(checked, cover(render(), pipeline, **LESS))
    assert found
    assert all("depth_after_load_action_dont_care" in message for _, message in found)
    assert (
        findings(checked, cover(cover(render(), pipeline, writes_depth=True), pipeline, **LESS))
        == []
    )


def test_reading_what_was_not_stored(checked):
    image = checked.device.texture(np.ones((*SIZE, 4), np.uint8))
    copying = checked.pipeline("plain", "copied", "rgba8Unorm")
    reader = cover(am.RenderPass([uncared(checked)]), copying, fragment=[image, 0])
    assert findings(checked, reader) == []
    checked.device.render(am.RenderPass([am.Attachment(image, store="dontCare")], label="lossy"))
    ((kind, message),) = findings(checked, reader)
    assert kind == "discarded"
    assert "colour attachment 0 of render pass 'lossy'" in message
    with pytest.raises(am.KernelFault, match="the host reads .* 'lossy', with the store action"):
        image.read()
    loader = am.RenderPass([am.Attachment(image, load="load")])
    assert findings(checked, loader) == [("discarded", "warning")]
    assert findings(checked, reader) == []


def test_feedback_is_told_by_level(checked):
    image = checked.device.texture(np.ones((*SIZE, 4), np.uint8), levels=2)
    copying = checked.pipeline("plain", "copied", "rgba8Unorm")

    def render(level):
        return cover(
            am.RenderPass([am.Attachment(image, level=1)]), copying, fragment=[image, level]
        )

    assert findings(checked, render(0)) == []
    ((kind, message),) = findings(checked, render(1))
    assert kind == "feedback"
    assert "in kernel 'copied'" in message


def test_a_vertex_function_is_checked_like_a_kernel(checked):
    render = am.RenderPass([uncared(checked)])
    render.draw(checked.pipeline("plain", "colored", "rgba8Unorm"), 6, vertex=[points_of(COVER)])
    kind, message = findings(checked, render)[0]
    assert kind == "out-of-bounds"
    assert "shaders.metal:" in message
    assert "vertex 3 of instance 0, in command 0" in message


def test_fragments_of_a_pixel_race_outside_a_raster_order_group(checked):
    def render(function, *scissors):
        render, image = am.RenderPass(width=8, height=8), checked.device.buffer(np.zeros(64, "u4"))
        for scissor in scissors:
            cover(render, checked.pipeline("plain", function), fragment=[image], scissor=scissor)
        return render

    left, right, middle = (0, 0, 4, 8), (4, 0, 4, 8), (3, 5, 1, 1)
    assert findings(checked, render("racing", left, right)) == []
    assert findings(checked, render("in_order", left, right, middle)) == []
    kind, message = findings(checked, render("racing", left, right, middle))[0]
    assert kind == "race"
    assert "read by pixel (3, 5) of primitive 0, in command 2" in message
    assert "write by pixel (3, 5) of primitive 0, in command 0" in message


def test_vertices_race_although_one_lane_runs_both(checked):
    def render(slots):
        pipeline = checked.pipeline("storing", None, rasterizes=False)
        arguments = [np.zeros(64, np.uint32), slots]
        return am.RenderPass(width=1, height=1).draw(
            pipeline, 64, primitive="point", vertex=arguments
        )

    assert findings(checked, render(64)) == []
    ((kind, message),) = findings(checked, render(32))
    assert kind == "race"
    assert "write by vertex 32 of instance 0" in message
    assert "write by vertex 0 of instance 0" in message


def test_a_level_of_detail_in_a_divergent_quad_is_a_warning(checked):
    image = checked.device.texture(np.ones((*SIZE, 4), np.uint8), levels="all")
    image.generate_mipmaps()
    pipeline = checked.pipeline("plain", "branching", "rgba8Unorm")

    def found(edge, **options):
        render = cover(
            am.RenderPass([uncared(checked)]), pipeline, fragment=[image, edge], **options
        )
        return set(findings(checked, render))

    assert found(3.0) == {("inactive-lane", "warning")}
    assert found(4.0) == set()
    assert found(3.0, scissor=(3, 0, 5, 8)) == set()


def test_an_output_that_was_never_set(checked):
    pipeline = checked.pipeline("plain", "forgetful", "rgba8Unorm")
    ((_, message),) = findings(checked, cover(am.RenderPass([uncared(checked)]), pipeline))
    assert "an uninitialized value is stored to an attachment" in message


@pytest.mark.parametrize("samples", [1, 4])
def test_what_was_stored_undrawn_may_be_kept_but_not_used(checked, samples):
    image = checked.target("rgba8Unorm", SIZE)
    target = am.Attachment(image, load="dontCare")
    if samples > 1:
        many = checked.device.texture(format="rgba8Unorm", shape=SIZE, samples=samples)
        target = am.Attachment(many, load="dontCare", resolve=image)
    pipeline = checked.pipeline("plain", "colored", "rgba8Unorm", samples=samples)
    drawn = (0, 0, 5, 8)
    render = cover(am.RenderPass([target], label="partial"), pipeline, scissor=drawn)
    assert findings(checked, render) == []

    def found(**options):
        copying = checked.pipeline("plain", "copied", "rgba8Unorm")
        reader = cover(am.RenderPass([uncared(checked)]), copying, fragment=[image, 0], **options)
        return findings(checked, reader)

    assert found(scissor=drawn) == []
    assert image.read(size=(5, 8)).all()
    ((kind, message),) = found(scissor=(0, 0, 6, 1))
    assert kind == "discarded"
    assert "'partial', and not drawn after the load action dontCare" in message
    assert "pixel (5, 0)" in message
    with pytest.raises(am.KernelFault, match="the host reads .* not drawn"):
        image.read()
    image.write(np.ones((8, 2, 4), np.uint8), origin=(5, 0))
    assert found(scissor=(0, 0, 7, 8)) == []
    assert [kind for kind, _ in found()] == ["discarded"]


def test_a_member_of_an_imageblock_that_nothing_wrote(checked):
    def found(started):
        render = am.RenderPass([uncared(checked)], imageblock_sample_length=4)
        cover(render, checked.pipeline("plain", "start", "rgba8Unorm"), scissor=started)
        cover(render, checked.pipeline("plain", "finish", "rgba8Unorm"), scissor=(0, 0, 3, 3))
        return findings(checked, render)

    assert found((0, 0, 3, 3)) == []
    kind, message = found((0, 0, 3, 2))[0]
    assert kind == "uninitialized"
    assert "member_of_imageblock" in message


def test_an_attribute_past_its_buffer(checked):
    pipeline = checked.pipeline("fetched", None, attributes=[("float4", 0)], layouts=[16])

    def found(corners):
        buffer = checked.device.buffer(np.ones((corners, 4), np.float32))
        return findings(
            checked, am.RenderPass(width=8, height=8).draw(pipeline, 3, vertex={0: buffer})
        )

    assert found(3) == []
    kind, message = found(2)[0]
    assert kind == "out-of-bounds"
    assert "an attribute is read from bytes 32 to 35" in message
    assert "vertex 2 of instance 0" in message


def test_a_depth_that_breaks_its_promise_is_a_warning(checked):
    pipeline = checked.pipeline("plain", "moved", "rgba8Unorm", depth="depth32Float")

    def found(by):
        depth = am.Attachment(checked.target("depth32Float", SIZE), clear=1)
        render = am.RenderPass([checked.target("rgba8Unorm", SIZE)], depth)
        return findings(checked, cover(render, pipeline, fragment=[by], **LESS))

    assert found(0.0) == found(0.1) == []
    assert found(-0.1) == [("validation", "warning")]
