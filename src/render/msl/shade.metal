// Runs one fragment function for the samples that `visibility` left to it. A lane is a pixel, and
// takes the primitives that its samples show in turn. With derivatives a quad does so together.

kernel void shade(Scene scene, uint3 position [[threadgroup_position_in_grid]],
                  uint number [[simdgroup_index_in_threadgroup]],
                  uint lane [[thread_index_in_simdgroup]]) {
  const Strip strip(scene, position, number, lane);
  const uint shader = scene.range->shader;
  const uint2 left = touched(strip);
  for (uint blocks = (left.y >> shader % 32 & 1) != 0 ? left.x : 0; blocks != 0;) {
    const Pixel pixel(strip, pop(blocks));
    uint ids[kSamples];
#pragma unroll
    for (uint sample = 0; sample < kSamples; ++sample) {
      ids[sample] = pixel.plane(kIdPlane + sample);
    }
    for (;;) {
      uint id = kNothing;
#pragma unroll
      for (uint sample = 0; sample < kSamples; ++sample) {
        id = min(id, ids[sample]);
      }
      id = kUsesQuads ? quad_min(id) : id;
      const uint first = simd_min(id);
      if (first == kNothing) {
        break;
      }
      // One piece at a time, so that all lanes have the same bindings.
      constant Piece& piece = scene.pieces[scene.owners[first / kCluster]];
      const bool is_due = id < piece.end_cluster * kCluster;
      uint passed = 0;
#pragma unroll
      for (uint sample = 0; sample < kSamples; ++sample) {
        const bool is_shown = is_due & (ids[sample] == id);
        passed |= is_shown ? 1U << sample : 0;
        ids[sample] = is_shown ? kNothing : ids[sample];
      }
      if (piece.shader != shader) {
        continue;
      }
      const Fragment run = {pixel, passed, passed, 0, strip.layer};
      id = is_due ? id : first;
      announce(scene, id, pixel);
      uint in[kInputWords];
      uint out[kOutputWords];
      if (simd_all(id == first)) {
        read_inputs(in, Interpolator(scene, piece, first, run));
      } else {
        read_inputs(in, Interpolator(scene, piece, id, run));
      }
      if (is_due) {
        count_lanes(scene, strip, passed);
        run_function(strip, piece, passed != 0, in, out, nullptr);
        write_outputs(piece, pixel, out, passed);
      }
    }
  }
}
