// y = x W^T + add. Follows weights.metal. Settings: T, kRun, kRouted, kAdds.
// If routed, row r of y is row r / fan of x times the matrix of an expert.

struct Problem {
  uint rows;
  uint columns;
  uint runs;  // In a row of x.
  uint fan;
  uint add_stride;
};

inline void finish(device T* y, device const T* add, constant Problem& p, uint row, uint column,
                   float sum) {
  const float extra = kAdds ? float(add[ulong(row) * p.add_stride + column]) : 0.0f;
  y[ulong(row) * p.columns + column] = T(sum + extra);
}

/// Each of four SIMD groups gives four elements of one row of y. `experts` has one for each row.
kernel void matvec(device const T* x, device const uchar* codes, device const W* scales,
                   device const W* biases, device const T* add, device T* y,
                   device const int* experts, constant Problem& p,
                   uint2 group [[threadgroup_position_in_grid]],
                   uint simd [[simdgroup_index_in_threadgroup]],
                   uint lane [[thread_index_in_simdgroup]]) {
  const uint row = group.y;
  const uint column = (group.x * 4 + simd) * 4;
  const ulong matrix = kRouted ? ulong(experts[row]) * p.columns : 0;
  x += ulong(kRouted ? row / p.fan : row) * p.runs * kRun;
  float sums[4] = {};
  for (uint first = 0; first < p.runs; first += 32) {
    const uint at = first + lane;
    if (at < p.runs) {
      Run<kRun> runs[4];
      UNROLL for (uint c = 0; c < 4; ++c) {
        runs[c].load(codes, scales, biases,
                     (matrix + min(column + c, p.columns - 1)) * p.runs + at);
      }
      float dots[4] = {};
      float total = 0;
      UNROLL for (uint i = 0; i < kRun; ++i) {
        const float input = float(x[ulong(at) * kRun + i]);
        total += input;
        UNROLL for (uint c = 0; c < 4; ++c) { dots[c] += runs[c].code(i) * input; }
      }
      UNROLL for (uint c = 0; c < 4; ++c) {
        sums[c] += dots[c] * runs[c].scale;
        if (kAffine) {
          sums[c] += total * runs[c].bias;
        }
      }
    }
  }
  UNROLL for (uint c = 0; c < 4; ++c) {
    const float sum = simd_sum(sums[c]);
    if (lane == 0 && column + c < p.columns) {
      finish(y, add, p, row, column + c, sum);
    }
  }
}

constant constexpr uint kSide = 64;
constant constexpr uint kDepth = 32;
constant constexpr uint kPitch = kDepth + 16 / sizeof(T);

inline void multiply_tiles(thread simdgroup_float8x8 (&sums)[4][4], threadgroup const T* inputs,
                           threadgroup const T* weights) {
  UNROLL for (uint depth = 0; depth < kDepth; depth += 8) {
    simdgroup_matrix<T, 8, 8> left[4], right[4];
    UNROLL for (uint i = 0; i < 4; ++i) {
      simdgroup_load(left[i], inputs + i * 8 * kPitch + depth, kPitch);
      simdgroup_load(right[i], weights + i * 8 * kPitch + depth, kPitch, ulong2(0), true);
    }
    UNROLL for (uint i = 0; i < 16; ++i) {
      simdgroup_multiply_accumulate(sums[i / 4][i % 4], left[i / 4], right[i % 4],
                                    sums[i / 4][i % 4]);
    }
  }
}

/// Four SIMD groups share a 64x64 tile of y. If routed, `experts` has one for each tile of rows,
/// and `slots` names those rows; -1 in either is unused.
kernel void matmul(device const T* x, device const uchar* codes, device const W* scales,
                   device const W* biases, device const T* add, device T* y,
                   device const int* experts, device const int* slots, constant Problem& p,
                   uint2 group [[threadgroup_position_in_grid]],
                   uint local [[thread_index_in_threadgroup]],
                   uint simd [[simdgroup_index_in_threadgroup]],
                   uint lane [[thread_index_in_simdgroup]]) {
  threadgroup uint4 storage[2][kSide * kPitch * sizeof(T) / 16];
  threadgroup T* inputs = (threadgroup T*)storage[0];
  threadgroup T* weights = (threadgroup T*)storage[1];
  const int expert = kRouted ? experts[group.y] : 0;
  if (expert < 0) {
    return;
  }
  // Two threads copy each row. Rows past an edge repeat another, and are not stored.
  const uint slot = group.y * kSide + local / 2;
  const uint source = kRouted ? uint(max(slots[slot], 0)) / p.fan : min(slot, p.rows - 1);
  const ulong line = ulong(expert) * p.columns + min(group.x * kSide + local / 2, p.columns - 1);
  const uint2 corner = uint2(simd % 2, simd / 2) * 32;

  simdgroup_float8x8 sums[4][4];
  UNROLL for (uint i = 0; i < 16; ++i) { sums[i / 4][i % 4] = zero_matrix(); }
  for (uint first = 0; first < p.runs; first += kDepth / kRun) {
    UNROLL for (uint part = 0; part < kDepth / kRun; part += 2) {
      const uint offset = part + local % 2;
      const bool inside = first + offset < p.runs;
      const uint at = min(first + offset, p.runs - 1);
      Run<kRun> run;
      run.load(codes, scales, biases, line * p.runs + at);
      UNROLL for (uint i = 0; i < kRun; ++i) {
        const T input = x[(ulong(source) * p.runs + at) * kRun + i];
        inputs[local / 2 * kPitch + offset * kRun + i] = inside ? input : T(0);
        weights[local / 2 * kPitch + offset * kRun + i] = inside ? T(run.value(i)) : T(0);
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    multiply_tiles(sums, inputs + corner.y * kPitch, weights + corner.x * kPitch);
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }

  const uint2 origin = group * kSide + corner + cell_of(lane);
  UNROLL for (uint i = 0; i < 4; ++i) {
    const uint row = kRouted ? slots[origin.y + i * 8] : origin.y + i * 8;
    UNROLL for (uint j = 0; j < 8; ++j) {
      const uint column = origin.x + j / 2 * 8 + j % 2;
      const float sum = sums[i][j / 2].thread_elements()[j % 2];
      if (row < p.rows && column < p.columns) {
        finish(y, add, p, row, column, sum);
      }
    }
  }
}
