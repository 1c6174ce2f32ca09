"""What only a tile renderer has: colours as inputs, imageblocks and tile functions."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import anymetal as am
from render import reference, scenes
from render.stage import SIZE, points_of

SOURCE = """
fragment uint hashed(uint before [[color(0)]], uint id [[primitive_id]]) {
  return 31 * before + id + 1;
}
fragment void chained(Varyings in [[stage_in]], uint id [[primitive_id]],
                      device uint* image [[buffer(0), raster_order_group(0)]]) {
  device uint& word = image[uint(in.position.y) * 70 + uint(in.position.x)];
  word = 31 * word + id + 1;
}

struct Cell { ushort count; uchar last; uint sum; };
struct Update { Cell cell [[imageblock_data]]; };
fragment Update gather(Cell cell [[imageblock_data]], uint id [[primitive_id]]) {
  return {{ushort(cell.count + 1), uchar(id), cell.sum + id}};
}
kernel void start(imageblock<Cell, imageblock_layout_explicit> block,
                  ushort2 at [[thread_position_in_threadgroup]]) {
  threadgroup_imageblock Cell* cell = block.data(at);
  cell->count = 100, cell->last = 255, cell->sum = 0;
}
fragment uint4 show(Cell cell [[imageblock_data]], float4 at [[position]]) {
  return uint4(cell.count, cell.last, cell.sum, at.x);
}

struct Pixel { uint number [[color(0)]]; };
kernel void summarize(imageblock<Pixel> block, threadgroup atomic_uint* most [[threadgroup(0)]],
                      ushort2 at [[thread_position_in_threadgroup]]) {
  if (all(at == 0)) atomic_store_explicit(most, 0, memory_order_relaxed);
  const Pixel mirrored = block.read(ushort2(block.get_width() - 1 - at.x, at.y));
  threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_threadgroup_imageblock);
  atomic_fetch_max_explicit(most, mirrored.number, memory_order_relaxed);
  block.write(mirrored, at);
}
fragment uint with_most(uint own [[color(0)]], threadgroup const uint& most [[threadgroup(1)]]) {
  return 1000 * most + own;
}
"""


@pytest.fixture(scope="module")
def tiled(stage):
    return stage.having(SOURCE)


def test_fragments_of_a_pixel_run_in_order(tiled, rng):
    positions = scenes.scattered(rng, 150)
    expected = np.zeros(SIZE, np.uint32)
    for first, covered, _ in reference.triangles(positions):
        expected[covered] = 31 * expected[covered] + (first // 3 + 1)
    assert_array_equal(tiled.draw(("plain", "hashed"), "r32Uint", points_of(positions)), expected)

    image = np.zeros(SIZE, np.uint32)
    render = am.RenderPass(width=SIZE[1], height=SIZE[0])
    points = tiled.device.buffer(points_of(positions))
    render.draw(tiled.pipeline("plain", "chained"), 450, vertex=[points], fragment=[image])
    tiled.device.render(render)
    assert_array_equal(image, expected)


@pytest.mark.parametrize("tile", [(32, 32), (16, 16)])
def test_an_explicit_imageblock_lasts_through_the_pass(tiled, rng, tile):
    positions = scenes.scattered(rng, 60)
    target = tiled.target("rgba32Uint")
    render = am.RenderPass([target], tile_width=tile[0], tile_height=tile[1])
    render.dispatch_tiles(tiled.pipeline(None, None, "rgba32Uint", tile="start"))
    points = tiled.device.buffer(points_of(positions))
    render.draw(tiled.pipeline("plain", "gather", "rgba32Uint"), 180, vertex=[points])
    render.dispatch_tiles(tiled.pipeline(None, None, "rgba32Uint", tile="show"))
    tiled.device.render(render)
    expected = np.zeros((*SIZE, 4), int)
    expected[..., :2], expected[..., 3] = (100, 255), np.arange(SIZE[1])
    for first, covered, _ in reference.triangles(positions):
        expected[covered] += 1, 0, first // 3, 0
        expected[covered, 1] = first // 3
    assert_array_equal(target.read(), expected)


def test_a_tile_function_reads_colours_and_leaves_threadgroup_memory(tiled, rng):
    numbers = rng.integers(0, 999, (48, 64)) // np.arange(1, 49)[:, None]
    target = tiled.device.texture(numbers.astype(np.uint32))
    render = am.RenderPass(
        [am.Attachment(target, load="load")], tile_width=32, tile_height=16, threadgroup_memory=64
    )
    memory = {"threadgroup_memory": {"most": (16, 32)}}
    render.dispatch_tiles(tiled.pipeline(None, None, "r32Uint", tile="summarize"), **memory)
    cover = points_of(np.float32([[-1, -1, 0, 1], [3, -1, 0, 1], [-1, 3, 0, 1]]))
    render.draw(tiled.pipeline("plain", "with_most", "r32Uint"), 3, vertex=[cover], **memory)
    tiled.device.render(render)
    tiles = numbers.reshape(3, 16, 2, 32)
    expected = 1000 * tiles.max((1, 3), keepdims=True) + tiles[..., ::-1]
    assert_array_equal(target.read(), expected.reshape(48, 64))
