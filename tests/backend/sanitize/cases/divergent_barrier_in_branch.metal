// Some threads enter the inner barrier while the rest, still alive, go on to the next one.
#include <metal_stdlib>
using namespace metal;

kernel void k(device const float* terrain [[buffer(0)]],
              device float* skyline [[buffer(1)]],
              uint tid [[thread_index_in_threadgroup]]) {
  threadgroup float column[64];
  float here = terrain[tid];
  column[tid] = here;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  float left = column[(tid + 63) % 64];
#if !DEFECT
  threadgroup_barrier(mem_flags::mem_threadgroup);
#endif
  if (left > here) {  //!
#if DEFECT
    threadgroup_barrier(mem_flags::mem_threadgroup);  //!
#endif
    column[tid] = left;
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);  //!
  skyline[tid] = column[63 - tid];
}
