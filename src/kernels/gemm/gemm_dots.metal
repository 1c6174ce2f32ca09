// The product in float for few rows and a transposed B, on a processor's vector lanes. The lanes
// lie along k, as both operands do, so nothing is packed. Follows gemm_lanes.metal.

constant constexpr int kDotRows = 3;
constant constexpr int kDotColumns = 4;

// The lanes that share a column. Unless registers are many, each sum holds all the columns.
constant constexpr int kAlong = kWide > 1 ? kLanes : kLanes / kDotColumns;
constant constexpr int kDotSums = kDotColumns * kAlong / kLanes;

// Lanes without the bit get their own `low` and their neighbour's, and the others both `high`.
INLINE float add_across(float low, float high, uint bit, uint lane) {
  const bool is_high = (lane & bit) != 0;
  return (is_high ? high : low) + simd_shuffle_xor(is_high ? low : high, bit);
}

// Gives each of the first lanes the total of its column.
INLINE float total_of(thread const float* sums, uint lane) {
  if constexpr (kDotSums == 1) {
    const float quad = quad_sum(sums[0]);
    return simd_shuffle(quad + simd_shuffle_xor(quad, 4), lane % kDotColumns * kAlong);
  }
  const auto folded = [&](int j) { return sums[j] + simd_shuffle_xor(sums[j], kHalf); };
  float total = add_across(add_across(folded(0), folded(1), 1, lane),
                           add_across(folded(2), folded(3), 1, lane), 2, lane);
  total += simd_shuffle_xor(total, 4);
  return total + simd_shuffle_xor(total, 8);
}

// Adds a run to `High` rows and the columns from `left`. Between runs the sums wait in C.
template <int High>
INLINE void dots(Problem p, Run run, int top, int left) {
  const uint along = run.lane % kAlong;
  device const float* a = run.a + long(top) * p.a_stride;
  device const float* lines[kDotSums];
  UNROLL for (int j = 0; j < kDotSums; ++j) {
    lines[j] = run.b + long(min(left + j + int(run.lane / kAlong), p.n - 1)) * p.b_stride;
  }
  float sums[High][kDotSums] = {};
  const auto step = [&](long k) {
    float factors[High];
    UNROLL for (int i = 0; i < High; ++i) { factors[i] = (a + i * long(p.a_stride) + k)[along]; }
    UNROLL for (int j = 0; j < kDotSums; ++j) {
      const float cell = (lines[j] + k)[along];
      UNROLL for (int i = 0; i < High; ++i) { sums[i][j] = fma(factors[i], cell, sums[i][j]); }
    }
  };
  long k = 0;
  ROLLED for (; k + kAlong <= run.depth; k += kAlong) { step(k); }
  if (int(along) < run.depth - int(k)) {
    step(k);
  }
  float own[High];
  UNROLL for (int i = 0; i < High; ++i) { own[i] = total_of(sums[i], run.lane); }
  if (int(run.lane) < min(kDotColumns, p.n - left)) {
    UNROLL for (int i = 0; i < High; ++i) {
      const long row = top + i;
      device float& sum = (run.c + left + row * p.c_stride)[run.lane];
      sum = with_cell(p, own[i], sum, run.is_first) +
            (kAdds && run.is_last ? (run.add + left + row * p.add_stride)[run.lane] : -0.0f);
    }
  }
}

// A threadgroup is one SIMD group. It takes all rows of its columns, over one split of k.
kernel void matmul_by_dots(device const float* A, device const float* B, device const float* add,
                           device float* C, constant Problem& problem,
                           uint3 group [[threadgroup_position_in_grid]],
                           uint lane [[thread_index_in_threadgroup]]) {
  const Problem p = problem;
  for_each_run(A, B, add, C, p, group, lane, [&](Run run) {
    ROLLED for (int left = run.left; left < run.right; left += kDotColumns) {
      int top = 0;
      ROLLED for (; top + kDotRows <= p.m && top + 4 != p.m; top += kDotRows) {
        dots<kDotRows>(p, run, top, left);
      }
      // Four rows are two pairs, since one row alone is bound by its loads.
      ROLLED for (; top + 2 <= p.m; top += 2) { dots<2>(p, run, top, left); }
      if (top < p.m) {
        dots<1>(p, run, top, left);
      }
    }
  });
}
