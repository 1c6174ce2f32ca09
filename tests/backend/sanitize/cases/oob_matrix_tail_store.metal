// The last 8x8 tile is stored whole, although the output has only 13 rows.
#include <metal_stdlib>
using namespace metal;

kernel void k(device const float* frames [[buffer(0)]],
              device const float* mixer [[buffer(1)]],
              device float* mixed [[buffer(2)]],
              constant uint& rows [[buffer(3)]],
#if !DEFECT
              uint lane [[thread_index_in_simdgroup]],
#endif
              uint group [[threadgroup_position_in_grid]]) {
#if !DEFECT
  threadgroup float staged[64];
#endif
  uint top = group * 8;
  if (top >= rows) return;
  simdgroup_float8x8 block, weights, result;
  simdgroup_load(block, frames + top * 8, 8);
  simdgroup_load(weights, mixer, 8);
  simdgroup_multiply(result, block, weights);
#if DEFECT
  simdgroup_store(result, mixed + top * 8, 8);  //!
#else
  simdgroup_store(result, staged, 8);
  simdgroup_barrier(mem_flags::mem_threadgroup);
  for (uint e = lane; e < 64; e += 32) {
    if (top + e / 8 < rows) mixed[top * 8 + e] = staged[e];
  }
#endif
}
