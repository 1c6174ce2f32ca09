// A kernel as a tile function. Its threadgroups are this one's.

kernel void tile(Scene scene, uint3 position [[threadgroup_position_in_grid]],
                 uint3 size [[threads_per_threadgroup]],
                 uint index [[thread_index_in_threadgroup]]) {
  threadgroup uint4 memory[kKeptLength];
  const Strip strip(scene, position, 0, 0);
  move_kept_memory(kept_memory(strip), memory, index, size.x * size.y * size.z);
  __am::StageContext context = {&kLayout, strip.tile, true};
  __am_stage(&context, scene.pieces[scene.range->first].fragment_bindings, nullptr, nullptr,
             reinterpret_cast<threadgroup uchar*>(memory));
  // Which samples it has read and written is not known.
  for (uint i = index; i < kTilePixels * kSamples * (kChecks ? 3 : kCounts);
       i += size.x * size.y * size.z) {
    strip.tile[kWrittenPlane * kTilePixels + i] = ~0U;
  }
  move_kept_memory(memory, kept_memory(strip), index, size.x * size.y * size.z);
}
