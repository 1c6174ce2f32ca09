// Tests depth and stencil for a run of opaque draws, and leaves the id of the primitive that each
// sample shows. It holds none of the user's code.

kernel void visibility(Scene scene, uint3 position [[threadgroup_position_in_grid]],
                       uint number [[simdgroup_index_in_threadgroup]],
                       uint lane [[thread_index_in_simdgroup]]) {
  const Strip strip(scene, position, number, lane);
  uint blocks = 0;
  uint shaders = 0;
  for_each_primitive(
      scene, strip, [&](constant Piece& piece, uint id, thread const Shape& shape, uint met) {
        for_each_block(scene, strip, id, shape, met, [&](Pixel pixel, uint covered) {
          float depths[kSamples];
          covered = find_depths(piece, shape, pixel, covered, depths);
          strip.count(scene, kCovered, covered != 0);
          const uint passed = test_samples(piece, shape.flags, pixel, covered, depths, true);
          count_visible(scene, piece, passed, lane);
          if (piece.shader == kNoShader || !simd_any(passed != 0)) {
            return;
          }
          const uint stale = (blocks >> pixel.block & 1) != 0 ? 0 : kNothing;
#pragma unroll
          for (uint sample = 0; sample < kSamples; ++sample) {
            device uint& shown = pixel.plane(kIdPlane + sample);
            const uint before = shown | stale;
            shown = (passed >> sample & 1) != 0 ? id : before;
          }
          blocks |= 1U << pixel.block;
          shaders |= 1U << piece.shader % 32;
        });
      });
  if (lane == 0) {
    touched(strip) = uint2(blocks, shaders);
  }
}
