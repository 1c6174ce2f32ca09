"""Seeded scenes beside a renderer that shares no code with this one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import anymetal as am
from render import scenes
from render.stage import LESS, from_pixels, points_of

SIZE = (96, 128)
TEXTURED = """
fragment float4 textured(Varyings in [[stage_in]], texture2d<float> image) {
  constexpr sampler state(filter::linear, mip_filter::linear, address::repeat);
  return image.sample(state, in.color.xy);
}
"""


@pytest.fixture(scope="module")
def mesa():
    pytest.importorskip("wgpu")
    from render.mesa import Mesa

    return Mesa()


def within_view(rng, count, reach):
    """Mesa clips what leaves the view, which moves the corners that it snaps."""
    centres = rng.uniform(0, SIZE[::-1], (count, 1, 2))
    pixels = centres + rng.uniform(-reach, reach, (count, 3, 2))
    depths, w = rng.uniform(0.05, 0.95, 3 * count), rng.uniform(0.3, 4, 3 * count)
    return from_pixels(pixels.clip(0.01, np.array(SIZE[::-1]) - 0.01), depths, w, SIZE)


@pytest.mark.parametrize(("count", "reach"), [(60, 60), (400, 12), (1500, 2)])
@pytest.mark.usefixtures("in_software")
def test_coverage_and_the_order_of_depths_are_equal(stage, mesa, rng, count, reach):
    points = points_of(within_view(rng, count, reach))
    options = {"depth": "depth32Float", "size": SIZE, **LESS}
    shown, depths = stage.draw(("plain", "numbered"), "r32Uint", points, **options)
    expected, expected_depths = mesa.draw("numbered", points, SIZE)
    assert_array_equal(shown, expected)
    # Mesa interpolates between the corners as they were before snapping.
    assert np.median(np.abs(depths - expected_depths)[shown > 0]) < 1e-3 / reach


def test_clipped_walls_differ_only_at_their_edges(stage, mesa, rng):
    positions, indices = scenes.room(rng, 3)
    points = points_of(positions[indices])
    shown = stage.draw(("plain", "numbered"), "r32Uint", points, size=SIZE)
    assert (shown != mesa.draw("numbered", points, SIZE)[0]).mean() < 1e-3


def test_blended_colours(stage, mesa, rng):
    points = points_of(within_view(rng, 100, 60), rng.random((300, 4)))
    color = am.ColorTarget("rgba8Unorm", am.Blend("sourceAlpha", "oneMinusSourceAlpha"))
    image = stage.draw(("plain", "colored"), color, points, size=SIZE)
    assert_allclose(image, mesa.draw("colored", points, SIZE, blends=True)[0].astype(int), atol=3)


@pytest.mark.usefixtures("in_software")
def test_four_samples(stage, mesa, rng):
    points = points_of(within_view(rng, 100, 30), np.repeat(rng.random((100, 4)), 3, 0))
    points[:, 0, 2] = points[:, 0, 3] * np.repeat(rng.permutation(100) / 100, 3)
    several = {"samples": 4, "size": SIZE, "storage": "memoryless"}
    image = stage.target("rgba8Unorm", SIZE)
    render = am.RenderPass(
        [am.Attachment(stage.target("rgba8Unorm", **several), resolve=image)],
        stage.target("depth32Float", **several),
    )
    pipeline = stage.pipeline("plain", "colored", "rgba8Unorm", depth="depth32Float", samples=4)
    stage.device.render(render.draw(pipeline, 300, vertex=[stage.device.buffer(points)], **LESS))
    assert_allclose(
        image.read(), mesa.draw("colored", points, SIZE, samples=4)[0].astype(int), atol=1
    )


@pytest.mark.usefixtures("in_software")
def test_a_floor_through_its_mip_levels(stage, mesa):
    y, x = np.mgrid[:64, :64] * 2 * np.pi / 64
    waves = np.stack([np.sin(x), np.cos(y), np.sin(x + y), np.cos(x - y)], -1)
    texture = stage.device.texture(np.uint8(128 + 100 * waves), levels="all")
    texture.generate_mipmaps()
    floor = np.array([(-1, -0.9, 1), (1, -0.9, 1), (-1, 3, 7), (1, 3, 7)], float)[
        [0, 1, 2, 2, 1, 3]
    ]
    points = points_of(scenes.project(floor), np.pad(floor[:, [0, 2]], [(0, 0), (0, 2)]) * 0.7)
    image = stage.having(TEXTURED).draw(
        ("plain", "textured"), "rgba8Unorm", points, size=SIZE, fragment={"image": texture}
    )
    levels = [np.ascontiguousarray(texture.read(level)) for level in range(7)]
    difference = np.abs(image - mesa.draw("textured", points, SIZE, levels=levels)[0].astype(int))
    assert image.any(-1).mean() > 0.2
    assert np.percentile(difference[image.any(-1)], 99) <= 3
