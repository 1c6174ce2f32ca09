// d = a * b + c for one SIMD group: a is 8M x 8K and b is 8K x 8N, in rows of `stride` elements.
#include <metal_stdlib>
using namespace metal;

enum Source { kDevice, kStaged, kCells };

template <Source source, class Wide, class T>
simdgroup_matrix<Wide, 8, 8> fetch(const device T* whole, const threadgroup T* staged, uint stride,
                                   uint row, uint column, bool transposed, uint lane) {
  simdgroup_matrix<Wide, 8, 8> result;
  const ulong2 origin = transposed ? ulong2(row, column) : ulong2(column, row);
  if constexpr (source == kDevice) {
    simdgroup_load(result, whole, stride, origin, transposed);
  } else if constexpr (source == kStaged) {
    simdgroup_load(result, staged, stride, origin, transposed);
  } else {
    row += (lane / 4 & 4) + lane / 2 % 4;
    column += (lane / 4 & 2) * 2 + lane % 2 * 2;
    for (uint i = 0; i < 2; ++i) {
      result.thread_elements()[i] = Wide(transposed ? staged[(column + i) * stride + row]
                                                    : staged[row * stride + column + i]);
    }
  }
  return result;
}

template <class A, class B, class C, Source source, int M, int N, int K, uint stride,
          bool transposed>
kernel void product(const device A* a, const device B* b, device C* c,
                    uint lane [[thread_index_in_simdgroup]]) {
  threadgroup A staged_a[32 * stride];
  threadgroup B staged_b[32 * stride];
  for (uint i = lane; i < 32 * stride; i += 32) {
    staged_a[i] = a[i];
    staged_b[i] = b[i];
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);

  using WideA = conditional_t<source == kCells, float, A>;
  using WideB = conditional_t<source == kCells, float, B>;
  simdgroup_matrix<C, 8, 8> sums[M * N];
  for (int i = 0; i < M * N; ++i) {
    simdgroup_load(sums[i], c + i / N * 8 * stride + i % N * 8, stride);
  }
  for (int k = 0; k < K; ++k) {
    simdgroup_matrix<WideA, 8, 8> left[M];
    simdgroup_matrix<WideB, 8, 8> right[N];
    for (int m = 0; m < M; ++m) {
      left[m] = fetch<source, WideA>(a, staged_a, stride, 8 * m, 8 * k, transposed, lane);
    }
    for (int n = 0; n < N; ++n) {
      right[n] = fetch<source, WideB>(b, staged_b, stride, 8 * k, 8 * n, transposed, lane);
    }
    for (int i = 0; i < M * N; ++i) {
      simdgroup_multiply_accumulate(sums[i], left[i / N], right[i % N], sums[i]);
    }
  }
  for (int i = 0; i < M * N; ++i) {
    simdgroup_store(sums[i], c + i / N * 8 * stride + i % N * 8, stride);
  }
}

#define PRODUCT(name, ...) \
  template [[host_name(name)]] kernel decltype(product<__VA_ARGS__>) product<__VA_ARGS__>;

// (a * b) squared and transposed, in the SIMD groups that `limit` lets in.
template <class T>
kernel void square_in_branch(const device T* a, const device T* b, device T* out,
                             constant uint& limit, uint id [[thread_position_in_grid]],
                             uint group [[simdgroup_index_in_threadgroup]]) {
  if (id < limit) {
    simdgroup_matrix<T, 8, 8> left, right;
    simdgroup_load(left, a + 64 * group);
    simdgroup_load(right, b + 64 * group);
    left = left * right;
    simdgroup_store(left * left, out + 64 * group, 8, 0, true);
  }
  threadgroup_barrier(mem_flags::mem_device);
}

template
    [[host_name("square_half")]] kernel decltype(square_in_branch<half>) square_in_branch<half>;
template
    [[host_name("square_float")]] kernel decltype(square_in_branch<float>) square_in_branch<float>;

// Cells are written before the loop that multiplies, and read after it.
template <class T>
kernel void cells_around_loop(const device half* a, device T* cells, constant uint& rounds,
                              uint lane [[thread_index_in_simdgroup]]) {
  simdgroup_matrix<T, 8, 8> sum;
  sum.thread_elements() = vec<T, 2>(cells[2 * lane], cells[2 * lane + 1]);
  for (uint i = 0; i < rounds; ++i) {
    simdgroup_half8x8 left, right;
    simdgroup_load(left, a + 64 * i);
    simdgroup_load(right, a + 64 * (i + 1));
    simdgroup_multiply_accumulate(sum, left, right, sum);
  }
  cells[2 * lane] = sum.thread_elements()[0];
  cells[2 * lane + 1] = sum.thread_elements()[1];
}

template
    [[host_name("cells_half")]] kernel decltype(cells_around_loop<half>) cells_around_loop<half>;
template
    [[host_name("cells_float")]] kernel decltype(cells_around_loop<float>) cells_around_loop<float>;
