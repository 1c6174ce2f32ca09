// Attention for a processor's vector lanes, where a value that all lanes share costs least. Follows
// attention.metal, and has its arguments. Settings: kBlock, the sums that fit in registers.

constant constexpr uint kAlong = ceil_div(kDim, 32);
constant constexpr uint kValuesAlong = ceil_div(kValueDim, 32);

/// A lane's channel in the `i`th 32 of a row, or 0 past the row's end.
template <uint Dim>
inline float channel(device const T* from, ulong row, uint i, uint lane) {
  return (i + 1) * 32 <= Dim || i * 32 + lane < Dim ? float(from[row * Dim + i * 32 + lane]) : 0.0f;
}

template <uint Dim, uint Width>
inline void stage(threadgroup float* to, device const T* from, ulong row, uint lane) {
  UNROLL for (uint i = 0; i < ceil_div(Dim, 32); ++i) {
    if (Width % 32 == 0 || i * 32 + lane < Width) {
      to[i * 32 + lane] = channel<Dim>(from, row, i, lane);
    }
  }
}

/// A lane's own row moves fastest several neighbours at a time.
template <uint Dim, typename Visit>
inline void each_channel(Visit visit) {
  constexpr uint kAtOnce = Dim % 8 == 0 ? 8 : 1;
  ROLLED for (uint first = 0; first < Dim; first += kAtOnce) {
    UNROLL for (uint i = 0; i < kAtOnce; ++i) { visit(first, i); }
  }
}

/// Where a row of queries is, and which keys it sees.
struct Query {
  Query(constant Problem& p, constant int* lengths, uint pair, uint row)
      : place(ulong(pair) * p.shared * p.queries + row),
        mask_row(pair / p.heads * p.mask_strides[0] +
                 (pair % p.heads * p.shared + row / p.queries) * p.mask_strides[1] +
                 row % p.queries * p.mask_strides[2]) {
    const int later = p.causal ? p.queries - 1 - row % p.queries : 0;
    visible = max(lengths[pair / p.heads * p.ragged] - later, 0);
  }

  float hidden(float score, uint key, device const StoredMask* mask, constant Problem& p) const {
    float bias = key < visible ? 0.0f : -INFINITY;
    if (kHasMask && key < visible) {
      bias = bias_of(mask[mask_row + key * p.mask_strides[3]]);
    }
    return bias == -INFINITY ? bias : score + bias;
  }

  ulong place;
  ulong mask_row;
  uint visible;
};

