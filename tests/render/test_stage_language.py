"""The parts of MSL that mean something only in a pass: places in tiles, slices and assertions."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import anymetal as am

SOURCE = """
#include <metal_stdlib>
using namespace metal;
struct Varyings { float4 position [[position]]; half3 unwritten; };
vertex Varyings cover(uint i [[vertex_id]]) {
  Varyings out;
  out.position = float4(i == 1 ? 3 : -1, i == 2 ? 3 : -1, 0, 1);
  return out;
}
fragment uint4 places(Varyings in [[stage_in]], ushort2 at [[pixel_position_in_tile]],
                      uint2 size [[pixels_per_tile]], uint tile [[tile_index]]) {
  return uint4(at.x, at.y, 100 * size.x + size.y, tile);
}
fragment uint4 checked(float4 position [[position]], constant float& width) {
  assert(position.x < width);
  return uint(dfdx(position.x));
}

struct Colors { uint4 place [[color(0)]]; };
kernel void copy_color(imageblock<Colors> block, texture2d<uint, access::write> copy,
                       ushort2 tile [[threadgroup_position_in_grid]],
                       ushort thread_index [[thread_index_in_threadgroup]]) {
  if (thread_index == 0) {
    copy.write(block.slice<uint4>(0), tile * ushort2(block.get_width(), block.get_height()));
  }
}
struct Cell { uint other; half2 place; };
kernel void copy_member(imageblock<Cell> block, texture2d<half, access::write> copy,
                        ushort2 at [[thread_position_in_threadgroup]],
                        ushort2 pixel [[thread_position_in_grid]]) {
  block.data(at)->place = half2(pixel);
  threadgroup_barrier(mem_flags::mem_threadgroup_imageblock);
  if (all(at == 0)) copy.write(block.slice(block.data(at)->place, ushort2(5, 3)), pixel);
}
"""
HEIGHT, WIDTH = 37, 71
Y, X = np.indices((HEIGHT, WIDTH))


@pytest.fixture(scope="module")
def pipeline(stage):
    library = stage.device.compile(SOURCE)

    def make(**names):
        kernels = {key: library.kernel(name) for key, name in names.items()}
        return stage.device.render_pipeline(**kernels, colors=["rgba32Uint"])

    return make


def texture(device, format="rgba32Uint"):
    return device.texture(format=format, shape=(HEIGHT, WIDTH))


def test_a_fragment_knows_its_tile_and_a_slice_copies_it(device, pipeline):
    target, colors, members = texture(device), texture(device), texture(device, "rg16Float")
    render = am.RenderPass([target], tile_width=32, tile_height=16)
    render.draw(pipeline(vertex="cover", fragment="places"), 3)
    render.dispatch_tiles(pipeline(tile="copy_color"), {"copy": colors})
    render.dispatch_tiles(pipeline(tile="copy_member"), {"copy": members})
    device.render(render)
    expected = np.stack([X % 32, Y % 16, np.full_like(X, 3216), Y // 16 * 3 + X // 32], -1)
    assert_array_equal(target.read(), expected)
    assert_array_equal(colors.read(), expected)
    in_slice = (X % 32 < 5) & (Y % 16 < 3)
    assert_array_equal(members.read(), np.stack([X, Y], -1) * in_slice[..., None])


def test_only_a_live_lane_fails_an_assertion(device, pipeline):
    checked = pipeline(vertex="cover", fragment="checked")
    target = texture(device)
    device.render(am.RenderPass([target]).draw(checked, 3, fragment={"width": WIDTH}))
    assert_array_equal(target.read(), 1)
    with pytest.raises(am.KernelFault, match="position.x < width"):
        device.render(am.RenderPass([target]).draw(checked, 3, fragment={"width": WIDTH - 1}))
