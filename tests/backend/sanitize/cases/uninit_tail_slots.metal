// Threads past the end leave their slots unwritten, and their neighbours add them in.
#include <metal_stdlib>
using namespace metal;

kernel void k(device const float* rain [[buffer(0)]],
              device float* outlook [[buffer(1)]],
              constant uint& n [[buffer(2)]],
              uint gid [[thread_position_in_grid]],
              uint tid [[thread_index_in_threadgroup]]) {
  threadgroup float day[64];
#if DEFECT
  if (gid < n) day[tid] = rain[gid];
#else
  day[tid] = gid < n ? rain[gid] : 0.0f;
#endif
  threadgroup_barrier(mem_flags::mem_threadgroup);
  if (gid >= n) return;
  float total = 0.0f;
  for (uint ahead = 0; ahead < 4 && tid + ahead < 64; ++ahead) {
    total += day[tid + ahead];  //!
  }
  outlook[gid] = total;  //!
}
