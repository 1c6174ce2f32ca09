// y = x W^T + add. Follows weights.metal. Settings: T, kRun, kRouted, kAdds, and a threadgroup's
// kThreads, kRows and kColumns of y.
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

/// The threads take turns along one row of x. If routed, `experts` has one for each row. Otherwise
/// the rows meet the same weights, and so are neighbours in the grid.
kernel void matvec(device const T* x, device const uchar* codes, device const W* scales,
                   device const W* biases, device const T* add, device T* y,
                   device const int* experts, constant Problem& p,
                   uint2 group [[threadgroup_position_in_grid]],
                   uint local [[thread_index_in_threadgroup]]) {
  const uint row = kRouted ? group.y : group.x % p.rows;
  const uint column = (kRouted ? group.x : group.x / p.rows) * kColumns;
  const ulong first = ((kRouted ? ulong(experts[row]) * p.columns : 0) + column) * p.runs;
  x += ulong(kRouted ? row / p.fan : row) * p.runs * kRun;
  float sums[kColumns] = {};
  for (uint at = local; at < p.runs; at += kThreads) {
    Run<kRun> runs[kColumns];
    UNROLL for (uint c = 0; c < kColumns; ++c) {
      runs[c].load(codes, scales, biases, first, min(c, p.columns - 1 - column) * p.runs + at);
    }
    T inputs[kRun];
    UNROLL for (uint i = 0; i < kRun; ++i) { inputs[i] = x[ulong(at) * kRun + i]; }
    float dots[kColumns] = {};
    float total = 0;
    UNROLL for (uint i = 0; i < kRun; ++i) {
      const float input = float(inputs[i]);
      total += input;
      UNROLL for (uint c = 0; c < kColumns; ++c) { dots[c] += runs[c].code(i) * input; }
    }
    UNROLL for (uint c = 0; c < kColumns; ++c) {
      sums[c] += dots[c] * runs[c].scale();
      if (kAffine) {
        sums[c] += total * runs[c].bias();
      }
    }
  }
  // Thread c ends up with column c.
  float sum = 0;
  UNROLL for (uint c = 0; c < kColumns; ++c) {
    const float whole = simd_sum(sums[c]);
    sum = local % 32 == c ? whole : sum;
  }
  if (kThreads > 32) {
    threadgroup float parts[kThreads];
    parts[local] = sum;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    UNROLL for (uint other = 32; other < kThreads; other += 32) {
      sum += parts[other + local % 32];
    }
  }
  if (local < kColumns && column + local < p.columns) {
    finish(y, add, p, row, column + local, sum);
  }
}

constant constexpr uint kDepth = 32;
constant constexpr uint kPitch = kDepth + 16 / sizeof(T);
constant constexpr uint kRowTiles = ceil_div(kRows, 16);

inline void multiply_tiles(thread simdgroup_float8x8 (&sums)[kRowTiles][4],
                           threadgroup const T* inputs, threadgroup const T* weights) {
  UNROLL for (uint depth = 0; depth < kDepth; depth += 8) {
    simdgroup_matrix<T, 8, 8> left[kRowTiles], right[4];
    UNROLL for (uint i = 0; i < kRowTiles; ++i) {
      simdgroup_load(left[i], inputs + i * 8 * kPitch + depth, kPitch);
    }
    UNROLL for (uint i = 0; i < 4; ++i) {
      simdgroup_load(right[i], weights + i * 8 * kPitch + depth, kPitch, ulong2(0), true);
    }
    UNROLL for (uint i = 0; i < kRowTiles * 4; ++i) {
      simdgroup_multiply_accumulate(sums[i / 4][i % 4], left[i / 4], right[i % 4],
                                    sums[i / 4][i % 4]);
    }
  }
}

/// Four SIMD groups share a tile of y, of 64 columns and up to 64 rows. If routed, `experts` has
/// one for each tile of rows, and `slots` names those rows; -1 in either is unused.
kernel void matmul(device const T* x, device const uchar* codes, device const W* scales,
                   device const W* biases, device const T* add, device T* y,
                   device const int* experts, device const int* slots, constant Problem& p,
                   uint2 group [[threadgroup_position_in_grid]],
                   uint local [[thread_index_in_threadgroup]],
                   uint simd [[simdgroup_index_in_threadgroup]],
                   uint lane [[thread_index_in_simdgroup]]) {
  threadgroup uint4 storage[(kRows + kColumns) * kPitch * sizeof(T) / 16];
  threadgroup T* inputs = (threadgroup T*)storage;
  threadgroup T* weights = inputs + kRows * kPitch;
  const int expert = kRouted ? experts[group.y] : 0;
  if (expert < 0) {
    return;
  }
  const uint2 corner = uint2(simd % 2, simd / 2) * uint2(kColumns, kRows) / 2;

  simdgroup_float8x8 sums[kRowTiles][4];
  UNROLL for (uint i = 0; i < kRowTiles * 4; ++i) { sums[i / 4][i % 4] = zero_matrix(); }
  // Neighbouring threads copy a row. Rows past an edge repeat another, and are not stored.
  constexpr uint across = kDepth / kRun;
  const uint line = local / across;
  const uint place = line * kPitch + local % across * kRun;
  for (uint first = 0; first < p.runs; first += across) {
    const bool inside = first + local % across < p.runs;
    const uint at = min(first + local % across, p.runs - 1);
    UNROLL for (uint c = 0; c < kColumns; c += kThreads / across) {
      const uint column = min(group.x * kColumns + c + line, p.columns - 1);
      Run<kRun> run;
      run.load(codes, scales, biases, (ulong(expert) * p.columns + column) * p.runs, at);
      UNROLL for (uint i = 0; i < kRun; ++i) {
        weights[place + c * kPitch + i] = inside ? T(run.value(i)) : T(0);
      }
    }
    UNROLL for (uint r = 0; r < kRows; r += kThreads / across) {
      if (kRows >= kThreads / across || line < kRows) {
        const uint slot = group.y * kRows + r + line;
        const uint row = kRouted ? uint(max(slots[slot], 0)) / p.fan : min(slot, p.rows - 1);
        UNROLL for (uint i = 0; i < kRun; ++i) {
          const T input = x[(ulong(row) * p.runs + at) * kRun + i];
          inputs[place + r * kPitch + i] = inside ? input : T(0);
        }
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    multiply_tiles(sums, inputs + corner.y * kPitch, weights + corner.x * kPitch);
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }

  const uint2 origin = group * uint2(kColumns, kRows) + corner + cell_of(lane);
  UNROLL for (uint i = 0; i < kRowTiles; ++i) {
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
