import ml_dtypes
import numpy as np
import pytest

import anymetal as am

# Each multiplies a (8 * ROWS) x K matrix by a K x (8 * COLUMNS) one in every SIMD group.
SOURCE = """
#include <metal_stdlib>
using namespace metal;

template <typename T, int ROWS, int COLUMNS, bool TRANSPOSED>
kernel void direct(device const T* a, device const T* b, device float* c, constant uint& K,
                   uint group [[simdgroup_index_in_threadgroup]]) {
  constexpr int M = 8 * ROWS, N = 8 * COLUMNS;
  simdgroup_float8x8 sums[ROWS][COLUMNS];
  for (int i = 0; i < ROWS * COLUMNS; ++i) {
    sums[i / COLUMNS][i % COLUMNS] = make_filled_simdgroup_matrix<float, 8>(group);
  }
  for (uint k = 0; k < K; k += 8) {
    for (int i = 0; i < ROWS; ++i) {
      simdgroup_matrix<T, 8, 8> left, right;
      if (TRANSPOSED) simdgroup_load(left, a, M, ulong2(8 * i, k), true);
      else simdgroup_load(left, a, K, ulong2(k, 8 * i));
      for (int j = 0; j < COLUMNS; ++j) {
        if (TRANSPOSED) simdgroup_load(right, b, K, ulong2(k, 8 * j), true);
        else simdgroup_load(right, b, N, ulong2(8 * j, k));
        simdgroup_multiply_accumulate(sums[i][j], left, right, sums[i][j]);
      }
    }
  }
  for (int i = 0; i < ROWS * COLUMNS; ++i) {
    const int row = i / COLUMNS, column = i % COLUMNS;
    simdgroup_store(sums[row][column], c + group * M * N, N, ulong2(column, row) * 8);
  }
}

// Goes through threadgroup memory and thread_elements(), and overwrites an operand before its use.
template <typename T>
kernel void staged(device const T* a, device const T* b, device float* c, constant uint& K,
                   uint t [[thread_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]],
                   uint group [[simdgroup_index_in_threadgroup]]) {
  threadgroup T tiles[3][64];
  const uint cell = (lane / 16 * 4 + lane / 2 % 4) * 8 + lane / 8 % 2 * 4 + lane % 2 * 2;
  simdgroup_float8x8 sum = make_filled_simdgroup_matrix<float, 8>(group), left, right;
  for (uint k = 0; k < K; k += 8) {
    tiles[0][t] = tiles[1][t] = a[t / 8 * K + k + t % 8];
    tiles[2][t] = b[k * 8 + t];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (int e = 0; e < 2; ++e) {
      left.thread_elements()[e] = tiles[group][cell + e];
      right.thread_elements()[e] = tiles[2][cell + e];
    }
    simdgroup_barrier(mem_flags::mem_threadgroup);
    tiles[group][lane] = T(0);
    simdgroup_multiply_accumulate(sum, left, right, sum);
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }
  for (int e = 0; e < 2; ++e) c[group * 64 + cell + e] = sum.thread_elements()[e];
}

#define INSTANCE(name, ...) \\
  template [[host_name(name)]] kernel decltype(__VA_ARGS__) __VA_ARGS__;
INSTANCE("one", direct<float, 1, 1, false>)
INSTANCE("wide", direct<float, 2, 5, false>)
INSTANCE("tall", direct<float, 3, 1, true>)
INSTANCE("half", direct<half, 2, 2, true>)
INSTANCE("bfloat", direct<bfloat, 1, 2, false>)
INSTANCE("staged", staged<float>)
INSTANCE("staged_half", staged<half>)
"""


@pytest.fixture(scope="module")
def program():
    return am.Program.compile(SOURCE)


@pytest.mark.parametrize(
    ("name", "dtype", "rows", "columns", "transposed"),
    [
        ("one", np.float32, 8, 8, False),
        ("wide", np.float32, 16, 40, False),
        ("tall", np.float32, 24, 8, True),
        ("half", np.float16, 16, 16, True),
        ("bfloat", ml_dtypes.bfloat16, 8, 16, False),
        ("staged", np.float32, 8, 8, False),
        ("staged_half", np.float16, 8, 8, False),
    ],
)
def test_products(cpu, program, rng, name, dtype, rows, columns, transposed):
    depth = 40
    a = rng.standard_normal((rows, depth)).astype(dtype)
    b = rng.standard_normal((depth, columns)).astype(dtype)
    c = np.zeros((2, rows, columns), np.float32)
    operands = [a.T.copy(), b.T.copy()] if transposed else [a, b]
    cpu.library(program).kernel(name).run([*operands, c, depth], grid=64, threadgroup=64)
    product = a.astype(np.float64) @ b.astype(np.float64)
    np.testing.assert_allclose(c, [product, product + 1], atol=2e-5)
