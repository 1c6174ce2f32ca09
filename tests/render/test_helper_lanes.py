"""Lanes that have discarded, or that run only for their quad's derivatives."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import anymetal as am
from render.stage import COVER, SIZE, Stage, from_pixels, points_of

SOURCE = """
__attribute__((noinline)) void give_up(bool does) { if (does) discard_fragment(); }
fragment float guarded(float4 at [[position]], const device float* values) {
  give_up(at.x > 5);
  return values[at.x > 5 ? 1 << 28 : int(at.x)];
}
fragment float searching(float4 at [[position]], constant float& step) {
  for (float sum = 0;; sum += step) {
    if (sum > 9 + at.y) discard_fragment();
    if (sum == floor(at.x / 2)) return sum + dfdx(at.x);
  }
}
fragment float sloped(float4 at [[position]]) {
  give_up(at.x > 5);
  return dfdx(at.x * at.x);
}
fragment void adding(float4 at [[position]], device float* sums) {
  sums[uint(at.y) * 8 + uint(at.x)] += dfdx(at.x);
}
fragment float brighter(float4 at [[position]], float before [[color(0)]], const device float* by) {
  return by[uint(before)] * dfdx(at.x);
}
fragment float inverse(float4 at [[position]], constant float& pole) {
  return dfdy(at.y) / (at.x - pole);
}
kernel void bright(texture2d<float, access::write> to) { to.write(1e6, uint2(0)); }
"""
POINTS = points_of(COVER)


@pytest.fixture(scope="module")
def helped(stage):
    return stage.having(SOURCE)


def draw(stage, function, *arguments, points=POINTS, **options):
    return stage.draw(("plain", function), "r32Float", points, fragment=arguments, **options)


def row_of(values):
    return np.broadcast_to(np.pad(values, (0, SIZE[1] - len(values))), SIZE)


def test_a_discard_guards_a_read(helped, rng):
    values = rng.random(5, np.float32)
    assert_array_equal(draw(helped, "guarded", values), row_of(values))


def test_a_discard_ends_a_loop(helped):
    half = np.arange(SIZE[1]) // 2
    image = draw(helped, "searching", 1.0)
    assert_array_equal(image, np.where(half > 9.5 + np.arange(SIZE[0])[:, None], 0, half + 1))


def test_a_lane_that_has_discarded_still_helps_its_quad(helped):
    assert_array_equal(draw(helped, "sloped"), row_of([2, 2, 6, 6, 10]))


def test_helper_lanes_race_with_nothing(helped):
    sums = np.zeros(64, np.float32)
    corners = points_of(from_pixels([0, 0, 8, 0, 0, 8, 8, 8], size=(8, 8)))
    render = am.RenderPass(width=8, height=8)
    pipeline = helped.pipeline("plain", "adding")
    render.draw(pipeline, 4, primitive="triangleStrip", vertex=[corners], fragment=[sums])
    assert helped.device.render(render).findings == []
    assert_array_equal(sums, 1)


def test_a_helper_lane_may_read_a_pixel_that_was_never_drawn(helped):
    target = helped.target("r32Float")
    render = am.RenderPass([am.Attachment(target, load="dontCare")])
    for function, arguments in ("counted", []), ("brighter", [np.float32([0, 3])]):
        pipeline = helped.pipeline("plain", function, "r32Float")
        render.draw(pipeline, 3, vertex=[POINTS], fragment=arguments, scissor=(1, 1, 4, 4))
    assert helped.device.render(render).findings == []
    assert_array_equal(target.read(origin=(1, 1), size=(4, 4)), 3)


def test_only_the_users_own_infinities_are_reported():
    stage = Stage(am.Device("sanitize", report_non_finite=True), SOURCE)
    image = stage.target("rg11b10Float", (1, 1))
    assert stage.library.kernel("bright").run([image], grid=1, threadgroup=1).findings == []

    def findings(pole):
        culled = np.float32([[0, 0, 0, 0], [1, 1, 0, 1], [1, 1, 0, 1]])
        render = am.RenderPass([stage.target("r32Float", (8, 8))]).draw(
            stage.pipeline("plain", "inverse", "r32Float"),
            6,
            vertex=[points_of(np.concatenate([culled, COVER]))],
            fragment=[pole],
            scissor=(1, 0, 7, 8),
        )
        try:
            return stage.device.render(render).findings
        except am.KernelFault as fault:
            return fault.findings

    assert findings(0.5) == []
    (found,) = findings(1.5)
    assert "gives an infinity" in found.message
    assert "pixel (1, 0)" in found.message
