// y = x W^T + add for coded weights and a row of x at a time, on a GPU's matrix units. Follows
// linear.metal, and has the arguments of `matvec`. T has 16 bits, and four runs share a scale. The
// SIMD groups take turns along k.
//
// As in `matvec`, neighbouring lanes read neighbouring runs of one output's codes. These go
// unscaled into left matrices, so that a row has four runs. Column n of the right matrices has the
// inputs that row n meets. The product's diagonal is then eight dot products, each to be scaled
// once; the rest of it is not used.

constant constexpr uint kHalf = 16 / kBits;  // Codes in half a word.
constant constexpr uint kFraction = is_same_v<T, half> ? 10 : 7;

/// Codes `i` and `i + kHalf` of a word.
inline vec<T, 2> codes_of(uint word, uint i) {
  if (!kAffine || kBits > kFraction) {
    return vec<T, 2>(T(decode(word, i)), T(decode(word, i + kHalf)));
  }
  // As in `decode`, but for two at once.
  const uint place = 2 * kBits <= kFraction ? i % 2 * kBits : 0;
  const uint bits = word >> (i * kBits - place) & (((1u << kBits) - 1) << place) * 0x10001;
  const vec<T, 2> unit = vec<T, 2>(T(1 << (kFraction - place)));
  return as_type<vec<T, 2>>(bits | as_type<uint>(unit)) - unit;
}

kernel void one_row(device const T* x, device const uchar* codes, device const W* scales,
                    device const W* biases, device const T* add, device T* y,
                    device const int* experts, constant Problem& p,
                    uint2 group [[threadgroup_position_in_grid]],
                    uint local [[thread_index_in_threadgroup]],
                    uint simd [[simdgroup_index_in_threadgroup]],
                    uint lane [[thread_index_in_simdgroup]]) {
  const uint row = kRouted ? group.y : group.x % p.rows;
  const uint column = (kRouted ? group.x : group.x / p.rows) * kColumns;
  const ulong start = ((kRouted ? ulong(experts[row]) * p.columns : 0) + column) * p.runs;
  const uint2 cell = cell_of(lane);
  // Pieces of x that meet half a word of codes.
  struct alignas(kHalf * sizeof(T)) Piece {
    T inputs[kHalf];
  };
  constexpr uint words = Run<kRun>::kWords;
  device const Piece* pieces =
      (device const Piece*)x + ulong(kRouted ? row / p.fan : row) * p.runs * 2 * words + cell.y % 2;

  float sums[kColumns] = {};
  ROLLED for (uint first = simd * 32; first < p.runs; first += kThreads) {
    // Reads past an edge repeat others. Those past the last k are left out of the sums.
    Run<kRun> runs[kColumns];
    const uint at = min(first + 4 * cell.y + cell.x / 2, p.runs - 1);
    UNROLL for (uint c = 0; c < kColumns; ++c) {
      runs[c].load(codes, scales, biases, start, min(c, p.columns - 1 - column) * p.runs + at);
    }
    Piece own[2][words];
    UNROLL for (uint i = 0; i < 2 * words; ++i) {
      const uint run = min(first + 4 * (cell.x + i % 2) + cell.y / 2, p.runs - 1);
      own[i % 2][i / 2] = pieces[ulong(run) * 2 * words + i / 2 * 2];
    }
    simdgroup_float8x8 totals = zero_matrix(), dots[kColumns];
    UNROLL for (uint c = 0; c < kColumns; ++c) { dots[c] = zero_matrix(); }
    UNROLL for (uint i = 0; i < words * kHalf; ++i) {
      const uint word = i / kHalf, code = i % kHalf;
      const auto right = matrix_of(vec<T, 2>(own[0][word].inputs[code], own[1][word].inputs[code]));
      UNROLL for (uint c = 0; c < kColumns; ++c) {
        const auto left = matrix_of(codes_of(runs[c].words[word], code));
        simdgroup_multiply_accumulate(dots[c], left, right, dots[c]);
      }
      if (kAffine) {
        simdgroup_multiply_accumulate(totals, matrix_of(vec<T, 2>(1)), right, totals);
      }
    }
    const auto diagonal = [&](simdgroup_float8x8 m) {
      return cell.y % 2 == 0 ? m.thread_elements()[0] : m.thread_elements()[1];
    };
    UNROLL for (uint c = 0; c < kColumns; ++c) {
      const float sum =
          fma(diagonal(dots[c]), runs[c].scale(), fma(diagonal(totals), runs[c].bias(), sums[c]));
      sums[c] = first + 4 * cell.y < p.runs ? sum : sums[c];
    }
  }

  threadgroup float parts[kThreads / 32][kColumns][8];
  if (cell.x / 2 == cell.y / 2) {
    UNROLL for (uint c = 0; c < kColumns; ++c) { parts[simd][c][cell.y] = sums[c]; }
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  if (simd == 0) {
    // Four lanes add up each output.
    const uint c = lane / 4 % kColumns;
    float sum = 0;
    UNROLL for (uint i = 0; i < kThreads / 16; ++i) {
      sum += parts[i / 2][c][lane % 4 * 2 + i % 2];
    }
    sum = quad_sum(sum);
    if (lane % 4 == 0 && lane / 4 < kColumns && column + c < p.columns) {
      finish(y, add, p, row, column + c, sum);
    }
  }
}
