// Each SIMD group multiplies 16 rows of `a` by tiles of `b` that all share. If they peek, threads
// also add up single cells of each tile.
#include <metal_stdlib>
using namespace metal;

template <typename T, int Columns, int Depth, int Padding, bool Transposed, bool Peeks>
[[kernel]] void shared_tile(device const T* a, device const uint4* b, device float* c,
                            device float* seen, constant int& rounds,
                            uint local [[thread_index_in_threadgroup]],
                            uint simd [[simdgroup_index_in_threadgroup]]) {
  constexpr uint lines = Transposed ? Columns : Depth, length = Transposed ? Depth : Columns;
  constexpr uint pitch = length + Padding, chunks = lines * length / 8;
  threadgroup uint4 storage[lines * pitch / 8];
  threadgroup const T* tile = (threadgroup const T*)storage;
  simdgroup_float8x8 sums[2][Columns / 8];
#pragma clang loop unroll(full)
  for (int i = 0; i < Columns / 4; ++i) {
    sums[i % 2][i / 2] = simdgroup_float8x8(0);
  }
  float total = 0;
  for (int round = 0; round < rounds; ++round) {
    threadgroup_barrier(mem_flags::mem_threadgroup);
#pragma clang loop unroll(full)
    for (uint first = 0; first < chunks; first += 256) {
      const uint at = first + local;
      if (at < chunks) {
        storage[at / (length / 8) * (pitch / 8) + at % (length / 8)] = b[round * chunks + at];
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
#pragma clang loop unroll(full)
    for (int k = 0; k < Depth; k += 8) {
      simdgroup_matrix<T, 8, 8> upper, lower, right;
      device const T* own = a + simd * 16 * rounds * Depth + round * Depth + k;
      simdgroup_load(upper, own, rounds * Depth);
      simdgroup_load(lower, own + 8 * rounds * Depth, rounds * Depth);
#pragma clang loop unroll(full)
      for (int j = 0; j < Columns / 8; ++j) {
        simdgroup_load(right, tile + (Transposed ? j * 8 * pitch + k : k * pitch + j * 8), pitch,
                       ulong2(0), Transposed);
        simdgroup_multiply_accumulate(sums[0][j], upper, right, sums[0][j]);
        simdgroup_multiply_accumulate(sums[1][j], lower, right, sums[1][j]);
      }
    }
    if (Peeks) {
      total += float(tile[3 * local / length * pitch + 3 * local % length]);
    }
  }
#pragma clang loop unroll(full)
  for (int i = 0; i < Columns / 4; ++i) {
    simdgroup_store(sums[i % 2][i / 2], c + (simd * 16 + i % 2 * 8) * Columns + i / 2 * 8, Columns);
  }
  seen[local] = total;
}

#define SHARED_TILE(name, ...) \
  template                     \
      [[host_name(name)]] [[kernel]] decltype(shared_tile<__VA_ARGS__>) shared_tile<__VA_ARGS__>;