/// A lane has a query to itself, and meets the same key as all the others.
kernel void query_in_lane(device const T* q, device const T* k, device const T* v, device T* y,
                          device float* parts, device const StoredMask* mask,
                          device const Sink* sinks, device const int* table, constant int* lengths,
                          constant Problem& p, uint3 group [[threadgroup_position_in_grid]],
                          uint3 groups [[threadgroups_per_grid]],
                          uint local [[thread_index_in_threadgroup]],
                          uint simd [[simdgroup_index_in_threadgroup]],
                          uint lane [[thread_index_in_simdgroup]]) {
  constexpr uint values_at = kLatent ? 0 : kWidth;
  threadgroup float staged[kKeys][kLatent ? kWidth : kWidth + kValueWidth];
  const Pages pages(table, p.stride, p.first_sequence + group.y / p.heads, p.heads,
                    group.y % p.heads);
  const uint count = p.shared * p.queries;
  const uint first = (groups.x - 1 - group.x) * kThreads;
  const uint last = min(first + kThreads, count) - 1;
  const Query query(p, lengths, group.y, min(first + local, last));
  const bool one_head = first / p.queries == last / p.queries;
  const uint seen = Query(p, lengths, group.y, one_head ? last : count - 1).visible;
  const uint share = ceil_div(ceil_div(seen, kKeys), groups.z) * kKeys;
  const uint end = min((group.z + 1) * share, seen);
  const uint seen_by_any = first + simd * 32 <= last ? simd_max(query.visible) : 0;
  const uint seen_by_all = simd_min(query.visible);

  float inputs[kWidth] = {};
  float sums[kValueWidth] = {};
  each_channel<kDim>(
      [&](uint first, uint i) { inputs[first + i] = float((q + query.place * kDim + first)[i]); });
  const float scale = kIsNatural ? p.scale : p.scale * M_LOG2E_F;
  float peak = -FLT_MAX;
  float total = 0;
  for (uint key = group.z * share; key < end; key += kKeys) {
    constexpr uint kStep = kBlock > 4 ? kBlock : 4;
    const uint keys = min(ceil_div(end - key, kStep) * kStep, kKeys);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint j = simd % kSimds; j < keys; j += kSimds) {
      const ulong row = pages.row(min(key + j, end - 1));
      stage<kDim, kWidth>(staged[j], k, row, lane);
      if (!kLatent) {
        stage<kValueDim, kValueWidth>(staged[j] + values_at, v, row, lane);
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (key >= seen_by_any) {
      continue;
    }

    float scores[kKeys];
    ROLLED for (uint j = 0; j < keys; j += kBlock) {
      float dots[kBlock] = {};
      ROLLED for (uint d = 0; d < kWidth; d += 4) {
        UNROLL for (uint i = 0; i < 4 * kBlock; ++i) {
          dots[i % kBlock] += inputs[d + i / kBlock] * staged[j + i % kBlock][d + i / kBlock];
        }
      }
      UNROLL for (uint i = 0; i < kBlock; ++i) { scores[j + i] = dots[i] * scale; }
    }
    if (kHasMask || key + keys > seen_by_all) {
      ROLLED for (uint j = 0; j < keys; ++j) {
        scores[j] = query.hidden(scores[j], key + j, mask, p);
      }
    }
    float top = peak;
    ROLLED for (uint j = 0; j < keys; ++j) { top = scores[j] > top ? scores[j] : top; }
    const float decay = weight_of(peak - top);
    peak = top;
    total *= decay;
    ROLLED for (uint j = 0; j < keys; ++j) {
      scores[j] = weight_of(scores[j] - peak);
      total += scores[j];
    }
    ROLLED for (uint d = 0; d < kValueWidth; d += kBlock) {
      float block[kBlock];
      UNROLL for (uint i = 0; i < kBlock; ++i) { block[i] = sums[d + i] * decay; }
      ROLLED for (uint j = 0; j < keys; j += 4) {
        UNROLL for (uint i = 0; i < 4 * kBlock; ++i) {
          block[i % kBlock] +=
              scores[j + i / kBlock] * staged[j + i / kBlock][values_at + d + i % kBlock];
        }
      }
      UNROLL for (uint i = 0; i < kBlock; ++i) { sums[d + i] = block[i]; }
    }
  }

  if (first + local <= last && groups.z == 1) {
    const float factor = normalizer(total, peak, sinks, query.place, p);
    each_channel<kValueDim>([&](uint first, uint i) {
      (y + query.place * kValueDim + first)[i] = T(sums[first + i] * factor);
    });
  } else if (first + local <= last) {
    device float* part = parts + (query.place * groups.z + group.z) * kPart;
    for (uint d = 0; d < kValueDim; ++d) {
      part[d] = sums[d];
    }
    part[kValueDim] = peak;
    part[kValueDim + 1] = total;
  }
}

/// The lanes of a SIMD group lie along one query, for when there are too few to fill them.
kernel void query_across_lanes(device const T* q, device const T* k, device const T* v, device T* y,
                               device float* parts, device const StoredMask* mask,
                               device const Sink* sinks, device const int* table,
                               constant int* lengths, constant Problem& p,
                               uint3 group [[threadgroup_position_in_grid]],
                               uint3 groups [[threadgroups_per_grid]],
                               uint lane [[thread_index_in_simdgroup]]) {
  const Pages pages(table, p.stride, p.first_sequence + group.y / p.heads, p.heads,
                    group.y % p.heads);
  const Query query(p, lengths, group.y, group.x);
  const uint share = ceil_div(ceil_div(query.visible, 32), groups.z) * 32;
  const uint end = min((group.z + 1) * share, query.visible);

  float inputs[kAlong];
  float sums[kValuesAlong] = {};
  UNROLL for (uint i = 0; i < kAlong; ++i) { inputs[i] = channel<kDim>(q, query.place, i, lane); }
  const float scale = kIsNatural ? p.scale : p.scale * M_LOG2E_F;
  float peak = -FLT_MAX;
  float total = 0;
  for (uint key = group.z * share; key < end; key += 32) {
    const uint count = min(end - key, 32u);
    float score = 0;
    for (uint j = 0; j < count; ++j) {
      const ulong row = pages.row(key + j);
      float dot = 0;
      UNROLL for (uint i = 0; i < kAlong; ++i) {
        dot += inputs[i] * channel<kDim>(k, row, i, lane);
      }
      const float whole = simd_sum(dot);
      score = lane == j ? whole : score;
    }
    score = query.hidden(score * scale, key + lane, mask, p);
    const float top = max(peak, simd_max(score));
    const float decay = weight_of(peak - top);
    const float weight = weight_of(score - top);
    peak = top;
    total = total * decay + simd_sum(weight);
    UNROLL for (uint i = 0; i < kValuesAlong; ++i) { sums[i] *= decay; }
    for (uint j = 0; j < count; ++j) {
      const ulong row = pages.row(key + j);
      const float factor = simd_broadcast(weight, j);
      UNROLL for (uint i = 0; i < kValuesAlong; ++i) {
        sums[i] += factor * channel<kLatent ? kDim : kValueDim>(v, row, i, lane);
      }
    }
  }

  const ulong part = (query.place * groups.z + group.z) * kPart;
  UNROLL for (uint i = 0; i < kValuesAlong; ++i) {
    const uint d = i * 32 + lane;
    if (d < kValueDim && groups.z == 1) {
      y[query.place * kValueDim + d] = T(sums[i] * normalizer(total, peak, sinks, query.place, p));
    } else if (d < kValueDim) {
      parts[part + d] = sums[i];
    }
  }
  if (lane == 0 && groups.z > 1) {
    parts[part + kValueDim] = peak;
    parts[part + kValueDim + 1] = total;
  }
}
