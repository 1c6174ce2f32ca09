"""What `sanitize` says of textures."""

import numpy as np
import pytest

import anymetal as am
from runtime.textures.texels import library, run

SOURCE = """
kernel void peek(texture2d<float> image, constant uint& level, device float* out) {
  *out = image.read(uint2(0), level).x;
}
kernel void poke(texture2d<float, access::write> image, uint i [[thread_position_in_grid]]) {
  image.write(i + 1, uint2(0));
}
kernel void narrow(texture2d<half> image, device half* out) { *out = image.read(uint2(0)).x; }
kernel void shifted(texture2d<float> image, texture2d<float, access::write> to,
                    constant uint2& by) {
  to.write(image.read(uint2(by.x, 0)), uint2(0, by.y));
}
kernel void sampled(texture2d<float> image, constant float& at, device float* out) {
  *out = image.sample(sampler(), float2(0, at)).x;
}
kernel void read_back(texture2d<float, access::read_write> image, constant uint2& how) {
  image.write(image.read(uint2(0)) + 1, uint2(0));
  if (how.y == 1) image.fence();
  if (how.y == 2) threadgroup_barrier(mem_flags::mem_texture);
  image.write(image.read(uint2(how.x, 0)), uint2(2, 0));
}
"""


@pytest.fixture
def checker():
    return am.Device("sanitize")


def findings(name, texture, *more, threads=1):
    kernel = library(texture.device, SOURCE).kernel(name)
    return kernel.run([texture, *more], grid=threads, threadgroup=1).findings


def peek(texture, level):
    return findings("peek", texture, level, np.zeros(1, np.float32))


@pytest.mark.parametrize("storage", ["shared", "private"])
def test_a_level_that_nothing_has_written(checker, rng, storage):
    texels = rng.random((4, 4), np.float32)
    for write in (
        lambda t: t.generate_mipmaps(),
        lambda t: t.write(texels[:2, :2], 1),
        lambda t: run(checker, lambda c: c.copy_texels(t, t, size=(2, 2), to_level=1)),
        lambda t: findings("poke", t.view(first_level=1)),
    ):
        texture = checker.texture(texels, levels=2, storage=storage, label="bricks")
        assert peek(texture, 0) == []
        (finding,) = peek(texture, 1)
        assert (finding.kind, finding.severity) == ("uninitialized", "warning")
        assert "reads level 1 of the texture 'bricks' (2D, 4x4, r32Float)" in finding.message
        assert "image.read" in finding.message
        write(texture)
        assert peek(texture, 1) == []


def test_a_race_names_the_texture(checker):
    texture = checker.texture(shape=(1, 1), format="r32Float", label="sum")
    with pytest.raises(am.KernelFault, match="bytes 0 to 3 of the texture 'sum'"):
        findings("poke", texture, threads=2)


def test_half_on_a_format_of_32_bits(checker):
    out = np.zeros(1, np.float16)
    assert findings("narrow", checker.texture(np.float16([[3]])), out) == []
    (finding,) = findings("narrow", checker.texture(np.float32([[5]])), out)
    assert (finding.kind, finding.severity, out[0]) == ("validation", "warning", 5)
    assert "parameter 'image' of kernel 'narrow'" in finding.message
    assert finding.locations[0].line == 10


def test_a_texel_outside_the_texture_is_a_warning(checker):
    def found(*by):
        images = [checker.texture(np.ones((2, 3), np.float32)) for _ in range(2)]
        return findings("shifted", *images, np.uint32(by))

    assert found(2, 1) == []
    for by, verb in [((3, 1), "reads"), ((2, 2), "writes")]:
        (finding,) = found(*by)
        assert (finding.kind, finding.severity) == ("out-of-bounds", "warning")
        assert f"{verb} outside a texture" in finding.message
        assert "to.write(image.read" in finding.message


def test_sampling_at_a_nan_is_a_warning(checker):
    image, out = checker.texture(np.ones((2, 3), np.float32)), np.zeros(1, np.float32)
    assert findings("sampled", image, np.inf, out) == []
    (finding,) = findings("sampled", image, np.nan, out)
    assert (finding.kind, finding.severity) == ("non-finite", "warning")


def test_reading_back_a_texel_needs_a_fence(checker):
    image = checker.texture(np.ones((1, 3), np.float32))
    for how in [(1, 0), (0, 1), (0, 2)]:
        assert findings("read_back", image, np.uint32(how)) == []
    with pytest.raises(am.KernelFault, match="reads back a texel that it wrote, with no fence"):
        findings("read_back", image, np.uint32((0, 0)))
