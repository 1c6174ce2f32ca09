"""Every device draws what `cpu` draws, and keeps every format."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import anymetal as am
from render import scenes
from render.stage import LESS, Stage, points_of

TEXTURED = """
fragment float4 textured(Varyings in [[stage_in]], texture2d<float> image) {
  constexpr sampler state(filter::linear, mip_filter::linear, address::repeat);
  return image.sample(state, in.color.xy) * in.color.wwzz;
}
"""


def test_a_textured_scene_is_within_a_step_of_the_same_on_cpu(stage, rng):
    positions, indices = scenes.room(rng, 4)
    positions[:, 2] = positions[:, 3] * 0.99
    positions = np.concatenate([positions[indices], scenes.scattered(rng, 100)])
    points = points_of(positions, rng.random((len(positions), 4)))
    texels = rng.integers(0, 256, (37, 50, 4), np.uint8)

    def draw(stage):
        image = stage.device.texture(texels, levels="all")
        image.generate_mipmaps()
        color = am.ColorTarget("rgba8Unorm_srgb", am.Blend("sourceAlpha", "oneMinusSourceAlpha"))
        options = {"fragment": [image], "depth": "depth32Float", **LESS}
        return stage.draw(("plain", "textured"), color, points, **options)

    (colors, depths), expected = (
        draw(stage.having(TEXTURED)),
        draw(Stage(am.Device("cpu"), TEXTURED)),
    )
    assert len(np.unique(colors)) > 100
    assert_allclose(colors, expected[0].astype(int), atol=1)
    assert_array_equal(depths, expected[1])


def test_loading_and_storing_keeps_the_bytes_of_every_format(stage, rng):
    for format in am.pixel_formats():
        if format.block != 1 or format.name in ("a8Unorm", "x32_stencil8"):
            continue
        texture = stage.target(format.name)
        aspects = [aspect for aspect in ("depth", "stencil") if aspect in format.name.lower()]
        before = {}
        for aspect in aspects or ["all"]:
            like = texture.read(aspect=aspect)
            before[aspect] = np.frombuffer(rng.bytes(like.nbytes), like.dtype).reshape(like.shape)
            texture.write(before[aspect], aspect=aspect)
        loaded = am.Attachment(texture, load="load")
        stage.device.render(
            am.RenderPass([] if aspects else [loaded], **dict.fromkeys(aspects, loaded))
        )
        for aspect, texels in before.items():
            assert texture.read(aspect=aspect).tobytes() == texels.tobytes(), format.name
