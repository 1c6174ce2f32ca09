// Everyday kernels, written as for a Mac. peers/ has the same algorithms in CUDA C++ and OpenCL.
#include <metal_stdlib>
using namespace metal;

kernel void saxpy(device const float* x, device float* y, constant float& a, constant uint& n,
                  uint i [[thread_position_in_grid]]) {
  if (i < n) {
    y[i] += a * x[i];
  }
}

kernel void silu(device const float4* x, device float4* y, uint i [[thread_position_in_grid]]) {
  const float4 v = x[i];
  y[i] = v / (1 + exp(-v));
}

// The sum over a threadgroup of 256 threads.
static float threadgroup_sum(float value, threadgroup float* partial, uint local) {
  value = simd_sum(value);
  if (local % 32 == 0) {
    partial[local / 32] = value;
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  return simd_sum(local % 32 < 8 ? partial[local % 32] : 0.0f);
}

kernel void row_sum(device const float* x, device float* y, constant uint& columns,
                    uint row [[threadgroup_position_in_grid]],
                    uint local [[thread_position_in_threadgroup]]) {
  threadgroup float partial[8];
  x += ulong(row) * columns;
  float sum = 0;
  for (uint i = local; i < columns; i += 256) {
    sum += x[i];
  }
  sum = threadgroup_sum(sum, partial, local);
  if (local == 0) {
    y[row] = sum;
  }
}

kernel void rms_norm(device const float4* x, device float4* y, device const float4* weight,
                     constant uint& quads, uint row [[threadgroup_position_in_grid]],
                     uint local [[thread_position_in_threadgroup]]) {
  threadgroup float partial[8];
  x += ulong(row) * quads;
  y += ulong(row) * quads;
  float sum = 0;
  for (uint i = local; i < quads; i += 256) {
    sum += dot(x[i], x[i]);
  }
  const float scale = rsqrt(threadgroup_sum(sum, partial, local) / (4 * quads) + 1e-5f);
  for (uint i = local; i < quads; i += 256) {
    y[i] = x[i] * scale * weight[i];
  }
}

// Sorts each run of 1024 keys, with 512 threads.
kernel void bitonic_sort(device const int* x, device int* y,
                         uint group [[threadgroup_position_in_grid]],
                         uint local [[thread_position_in_threadgroup]]) {
  threadgroup int keys[1024];
  keys[local] = x[group * 1024 + local];
  keys[local + 512] = x[group * 1024 + local + 512];
  for (uint size = 2; size <= 1024; size *= 2) {
    for (uint step = size / 2; step > 0; step /= 2) {
      threadgroup_barrier(mem_flags::mem_threadgroup);
      const uint i = 2 * local - (local & (step - 1));
      const int a = keys[i];
      const int b = keys[i + step];
      const bool rising = (i & size) == 0;
      keys[i] = rising ? min(a, b) : max(a, b);
      keys[i + step] = rising ? max(a, b) : min(a, b);
    }
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  y[group * 1024 + local] = keys[local];
  y[group * 1024 + local + 512] = keys[local + 512];
}

kernel void stencil(device const float* x, device float* y, constant int& n,
                    uint2 position [[thread_position_in_grid]]) {
  const int column = position.x;
  const int row = position.y;
  if (column > 0 && row > 0 && column < n - 1 && row < n - 1) {
    const int i = row * n + column;
    y[i] = 0.2f * (x[i] + x[i - 1] + x[i + 1] + x[i - n] + x[i + n]);
  }
}

// 256 bins over each run of 16384 bytes.
kernel void histogram(device const uint* x, device uint* y,
                      uint group [[threadgroup_position_in_grid]],
                      uint local [[thread_position_in_threadgroup]]) {
  threadgroup atomic_uint bins[256];
  atomic_store_explicit(bins + local, 0, memory_order_relaxed);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  for (uint i = 0; i < 16; ++i) {
    const uint word = x[group * 4096 + i * 256 + local];
    for (uint shift = 0; shift < 32; shift += 8) {
      atomic_fetch_add_explicit(bins + ((word >> shift) & 255), 1, memory_order_relaxed);
    }
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  y[group * 256 + local] = atomic_load_explicit(bins + local, memory_order_relaxed);
}

kernel void transposition(device const float* x, device float* y, constant uint& n,
                          uint2 group [[threadgroup_position_in_grid]],
                          uint2 local [[thread_position_in_threadgroup]]) {
  threadgroup float tile[32][33];
  for (uint i = 0; i < 32; i += 8) {
    tile[local.y + i][local.x] = x[(group.y * 32 + local.y + i) * n + group.x * 32 + local.x];
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  for (uint i = 0; i < 32; i += 8) {
    y[(group.x * 32 + local.y + i) * n + group.y * 32 + local.x] = tile[local.x][local.y + i];
  }
}

// A word holds eight 4-bit weights, offset by 8, and 32 words share a scale. A SIMD group computes
// four rows.
kernel void q4_matvec(device const float4* x, device float* y, device const uint* weights,
                      device const float* scales, constant uint& words,
                      uint id [[thread_position_in_grid]]) {
  const uint row = id / 32 * 4;
  float sums[4] = {0, 0, 0, 0};
  for (uint i = id % 32; i < words; i += 32) {
    const float4 low = x[2 * i];
    const float4 high = x[2 * i + 1];
    for (uint r = 0; r < 4; ++r) {
      const uint at = (row + r) * words + i;
      const uint4 nibbles = uint4(weights[at]) >> uint4(0, 4, 8, 12);
      sums[r] += scales[at / 32] *
                 (dot(low, float4(nibbles & 15) - 8) + dot(high, float4((nibbles >> 16) & 15) - 8));
    }
  }
  for (uint r = 0; r < 4; ++r) {
    const float sum = simd_sum(sums[r]);
    if (id % 32 == 0) {
      y[row + r] = sum;
    }
  }
}

// One query of 128 channels against a cache, with a SIMD group for each head.
kernel void decode_attention(device const float4* q, device float4* y, device const float4* k,
                             device const float4* v, constant uint& length,
                             uint id [[thread_position_in_grid]]) {
  const float4 query = q[id] * rsqrt(128.0f);
  const ulong first = ulong(id / 32) * length * 32 + id % 32;
  float top = -1e30f;
  float total = 0;
  float4 sum = 0;
  for (uint t = 0; t < length; ++t) {
    const float score = simd_sum(dot(query, k[first + t * 32]));
    const float new_top = max(top, score);
    const float fade = exp(top - new_top);
    const float weight = exp(score - new_top);
    total = total * fade + weight;
    sum = sum * fade + weight * v[first + t * 32];
    top = new_top;
  }
  y[id] = sum / total;
}
