// y = x W^T + add, for a few rows of x and quantised weights. Follows linear.metal. T has 16 bits.
// Settings: kAcross SIMD groups share a threadgroup's kColumns, and the rest take turns along k.
//
// Codes go from memory into the cells of left matrices, with no stop between. A lane reads a run of
// them, so its cells are not in the order of k; x is staged in that same order.

constant constexpr uint kDeep = kThreads / 32 / kAcross;
constant constexpr uint kHigh = kColumns / kAcross / 8;  // Left matrices of a SIMD group.
constant constexpr uint kWide = kRows / 8;               // Its right ones.
constant constexpr uint kEights = kRun / 8;
constant constexpr uint kStep = 4 * kRun;  // The values of k that a SIMD group takes at once.
constant constexpr uint kLine = kStep + 8;
constant constexpr uint kSharers = 32 * kAcross;  // Of a stage.
constant constexpr uint kCopies = ceil_div(kRows * kStep / 8, kSharers);

/// Of eight codes, the first of a pair. The second is kApart on: 16 bits, if the eight have 32.
constant constexpr uint kApart = kBits == 8 ? 2 : 4;
constexpr uint first_of(uint pair) { return pair / kApart * 2 * kApart + pair % kApart; }

template <uint N>
inline vec<T, 2> decode_pair(thread const Run<N>& run, uint i) {
  if (kAffine && is_same_v<T, half> && is_same_v<W, half>) {
    // As in `decode`, but for two halves at once.
    const uint shift = i * kBits % 32;
    const uint place = shift % 8;
    const uint unit = ((25 - place) << 10) * 0x10001;
    const uint word = uint(run.words[i * kBits / 32]) >> (shift - place);
    const uint bits = (kBits == 2 ? (word & 0xFF) | (word & 0xFF00) << 8 : word) &
                      (((1u << kBits) - 1) << place) * 0x10001;
    const half2 codes = as_type<half2>(bits | unit) - as_type<half2>(unit);
    return vec<T, 2>(codes * half2(half(run.stored_scale)) + half2(half(run.stored_bias)));
  }
  return vec<T, 2>(T(run.value(i)), T(run.value(i + kApart)));
}

kernel void few_rows(device const T* x, device const uchar* codes, device const W* scales,
                     device const W* biases, device const T* add, device T* y, constant Problem& p,
                     uint group [[threadgroup_position_in_grid]],
                     uint local [[thread_index_in_threadgroup]],
                     uint simd [[simdgroup_index_in_threadgroup]],
                     uint lane [[thread_index_in_simdgroup]]) {
  constexpr uint stage_bytes = kDeep * kRows * kLine * sizeof(T);
  constexpr uint sum_bytes = kDeep * kRows * kColumns * sizeof(float);
  threadgroup uint4 storage[(stage_bytes > sum_bytes ? stage_bytes : sum_bytes) / 16];
  // Threadgroups that meet the same weights are neighbours in the grid.
  const uint down = ceil_div(p.rows, kRows);
  const uint2 corner = uint2(group / down * kColumns, group % down * kRows);
  const uint turn = simd / kAcross;
  const uint own_columns = simd % kAcross * kHigh * 8;
  threadgroup T* stage = (threadgroup T*)storage + turn * kRows * kLine;
  const uint2 cell = cell_of(lane);

  // Chunks of eight inputs are numbered along each row of a stage.
  device const uint4* eights = (device const uint4*)x;
  constexpr uint chunks = kStep / 8;
  const uint chunk = local % chunks;
  const uint line = local % kSharers / chunks;

  simdgroup_float8x8 sums[kHigh][kWide];
  UNROLL for (uint i = 0; i < kHigh * kWide; ++i) { sums[i / kWide][i % kWide] = zero_matrix(); }
  for (uint round = 0; round < p.runs; round += 4 * kDeep) {
    const uint first = round + 4 * turn;
    // Reads past an edge repeat others. Those past the last k meet inputs of zero.
    Run<kRun> runs[kHigh];
    UNROLL for (uint i = 0; i < kHigh; ++i) {
      const uint column = min(corner.x + own_columns + i * 8 + cell.y, p.columns - 1);
      runs[i].load(codes, scales, biases, ulong(column) * p.runs,
                   min(first + cell.x / 2, p.runs - 1));
    }
    UNROLL for (uint i = 0; i < kCopies; ++i) {
      const uint row = line + i * (kSharers / chunks);
      const uint4 loaded = eights[ulong(min(corner.y + row, p.rows - 1)) * p.runs * kEights +
                                  min(first * kEights + chunk, p.runs * kEights - 1)];
      const uint4 words = first + chunk / kEights < p.runs ? loaded : uint4(0);
      threadgroup uint* to = (threadgroup uint*)(stage + row * kLine);
      UNROLL for (uint pair = 0; pair < 4; ++pair) {
        const uint at = first_of(pair);
        const ushort2 both = ushort2(as_type<ushort2>(words[at / 2])[at % 2],
                                     as_type<ushort2>(words[(at + kApart) / 2])[at % 2]);
        if (kRows >= kSharers / chunks || row < kRows) {
          to[(pair * kEights + chunk % kEights) * 4 + chunk / kEights] = as_type<uint>(both);
        }
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    UNROLL for (uint m = 0; m < kStep / 8; ++m) {
      simdgroup_matrix<T, 8, 8> right[kWide];
      UNROLL for (uint j = 0; j < kWide; ++j) {
        simdgroup_load(right[j], stage + j * 8 * kLine + m * 8, kLine, ulong2(0), true);
      }
      UNROLL for (uint i = 0; i < kHigh; ++i) {
        const auto left = matrix_of(decode_pair(runs[i], m % kEights * 8 + first_of(m / kEights)));
        UNROLL for (uint j = 0; j < kWide; ++j) {
          simdgroup_multiply_accumulate(sums[i][j], left, right[j], sums[i][j]);
        }
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }

  threadgroup float* parts = (threadgroup float*)storage;
  UNROLL for (uint i = 0; i < kHigh * kWide; ++i) {
    simdgroup_store(sums[i / kWide][i % kWide],
                    parts + (turn * kRows + i % kWide * 8) * kColumns + own_columns + i / kWide * 8,
                    kColumns, ulong2(0), true);
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  for (uint at = local; at < kRows * kColumns; at += kThreads) {
    const uint2 place = corner + uint2(at % kColumns, at / kColumns);
    float sum = 0;
    UNROLL for (uint i = 0; i < kDeep; ++i) { sum += parts[i * kRows * kColumns + at]; }
    if (place.y < p.rows && place.x < p.columns) {
      finish(y, add, p, place.y, place.x, sum);
    }
  }
}
