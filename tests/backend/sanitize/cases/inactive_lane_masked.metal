// The product shuffles from lanes that the branch has switched off.
#include <metal_stdlib>
using namespace metal;

kernel void k(device const float* rate [[buffer(0)]],
              device float* growth [[buffer(1)]],
              constant uint& years [[buffer(2)]],
              uint lane [[thread_index_in_simdgroup]]) {
  float factor = 1.0f;
  if (lane < years) {
    factor += rate[lane];
#if DEFECT
    for (ushort span = 16; span > 0; span /= 2) {
      factor *= simd_shuffle_down(factor, span);  //!
    }
#else
  }
  for (ushort span = 16; span > 0; span /= 2) {
    factor *= simd_shuffle_down(factor, span);
#endif
  }
  if (lane == 0) growth[0] = factor;  //!
}
