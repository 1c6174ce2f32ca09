#include <metal_stdlib>
using namespace metal;

// C = A B for square matrices whose side is a multiple of 64. Four SIMD groups share a 64x64 tile.
template <typename T>
kernel void gemm(device const T* a, device float* c, device const T* b, constant uint& n,
                 uint2 group [[threadgroup_position_in_grid]],
                 uint local [[thread_index_in_threadgroup]],
                 uint simd [[simdgroup_index_in_threadgroup]]) {
  constexpr uint run = 16 / sizeof(T);  // Elements in one copy, and of padding in a row.
  threadgroup uint4 a_tile[64][32 / run + 1];
  threadgroup uint4 b_tile[32][64 / run + 1];
  a += group.y * 64 * n;
  b += group.x * 64;

  simdgroup_float8x8 sums[4][4];
  for (uint i = 0; i < 16; ++i) {
    sums[i / 4][i % 4] = make_filled_simdgroup_matrix<float, 8, 8>(0);
  }
  for (uint k = 0; k < n; k += 32) {
    for (uint step = 0; step < 2048; step += 128 * run) {
      const uint i = step + local * run;
      a_tile[i / 32][i % 32 / run] = *(device const uint4*)(a + i / 32 * n + k + i % 32);
      b_tile[i / 64][i % 64 / run] = *(device const uint4*)(b + (k + i / 64) * n + i % 64);
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
#pragma unroll
    for (uint depth = 0; depth < 32; depth += 8) {
      simdgroup_matrix<T, 8, 8> left[4], right[4];
      for (uint i = 0; i < 4; ++i) {
        simdgroup_load(left[i], (threadgroup T*)a_tile[simd / 2 * 32 + i * 8] + depth, 32 + run);
        simdgroup_load(right[i], (threadgroup T*)b_tile[depth] + simd % 2 * 32 + i * 8, 64 + run);
      }
      for (uint i = 0; i < 4; ++i) {
        for (uint j = 0; j < 4; ++j) {
          simdgroup_multiply_accumulate(sums[i][j], left[i], right[j], sums[i][j]);
        }
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }
  c += (group.y * 64 + simd / 2 * 32) * n + group.x * 64 + simd % 2 * 32;
  for (uint i = 0; i < 16; ++i) {
    simdgroup_store(sums[i / 4][i % 4], c + i / 4 * 8 * n + i % 4 * 8, n);
  }
}

template [[host_name("gemm_float32")]] kernel decltype(gemm<float>) gemm<float>;
template [[host_name("gemm_float16")]] kernel decltype(gemm<half>) gemm<half>;
