// Tests depth and stencil for a run of opaque draws, and leaves the id of the primitive that each
// sample shows. It holds none of the user's code.

// Where a SIMD group is a processor's vectors, a small primitive would leave most of a block's
// lanes idle. There all lanes take the same pixel, which makes the work scalar.
constant constexpr bool kWalksPixels = kStrips == 1 && !kChecks && !kCounts;

// Calls `visit(pixel, covered)` for each pixel that a small primitive has in the tile.
template <typename Visit>
void for_each_pixel(thread const Strip& strip, thread const Shape& shape, Visit visit) {
  const uint2 first = uint2(box_of(shape).xy - strip.origin);
  for (uint pixels = shape.pixels; pixels != 0;) {
    const uint bit = pop(pixels);
    const uint2 place = first + uint2(bit % 4, bit / 4);
    if (all(place < uint2(kTileWidth, kTileHeight))) {
      visit(Pixel(strip, place), kAllSamples);
    }
  }
}

kernel void visibility(Scene scene, uint3 position [[threadgroup_position_in_grid]],
                       uint number [[simdgroup_index_in_threadgroup]],
                       uint lane [[thread_index_in_simdgroup]]) {
  const Strip strip(scene, position, number, lane);
  uint blocks = 0;
  uint shaders = 0;
  for_each_primitive(
      scene, strip, [&](constant Piece& piece, uint id, thread const Shape& shape, uint met) {
        const auto test = [&](Pixel pixel, uint covered) {
          float depths[kSamples];
          covered = find_depths(piece, shape, pixel, covered, depths);
          strip.count(scene, kCovered, covered != 0);
          return test_samples(piece, shape.flags, pixel, covered, depths, true);
        };
        const auto show = [&](Pixel pixel, uint passed) {
          if (piece.shader == kNoShader || !simd_any(passed != 0)) {
            return;
          }
          if ((blocks >> pixel.block & 1) == 0) {
#pragma unroll
            for (uint sample = 0; sample < kSamples; ++sample) {
              Pixel(strip, pixel.block).plane(kIdPlane + sample) = kNothing;
            }
            blocks |= 1U << pixel.block;
          }
#pragma unroll
          for (uint sample = 0; sample < kSamples; ++sample) {
            device uint& shown = pixel.plane(kIdPlane + sample);
            const uint before = shown;
            shown = (passed >> sample & 1) != 0 ? id : before;
          }
          shaders |= 1U << piece.shader % 32;
        };
        if (kWalksPixels && shape.pixels != 0 && piece.visibility == kNoCount) {
          for_each_pixel(strip, shape,
                         [&](Pixel pixel, uint covered) { show(pixel, test(pixel, covered)); });
          return;
        }
        for_each_block(scene, strip, id, shape, met, [&](Pixel pixel, uint covered) {
          const uint passed = test(pixel, covered);
          count_visible(scene, piece, passed, lane);
          show(pixel, passed);
        });
      });
  if (lane == 0) {
    touched(strip) = uint2(blocks, shaders);
  }
}
