"""The level of detail that a fragment function takes from its quad."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import anymetal as am
from render.stage import COVER, SIZE, points_of
from stdlib.test_sampling import DEFAULT, LINEAR, random_texture
from stdlib.textures import Reference

SOURCE = """
float2 place(float4 position) {
  return position.xy * (position.xy + position.yx / 2) / 1024;
}
fragment float4 sampled(float4 position [[position]], texture2d<float> t, sampler s) {
  const float2 at = place(position);
  return float4(t.sample(s, at).x, t.sample(s, at, bias(-0.5)).y, t.calculate_clamped_lod(s, at),
                t.calculate_unclamped_lod(s, at));
}"""


def place(pixel):
    return (pixel + 0.5) * (pixel + 0.5 + (pixel[::-1] + 0.5) / 2) / 1024


@pytest.mark.usefixtures("in_software")
def test_each_pixel_has_the_gradients_to_its_neighbours(stage, rng):
    texture, levels = random_texture(stage.device, rng, "texture2d", "rgba8Unorm", (37, 64))
    state = DEFAULT | LINEAR | {"mip_filter": "linear", "address": ["repeat"] * 3, "max_lod": 3}
    bound = {"t": texture, "s": am.Sampler(**state)}
    image = stage.having(SOURCE).draw(
        ("plain", "sampled"), "rgba32Float", points_of(COVER), fragment=bound
    )
    reference = Reference(levels, False, state)
    for pixel in [*rng.integers(0, SIZE[::-1], (80, 2)), np.array([0, 0]), np.array([69, 44])]:
        at = place(pixel)
        steps = [place(pixel ^ step) - at for step in ([1, 0], [0, 1])]
        lod = np.log2(max(reference.length_in_texels(at, step) for step in steps))
        plain, biased = (reference.sample(at, 0, np.zeros(2), lod + bias) for bias in (0, -0.5))
        expected = [plain[0], biased[1], np.clip(lod, 0, 3), lod]
        assert_allclose(image[pixel[1], pixel[0]], expected, atol=0.004)
