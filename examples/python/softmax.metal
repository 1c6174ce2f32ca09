#include <metal_stdlib>
using namespace metal;

// One SIMD group for each row.
kernel void softmax(device const float* x, device float* y, constant uint& columns,
                    uint2 position [[thread_position_in_grid]],
                    uint width [[threads_per_simdgroup]]) {
  x += ulong(position.y) * columns;
  y += ulong(position.y) * columns;

  float top = -INFINITY;
  for (uint i = position.x; i < columns; i += width) {
    top = max(top, x[i]);
  }
  top = simd_max(top);

  float total = 0;
  for (uint i = position.x; i < columns; i += width) {
    total += exp(x[i] - top);
  }
  const float scale = 1 / simd_sum(total);

  for (uint i = position.x; i < columns; i += width) {
    y[i] = exp(x[i] - top) * scale;
  }
}
