// The slots are overwritten with maxima while other SIMD groups still read minima.
#include <metal_stdlib>
using namespace metal;

kernel void k(device const float* level [[buffer(0)]],
              device float* scaled [[buffer(1)]],
              uint gid [[thread_position_in_grid]],
              uint lane [[thread_index_in_simdgroup]],
              uint sg [[simdgroup_index_in_threadgroup]]) {
  threadgroup float slot[4];
  float v = level[gid];
  float lo = simd_min(v);
  float hi = simd_max(v);
  if (lane == 0) slot[sg] = lo;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  lo = min(min(slot[0], slot[1]), min(slot[2], slot[3]));  //!
#if !DEFECT
  threadgroup_barrier(mem_flags::mem_threadgroup);
#endif
  if (lane == 0) slot[sg] = hi;  //!
  threadgroup_barrier(mem_flags::mem_threadgroup);
  hi = max(max(slot[0], slot[1]), max(slot[2], slot[3]));
  scaled[gid] = (v - lo) / (hi - lo);
}
