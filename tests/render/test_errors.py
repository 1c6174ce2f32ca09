"""A pipeline or a pass that Metal would refuse names its mistake, and encodes nothing."""

import numpy as np
import pytest

import anymetal as am
from render.stage import ADD, COVER, points_of

SOURCE = """
struct In { int2 cell [[attribute(2)]]; };
vertex float4 from_cell(In in [[stage_in]]) { return float4(in.cell.x); }
struct Other { half4 color; };
fragment half4 other(Other in [[stage_in]]) { return in.color; }
fragment float4 fetching(float4 before [[color(1)]]) { return before; }
"""
CELLS = {"layouts": [8]}


@pytest.mark.parametrize(
    ("functions", "colors", "state", "message"),
    [
        (("colored", "colored"), ["r8Unorm"], {}, "'colored' is not a vertex function"),
        (("plain", "plain"), ["r8Unorm"], {}, "'plain' is not a fragment function"),
        (("plain", "numbered"), ["r8Unorm"], {}, "colour 0 as a uint, .* its format r8Unorm"),
        (("plain", "numbered"), ["r8Sint"], {}, "does not suit its format r8Sint"),
        (("plain", "counted"), ["rg8Unorm"], {}, "as a float, and its format rg8Unorm has 2"),
        (("plain", "numbered"), [am.ColorTarget("r8Uint", ADD)], {}, "blends, .* holds integers"),
        (("plain", "colored"), ["bc1_rgba"], {}, "bc1_rgba, which is no colour"),
        (("plain", "colored"), [], {"depth": "r32Float"}, "r32Float, which has no depth"),
        (("plain", "colored"), [], {"samples": 8}, "sample count is 8"),
        (("plain", "interpolated"), [], {}, "takes 'smooth', which no vertex function gives"),
        (("plain", "other"), [], {}, "'color' is a float4 in 'plain' and a half4 in 'other'"),
        (("plain", "fetching"), ["r8Unorm"], {}, "reads colour 1, which has no format"),
        (("plain", None), [], {"rasterizes": False}, "'plain' must return void"),
        (
            ("from_cell", None),
            [],
            {},
            r"'cell' from \[\[attribute\(2\)\]\], which is not described",
        ),
        (("from_cell", None), [], {"attributes": {2: "int2"}}, "buffer 0, which has no layout"),
        (("from_cell", None), [], {"attributes": {2: "float2"}, **CELLS}, "of signed integers"),
        (("from_cell", None), [], {"attributes": {2: ("int2", 4)}, **CELLS}, "past the stride 8"),
        (("from_cell", None), [], {"attributes": {2: ("int", 2)}, **CELLS}, "multiples of 4"),
    ],
)
def test_a_pipeline_that_does_not_fit(stage, functions, colors, state, message):
    with pytest.raises(am.BindingError, match=message):
        stage.having(SOURCE).pipeline(*functions, *colors, **state)


def test_attachments_that_do_not_fit(stage):
    color, depth = stage.target("r32Float"), stage.target("depth32Float")
    several = stage.target("r32Float", samples=4)
    memoryless = stage.target("r32Float", storage="memoryless")
    for colors, options, message in [
        ([depth], {}, "colour attachment 0: the format depth32Float cannot serve"),
        ([None, color], {"stencil": depth}, "the stencil attachment: the format depth32Float"),
        ([stage.target("r32Float", usage="shaderRead")], {}, "lacks the usage for a render target"),
        ([am.Attachment(color, level=1)], {}, "the level is 1, and .* has 1"),
        ([am.Attachment(color, slice=1)], {}, "it needs slice 1, and .* has 1"),
        ([color], {"layers": 2}, "it needs slice 1"),
        ([color, color], {}, "the same part of a texture as colour attachment 0"),
        ([color], {"width": 71}, "its attachments allow 70x45"),
        ([], {}, "needs a width and a height"),
        ([color, several], {}, "sample count of colour attachment 0 is 1, .* attachment 1 is 4"),
        ([am.Attachment(memoryless, load="load")], {}, "memoryless, so it cannot be loaded"),
        ([am.Attachment(memoryless, store="store")], {}, "memoryless, so it cannot be stored"),
        ([am.Attachment(several, store="multisampleResolve")], {}, "no resolve texture"),
        ([am.Attachment(several, resolve=stage.target("r8Unorm"))], {}, "cannot resolve to"),
        ([color], {"tile_width": 8, "tile_height": 8}, "its tiles are 8x8"),
    ]:
        with pytest.raises(am.BindingError, match="render pass 'sky'.*" + message):
            stage.device.render(am.RenderPass(colors, label="sky", **options))
    with pytest.raises(am.LimitError, match="40000 of threadgroup memory"):
        stage.device.render(am.RenderPass([color], threadgroup_memory=40000))


def test_a_refused_pass_leaves_its_command_buffer_usable(stage):
    target, points = stage.target("r32Float"), points_of(COVER)
    good = stage.pipeline("plain", "counted", "r32Float")
    commands = stage.device.queue().commands()
    for pipeline, options, message in [
        (stage.pipeline("plain", "counted", "r16Float"), {}, "colour 0 is r16Float .* r32Float in"),
        (
            stage.pipeline("plain", "counted", "r32Float", depth="depth16Unorm"),
            {},
            "none in the pass",
        ),
        (stage.pipeline("plain", "counted", "r32Float", samples=2), {}, "sample count is 2"),
        (good, {"vertex": {}}, "'plain' is missing an argument for 'points'"),
        (good, {"indices": [0, 1, 2], "first": 1}, "3 indices from index 1 on, .* has 3"),
        (good, {"scissor": (1, 0, 70, 45)}, "reaches past the target of 70x45"),
        (good, {"viewport": (0, 0, np.nan, 1)}, "a viewport is nanx1"),
        (good, {"visibility": "boolean"}, "visibility buffer, which has 0 bytes"),
        (good, {"indirect": np.zeros(3, np.uint32)}, "take 16 bytes, and their buffer has 12"),
    ]:
        render = am.RenderPass([am.Attachment(target, clear=5)]).draw(good, 3, vertex=[points])
        render.draw(pipeline, 3, **{"vertex": [points], **options})
        with pytest.raises(am.BindingError, match="command 1: .*" + message):
            commands.render(render)
    adding = stage.pipeline("plain", "counted", am.ColorTarget("r32Float", ADD), depth=None)
    render = am.RenderPass([am.Attachment(target, load="load")]).draw(adding, 3, vertex=[points])
    commands.render(render).commit().wait()
    assert (target.read() == 1).all()


def test_indirect_arguments_past_the_indices_fail_the_command_buffer(stage):
    if stage.device.info.apple_gpu:
        pytest.skip("only the GPU reads them, and Metal does not promise to check them")
    render = am.RenderPass([stage.target("r32Float")]).draw(
        stage.pipeline("plain", "counted", "r32Float"),
        vertex=[points_of(COVER)],
        indices=[0, 1, 2],
        indirect=np.uint32([6, 1, 0, 0, 0]),
    )
    with pytest.raises(am.BindingError, match="command 0: it draws 6 indices"):
        stage.device.render(render)
