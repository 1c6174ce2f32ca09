// A pitch of 40 bytes puts the float4 of every other row off its alignment.
#include <metal_stdlib>
using namespace metal;

kernel void k(device const float* records [[buffer(0)]],
              device float* brightness [[buffer(1)]],
              constant uint& pitch [[buffer(2)]],
              uint gid [[thread_position_in_grid]]) {
  device const float* row = records + gid * pitch;
#if DEFECT
  float4 rgba = *(device const float4*)row;  //!
#else
  float4 rgba = float4(*(device const packed_float4*)row);
#endif
  float grey = 0.25f * rgba.x + 0.5f * rgba.y + 0.25f * rgba.z;
  brightness[gid] = grey * rgba.w;
}
