// Flash attention. The queries of all the heads that share a key head form the rows of one matrix,
// so that decoding reads each key once. Decoding also splits the keys between threadgroups.
// Follows pages.metal. Settings: T, Mask, kHasMask, Sink, kHasSinks, kDim, kValueDim, kLatent (the
// values are the keys' first channels), kSimds, kRowTiles, kKeys, kSlices, kIsPadded.
//
// With one slice, each SIMD group has rows of its own. For a wide head they all have the same rows
// and a slice of the channels each, and add up their scores in threadgroup memory.

constexpr uint pitch_of(uint width) { return kIsPadded ? width + 16 / sizeof(T) : width; }

constant constexpr uint kThreads = kSimds * 32;
constant constexpr uint kDimTiles = ceil_div(kDim, 8 * kSlices);  // Of a slice.
constant constexpr uint kValueTiles = ceil_div(kValueDim, 8 * kSlices);
constant constexpr uint kWidth = kDimTiles * 8 * kSlices;
constant constexpr uint kValueWidth = kValueTiles * 8 * kSlices;
constant constexpr uint kKeyTiles = ceil_div(kKeys, 8);
constant constexpr uint kPitch = pitch_of(kWidth);
constant constexpr uint kValuePitch = kLatent ? kPitch : pitch_of(kValueWidth);
constant constexpr uint kPart = kValueDim + 2;
constant constexpr float kHeadroom = 8;  // A weight is at most 2 to this power.

// Scores are in units of log 2. Beside a float mask they stay natural ones until the peak is taken
// off, since a mask near the lowest float would overflow.
constant constexpr bool kIsNatural = kHasMask && !is_same_v<Mask, bool>;

inline float weight_of(float below_peak) {
  return exp2(kIsNatural ? below_peak * M_LOG2E_F : below_peak);
}

// Any byte but 0 is a true bool.
using StoredMask = conditional_t<is_same_v<Mask, bool>, uchar, Mask>;

inline float bias_of(StoredMask given) {
  return is_same_v<Mask, bool> ? (float(given) != 0 ? 0.0f : -INFINITY) : float(given);
}

using Tile = simdgroup_matrix<T, 8, 8>;
using Chunk = conditional_t<kDim % 8 == 0 && kValueDim % 8 == 0, uint4, T>;
constant constexpr uint kRun = sizeof(Chunk) / sizeof(T);

/// A thread's share of a step's keys or values, whose Dim channels are padded to Width. Rows past
/// the end repeat the last: they get no weight, but must be numbers.
template <uint Dim, uint Width>
inline void fetch(threadgroup Chunk* tile, device const T* from, Pages pages, uint key, uint end,
                  uint local) {
  constexpr uint across = Width / kRun;
  constexpr uint chunks = kKeys * across;
  UNROLL for (uint i = 0; i < ceil_div(chunks, kThreads); ++i) {
    const uint chunk = i * kThreads + local;
    const uint column = chunk % across;
    const ulong at = pages.row(min(key + chunk / across, end - 1)) * (Dim / kRun) + column;
    if (chunks % kThreads == 0 || chunk < chunks) {
      tile[chunk / across * (pitch_of(Width) / kRun) + column] =
          Dim == Width || column < Dim / kRun ? ((device const Chunk*)from)[at] : Chunk(0);
    }
  }
}

/// The rows of one SIMD group.
struct Rows {
  Tile queries[kRowTiles][kDimTiles];
  simdgroup_float8x8 sums[kRowTiles][kValueTiles];
  float peak[kRowTiles];
  float total[kRowTiles];  // Of this lane's columns.
  int visible[kRowTiles];
  ulong mask_row[kRowTiles];
  float2 scores[kRowTiles][kKeyTiles];

