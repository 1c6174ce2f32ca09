// The product in float for one row and a B that is not transposed, on a processor's vector lanes.
// It is bound by memory, which is read fastest in few long streams. Follows gemm_lanes.metal.

// Adds `Deep` rows of B from `k` on. The sums of all the columns stay in the nearest cache.
template <int Deep>
INLINE void add_rows(Problem p, Run run, long k, thread float* sums) {
  float factors[Deep];
  UNROLL for (int i = 0; i < Deep; ++i) {
    factors[i] = run.a[(k + i) * (kTransposedA ? p.a_stride : 1)];
  }
  const auto step = [&](long at) {
    float sum = sums[at];
    UNROLL for (int i = 0; i < Deep; ++i) {
      sum = fma(factors[i], (run.b + run.left + (k + i) * p.b_stride + at * kLanes)[run.lane], sum);
    }
    sums[at] = sum;
  };
  const int width = run.right - run.left;
  ROLLED for (long at = 0; at < width / kLanes; ++at) { step(at); }
  if (int(run.lane) < width % kLanes) {
    step(width / kLanes);
  }
}

// A threadgroup is one SIMD group. It takes its columns over one split of k.
kernel void matmul_of_row(device const float* A, device const float* B, device const float* add,
                          device float* C, constant Problem& problem,
                          uint3 group [[threadgroup_position_in_grid]],
                          uint lane [[thread_index_in_threadgroup]]) {
  const Problem p = problem;
  float sums[kCells];
  for_each_run(A, B, add, C, p, group, lane, [&](Run run) {
    const int width = run.right - run.left;
    ROLLED for (int at = 0; at * kLanes < width; ++at) { sums[at] = 0; }
    long k = 0;
    ROLLED for (; k + kStreams <= run.depth; k += kStreams) { add_rows<kStreams>(p, run, k, sums); }
    ROLLED for (; k < run.depth; ++k) { add_rows<1>(p, run, k, sums); }
    ROLLED for (int at = 0; at * kLanes < width; ++at) {
      if (const int column = run.left + at * kLanes + int(lane); column < run.right) {
        run.c[column] = with_cell(p, sums[at], run.c[column], run.is_first) +
                        (kAdds && run.is_last ? run.add[column] : -0.0f);
      }
    }
  });
}
