// Values pass through device memory, which the barrier does not fence.
#include <metal_stdlib>
using namespace metal;

kernel void k(device const float* speed [[buffer(0)]],
              device float* energy [[buffer(1)]],
              device float* imbalance [[buffer(2)]],
              uint gid [[thread_position_in_grid]],
              uint tid [[thread_index_in_threadgroup]],
              uint group [[threadgroup_position_in_grid]]) {
  float mine = 0.5f * speed[gid] * speed[gid];
  energy[gid] = mine;  //!
#if DEFECT
  threadgroup_barrier(mem_flags::mem_threadgroup);
#else
  threadgroup_barrier(mem_flags::mem_device);
#endif
  uint opposite = group * 64 + (63 - tid);
  imbalance[gid] = mine - energy[opposite];  //!
}