  void start(uint r, device const T* query, uint column) {
    peak[r] = -FLT_MAX;  // Finite, so that a hidden key minus the peak is not NaN.
    total[r] = 0;
    UNROLL for (uint d = 0; d < kValueTiles; ++d) { sums[r][d] = zero_matrix(); }
    UNROLL for (uint d = 0; d < kDimTiles; ++d) {
      UNROLL for (uint e = 0; e < 2; ++e) {
        const uint at = d * 8 + column + e;
        queries[r][d].thread_elements()[e] = kDim == kWidth || at < kDim ? query[at] : T(0);
      }
    }
  }

  void score(threadgroup const T* key_tile, float scale) {
    simdgroup_float8x8 products[kRowTiles][kKeyTiles];
    UNROLL for (uint d = 0; d < kDimTiles; ++d) {
      UNROLL for (uint j = 0; j < kKeyTiles; ++j) {
        Tile keys;
        simdgroup_load(keys, key_tile + j * 8 * kPitch + d * 8, kPitch, ulong2(0), true);
        UNROLL for (uint r = 0; r < kRowTiles; ++r) {
          simdgroup_multiply_accumulate(products[r][j], queries[r][d], keys,
                                        d == 0 ? zero_matrix() : products[r][j]);
        }
      }
    }
    UNROLL for (uint r = 0; r < kRowTiles; ++r) {
      UNROLL for (uint j = 0; j < kKeyTiles; ++j) {
        UNROLL for (uint e = 0; e < 2; ++e) {
          scores[r][j][e] = products[r][j].thread_elements()[e] * scale;
        }
      }
    }
  }

