// The host allots 6 bytes an entry, but padding makes the struct 8.
#include <metal_stdlib>
using namespace metal;

struct Parcel {
#if DEFECT
  uint code;
#else
  ushort code_low;
  ushort code_high;
#endif
  ushort shelf;
};

kernel void k(device const uint* codes [[buffer(0)]],
              device const ushort* shelves [[buffer(1)]],
              device uint* label [[buffer(2)]],
              threadgroup Parcel* belt [[threadgroup(0)]],
              uint tid [[thread_index_in_threadgroup]]) {
#if DEFECT
  belt[tid].code = codes[tid];  //!
#else
  belt[tid].code_low = ushort(codes[tid] & 0xffffu);
  belt[tid].code_high = ushort(codes[tid] >> 16);
#endif
  belt[tid].shelf = shelves[tid];  //!
  threadgroup_barrier(mem_flags::mem_threadgroup);
  uint from = (tid + 5) % 64;
#if DEFECT
  uint code = belt[from].code;  //!
#else
  uint code = uint(belt[from].code_low) | (uint(belt[from].code_high) << 16);
#endif
  label[tid] = code % 251 + uint(belt[from].shelf);  //!
}
