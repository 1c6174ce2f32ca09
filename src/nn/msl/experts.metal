// Takes tokens to their experts and back. Settings: T, kExperts, kTile (the rows of matmul's tile).

/// One threadgroup sorts the choices by expert, each expert's into whole tiles. Their order within
/// an expert varies from run to run, but no result depends on it.
kernel void group_by_expert(device const int* experts, device int* slots, device int* tile_experts,
                            constant uint& choices, constant uint& tiles,
                            uint local [[thread_index_in_threadgroup]],
                            uint threads [[threads_per_threadgroup]]) {
  threadgroup atomic_uint cursors[kExperts];
  for (uint i = local; i < kExperts; i += threads) {
    atomic_store_explicit(&cursors[i], 0, memory_order_relaxed);
  }
  for (uint i = local; i < tiles * kTile; i += threads) {
    slots[i] = -1;
  }
  threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device);
  for (uint i = local; i < choices; i += threads) {
    atomic_fetch_add_explicit(&cursors[experts[i]], 1, memory_order_relaxed);
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  if (local < 32) {
    uint used = 0;
    for (uint first = 0; first < kExperts; first += 32) {
      const uint expert = first + local;
      const uint count =
          expert < kExperts ? atomic_load_explicit(&cursors[expert], memory_order_relaxed) : 0;
      const uint needed = ceil_div(count, kTile);
      const uint start = used + simd_prefix_exclusive_sum(needed);
      used += simd_sum(needed);
      if (expert < kExperts) {
        atomic_store_explicit(&cursors[expert], start * kTile, memory_order_relaxed);
      }
      for (uint i = 0; i < needed; ++i) {
        tile_experts[start + i] = expert;
      }
    }
    for (uint i = used + local; i < tiles; i += 32) {
      tile_experts[i] = -1;
    }
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  for (uint i = local; i < choices; i += threads) {
    slots[atomic_fetch_add_explicit(&cursors[experts[i]], 1, memory_order_relaxed)] = i;
  }
}

kernel void mix_experts(device const T* outputs, device const float* weights, device T* y,
                        constant uint& top_k, constant uint& width,
                        uint2 at [[thread_position_in_grid]]) {
  float sum = 0;
  for (uint choice = 0; choice < top_k; ++choice) {
    const ulong row = ulong(at.y) * top_k + choice;
    sum += weights[row] * float(outputs[row * width + at.x]);
  }
  y[ulong(at.y) * width + at.x] = T(sum);
}