  /// Gives each SIMD group the sum of all their scores.
  void join_slices(threadgroup float2* partial, uint local) {
    constexpr uint count = kRowTiles * kKeyTiles;
    UNROLL for (uint i = 0; i < count; ++i) {
      partial[i * kThreads + local] = scores[i / kKeyTiles][i % kKeyTiles];
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    UNROLL for (uint i = 0; i < count; ++i) {
      float2 sum = 0;
      UNROLL for (uint slice = 0; slice < kSlices; ++slice) {
        sum += partial[i * kThreads + slice * 32 + local % 32];
      }
      scores[i / kKeyTiles][i % kKeyTiles] = sum;
    }
  }

  void hide(uint first_key, device const StoredMask* mask, ulong mask_step) {
    UNROLL for (uint r = 0; r < kRowTiles; ++r) {
      UNROLL for (uint i = 0; i < kKeyTiles * 2; ++i) {
        const int key = first_key + i / 2 * 8 + i % 2;
        float bias = key < visible[r] ? 0.0f : -INFINITY;
        if (kHasMask && key < visible[r]) {
          bias = bias_of(mask[mask_row[r] + key * mask_step]);
        }
        scores[r][i / 2][i % 2] = bias == -INFINITY ? bias : scores[r][i / 2][i % 2] + bias;
      }
    }
  }

  /// A peak need only be near enough to the maximum that no weight overflows, so after the first
  /// steps the sums are seldom scaled.
  void raise_peaks() {
    float tops[kRowTiles];
    bool is_outgrown = false;
    UNROLL for (uint r = 0; r < kRowTiles; ++r) {
      tops[r] = peak[r];
      UNROLL for (uint j = 0; j < kKeyTiles; ++j) {
        tops[r] = max(tops[r], max(scores[r][j].x, scores[r][j].y));
      }
      is_outgrown |= tops[r] > peak[r] + (kIsNatural ? kHeadroom * M_LN2_F : kHeadroom);
    }
    if (simd_any(is_outgrown)) {
      UNROLL for (uint r = 0; r < kRowTiles; ++r) {
        float top = max(tops[r], simd_shuffle_xor(tops[r], 1));
        top = max(top, simd_shuffle_xor(top, 8));
        const float decay = weight_of(peak[r] - top);
        peak[r] = top;
        total[r] *= decay;
        UNROLL for (uint d = 0; d < kValueTiles; ++d) {
          sums[r][d].thread_elements()[0] *= decay;
          sums[r][d].thread_elements()[1] *= decay;
        }
      }
    }
  }

  void accumulate(threadgroup const T* value_tile) {
    Tile weights[kRowTiles][kKeyTiles];
    UNROLL for (uint r = 0; r < kRowTiles; ++r) {
      UNROLL for (uint i = 0; i < kKeyTiles * 2; ++i) {
        const float weight = weight_of(scores[r][i / 2][i % 2] - peak[r]);
        total[r] += weight;
        weights[r][i / 2].thread_elements()[i % 2] = T(weight);
      }
    }
    UNROLL for (uint j = 0; j < kKeyTiles; ++j) {
      UNROLL for (uint d = 0; d < kValueTiles; ++d) {
        Tile values;
        simdgroup_load(values, value_tile + j * 8 * kValuePitch + d * 8, kValuePitch);
        UNROLL for (uint r = 0; r < kRowTiles; ++r) {
          simdgroup_multiply_accumulate(sums[r][d], weights[r][j], values, sums[r][d]);
        }
      }
    }
  }

  template <typename To>
  void write(uint r, device To* to, uint column, float factor) {
    UNROLL for (uint i = 0; i < kValueTiles * 2; ++i) {
      const uint at = i / 2 * 8 + column + i % 2;
      if (kValueDim == kValueWidth || at < kValueDim) {
        to[at] = To(sums[r][i / 2].thread_elements()[i % 2] * factor);
      }
    }
  }
};

struct Problem {
  ulong mask_strides[4];
  uint heads;   // Of keys.
  uint shared;  // Query heads for each of them.
  uint queries;
  uint stride;  // As for Pages.
  uint first_sequence;
  uint ragged;  // 1 if each sequence has its own length.
  uint causal;
  float scale;
};

/// What the sums of the query at `place` are multiplied by in the end.
inline float normalizer(float total, float peak, device const Sink* sinks, ulong place,
                        constant Problem& p) {
  if (kHasSinks) {
    const float sink = float(sinks[place / p.queries % (p.heads * p.shared)]);
    total += weight_of((kIsNatural ? sink : sink * M_LOG2E_F) - peak);
  }
  return inverse_or_zero(total);
}

/// The grid is row tiles, by sequences and key heads, by splits. With several splits, each writes
/// to `parts` its unscaled sums, its peak and its total.
kernel void attention(device const T* q, device const T* k, device const T* v, device T* y,
                      device float* parts, device const StoredMask* mask, device const Sink* sinks,
                      device const int* table, constant int* lengths, constant Problem& p,
                      uint3 group [[threadgroup_position_in_grid]],
                      uint3 groups [[threadgroups_per_grid]],
                      uint local [[thread_index_in_threadgroup]],
                      uint simd [[simdgroup_index_in_threadgroup]],
                      uint lane [[thread_index_in_simdgroup]]) {
  // The values of a wide head take the place of its keys.
  constexpr uint values_at = kLatent || kSlices > 1 ? 0 : kPitch;
  constexpr uint line = values_at + kValuePitch > kPitch ? values_at + kValuePitch : kPitch;
  constexpr uint partial_bytes = kSlices > 1 ? kRowTiles * kKeyTiles * kThreads * 8 : 0;
  threadgroup uint4 storage[(kKeys * line * sizeof(T) + partial_bytes) / 16];
  threadgroup T* key_tile = (threadgroup T*)storage;
  threadgroup T* value_tile = key_tile + kKeys * values_at;
  const uint slice = simd % kSlices;
  const uint sequence = group.y / p.heads;
  const uint head = group.y % p.heads;
  const Pages pages(table, p.stride, p.first_sequence + sequence, p.heads, head);
  const int length = lengths[sequence * p.ragged];
  const uint count = p.shared * p.queries;
  const uint2 cell = cell_of(lane);

  // Later queries see more keys, so they start first.
  const uint first = (groups.x - 1 - group.x) * kSimds / kSlices * kRowTiles * 8;
  const uint last = min(first + kSimds / kSlices * kRowTiles * 8, count) - 1;
  const bool one_head = first / p.queries == last / p.queries;
  const int lead = p.causal ? length - int(p.queries) + 1 : length;  // Keys that query 0 sees.
  const int seen_by_all = lead + int(one_head ? first % p.queries * p.causal : 0);
  const uint seen = one_head ? max(lead + int(last % p.queries * p.causal), 0) : length;
  const uint share = ceil_div(ceil_div(seen, kKeys), groups.z) * kKeys;
  const uint begin = group.z * share;
  const uint end = min(begin + share, seen);
  const uint own = first + simd / kSlices * kRowTiles * 8;

  Rows rows;
  UNROLL for (uint r = 0; r < kRowTiles; ++r) {
    const uint row = min(own + r * 8 + cell.y, last);
    rows.start(r, q + (ulong(group.y) * count + row) * kDim, slice * kDimTiles * 8 + cell.x);
    rows.visible[r] = lead + int(row % p.queries * p.causal);
    rows.mask_row[r] = sequence * p.mask_strides[0] +
                       (head * p.shared + row / p.queries) * p.mask_strides[1] +
                       row % p.queries * p.mask_strides[2];
  }

  for (uint key = begin; key < end; key += kKeys) {
    threadgroup_barrier(mem_flags::mem_threadgroup);
    fetch<kDim, kWidth>((threadgroup Chunk*)key_tile, k, pages, key, end, local);
    if (values_at > 0) {
      fetch<kValueDim, kValueWidth>((threadgroup Chunk*)value_tile, v, pages, key, end, local);
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (kSlices > 1 || !kIsPadded || own <= last) {
      rows.score(key_tile + slice * kDimTiles * 8, kIsNatural ? p.scale : p.scale * M_LOG2E_F);
      if (kSlices > 1) {
        rows.join_slices((threadgroup float2*)(key_tile + kKeys * line), local);
      }
      if (kSlices > 1 && !kLatent) {
        fetch<kValueDim, kValueWidth>((threadgroup Chunk*)value_tile, v, pages, key, end, local);
        threadgroup_barrier(mem_flags::mem_threadgroup);
      }
      if (kHasMask || int(key + kKeys) > seen_by_all) {
        rows.hide(key + cell.x, mask, p.mask_strides[3]);
      }
      rows.raise_peaks();
      rows.accumulate(value_tile + slice * kValueTiles * 8);
    }
  }

  UNROLL for (uint r = 0; r < kRowTiles; ++r) {
    float total = rows.total[r] + simd_shuffle_xor(rows.total[r], 1);
    total += simd_shuffle_xor(total, 8);
    const bool exists = int(r * 8) <= int(last - own - cell.y);
    const ulong place = ulong(group.y) * count + own + cell.y + r * 8;
    const uint column = slice * kValueTiles * 8 + cell.x;
    if (exists && groups.z == 1) {
      rows.write(r, y + place * kValueDim, column,
                 normalizer(total, rows.peak[r], sinks, place, p));
    } else if (exists) {
      device float* part = parts + (place * groups.z + group.z) * kPart;
      rows.write(r, part, column, 1);
      if (column == 0) {
        part[kValueDim] = rows.peak[r];
        part[kValueDim + 1] = total;
      }
    }
  }
}

kernel void join_splits(device const float* parts, device T* y, device const Sink* sinks,
                        constant uint& splits, constant Problem& p,
                        uint2 at [[thread_position_in_grid]]) {
  parts += ulong(at.y) * splits * kPart;
  float peak = -INFINITY;
  for (uint i = 0; i < splits; ++i) {
    peak = max(peak, parts[i * kPart + kValueDim]);
  }
  float sum = 0;
  float total = 0;
  for (uint i = 0; i < splits; ++i, parts += kPart) {
    const float weight = weight_of(parts[kValueDim] - peak);
    sum += weight * parts[at.x];
    total += weight * parts[kValueDim + 1];
  }
  y[ulong(at.y) * kValueDim + at.x] = T(sum * normalizer(total, peak, sinks, at.y, p));
}
