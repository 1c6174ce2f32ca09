// The gated delta rule. For each token, with a state S of kKey rows and kValue columns:
//   S = exp(g) S;  S += k (beta (v - S^T k))^T;  y = S^T q scale.
// Settings: T, Decay, Beta, kKey, kValue, kPerChannel, kNormalize, kChunk, kPreparedBytes.

struct Problem {
  uint length;
  uint heads;   // Of values.
  uint shared;  // Value heads for each head of q and k.
  uint has_state;
  float scale;
};

/// The index of a token's row in v, g, beta and y. Divided by `shared`, that in q and k.
inline ulong row_of(constant Problem& p, uint stream, uint token) {
  return (ulong(stream / p.heads) * p.length + token) * p.heads + stream % p.heads;
}

inline float inverse_norm(float squares) { return kNormalize ? rsqrt(squares + 1e-6f) : 1.0f; }

inline float sum_of_quarters(float x) {
  x += simd_shuffle_xor(x, 8);
  return x + simd_shuffle_xor(x, 16);
}

/// A SIMD group keeps eight columns of the state in registers, each in four lanes.
kernel void recurrent(device const T* q, device const T* k, device const T* v,
                      device const Decay* g, device const Beta* beta, device const float* state,
                      device T* y, device float* next_state, constant Problem& p,
                      uint2 group [[threadgroup_position_in_grid]],
                      uint lane [[thread_index_in_simdgroup]]) {
  constexpr uint held = ceil_div(kKey, 4);
  const uint first = lane / 8 * held;
  const bool stores = group.x * 8 + lane % 8 < kValue;
  const uint column = min(group.x * 8 + lane % 8, kValue - 1);
  const ulong corner = (ulong(group.y) * kKey + first) * kValue + column;
  float s[held];
  UNROLL for (uint i = 0; i < held; ++i) {
    s[i] = p.has_state && first + i < kKey ? state[corner + i * kValue] : 0.0f;
  }
  for (uint token = 0; token < p.length; ++token) {
    const ulong row = row_of(p, group.y, token);
    const ulong key_row = row / p.shared * kKey + first;
    float key[held], query[held];
    float key_squares = 0, query_squares = 0, recalled = 0, result = 0;
    UNROLL for (uint i = 0; i < held; ++i) {
      const bool inside = kKey % 4 == 0 || first + i < kKey;
      key[i] = inside ? float(k[key_row + i]) : 0.0f;
      query[i] = inside ? float(q[key_row + i]) : 0.0f;
      s[i] *= inside ? exp(float(g[kPerChannel ? row * kKey + first + i : row])) : 0.0f;
      key_squares += key[i] * key[i];
      query_squares += query[i] * query[i];
      recalled += s[i] * key[i];
    }
    const float unit = inverse_norm(sum_of_quarters(key_squares));
    const float error = float(v[row * kValue + column]) - sum_of_quarters(recalled) * unit;
    const float update = error * float(beta[row]) * unit;
    UNROLL for (uint i = 0; i < held; ++i) {
      s[i] += key[i] * update;
      result += s[i] * query[i];
    }
    result = sum_of_quarters(result) * inverse_norm(sum_of_quarters(query_squares)) * p.scale;
    if (stores && lane < 8) {
      y[row * kValue + column] = T(result);
    }
  }
  UNROLL for (uint i = 0; i < held; ++i) {
    if (stores && first + i < kKey) {
      next_state[corner + i * kValue] = s[i];
    }
  }
}

// For a chunk of tokens, with G the running sum of g and S the state before it:
//   updates = U - W S;  y = Q S + P updates;  S = exp(G_last) S + K^T updates,
// where Q = q exp(G), K = k exp(G_last - G), P_ij = q_i k_j exp(G_i - G_j) for j <= i, and
// (1 + A) [W U] = beta [k exp(G), v] with A_ij = beta_i k_i k_j exp(G_i - G_j) for j < i.
// No exponent is positive, so strong decays cannot overflow.

constant constexpr uint kKeyTiles = ceil_div(kKey, 8);
constant constexpr uint kKeyWidth = kKeyTiles * 8;
constant constexpr uint kValueWidth = ceil_div(kValue, 8) * 8;
constant constexpr uint kThreads = kChunk * kChunk;
constant constexpr uint kSlice = kKey < 128 ? kKey : 128;

struct Prepared {
  T minus_w[kChunk][kKeyWidth];
  T q[kChunk][kKeyWidth];
  T k_transposed[kKeyWidth][kChunk];
  T p[kChunk][kChunk];
  float u[kChunk][kValueWidth];
  float decay[kKeyWidth];
};
static_assert(sizeof(Prepared) == kPreparedBytes, "the host allocates these");

/// One channel of a chunk. Past the end of the sequence, or of the channels, it holds zeros.
struct Channel {
  float query[kChunk], key[kChunk], logs[kChunk];

  Channel(device const T* q, device const T* k, device const Decay* g, constant Problem& p,
          ulong row, uint count, uint channel, threadgroup const float2* units) {
    const ulong key_row = row / p.shared;
    float sum = 0;
    UNROLL for (uint i = 0; i < kChunk; ++i) {
      // Clamping, unlike a branch, lets all the loads be in flight at once.
      const uint token = min(i, count - 1);
      const ulong at = (key_row + token * (p.heads / p.shared)) * kKey + min(channel, kKey - 1);
      const ulong own = row + token * p.heads;
      const float present = i < count && channel < kKey;
      query[i] = float(q[at]) * units[i].x * present;
      key[i] = float(k[at]) * units[i].y * present;
      // A stronger decay leaves nothing either, and would cost the sum its precision.
      const float decay = float(g[kPerChannel ? own * kKey + min(channel, kKey - 1) : own]);
      sum += max(decay, -40.0f) * present;
      logs[i] = sum;
    }
  }
};

/// Replaces x by the solution of (1 + A) x' = x.
inline void solve(thread float (&x)[kChunk], threadgroup const float* a) {
  UNROLL for (uint i = 1; i < kChunk; ++i) {
    UNROLL for (uint j = 0; j < i; ++j) { x[i] -= a[i * kChunk + j] * x[j]; }
  }
}

/// All that does not depend on the state, for every chunk at once.
kernel void prepare_chunks(device const T* q, device const T* k, device const T* v,
                           device const Decay* g, device const Beta* beta, device uchar* work,
                           constant Problem& p, uint2 group [[threadgroup_position_in_grid]],
                           uint local [[thread_index_in_threadgroup]],
                           uint simd [[simdgroup_index_in_threadgroup]],
                           uint lane [[thread_index_in_simdgroup]]) {
  threadgroup float queries[kSlice][kChunk + 1], keys[kSlice][kChunk + 1];
  threadgroup float logs[kPerChannel ? kSlice : 1][kChunk + 1];
  threadgroup float a[kChunk * kChunk], betas[kChunk];
  threadgroup float2 units[kChunk];
  device Prepared& out =
      ((device Prepared*)work)[ulong(group.y) * ceil_div(p.length, kChunk) + group.x];
  const ulong row = row_of(p, group.y, group.x * kChunk);
  const uint count = min(p.length - group.x * kChunk, kChunk);

  for (uint i = simd; i < kChunk; i += kThreads / 32) {
    float2 squares = 0;
    for (uint c = lane; kNormalize && i < count && c < kKey; c += 32) {
      const ulong at = (row + i * p.heads) / p.shared * kKey + c;
      const float2 both = float2(float(q[at]), float(k[at]));
      squares += both * both;
    }
    squares = simd_sum(squares);
    if (lane == 0) {
      units[i] = float2(inverse_norm(squares.x) * p.scale, inverse_norm(squares.y));
      betas[i] = i < count ? float(beta[row + i * p.heads]) : 0.0f;
    }
  }

  const uint late = local / kChunk, early = local % kChunk;
  float2 dots = 0;
  for (uint first = 0; first < kKey; first += kSlice) {
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (local < kSlice) {
      const Channel channel(q, k, g, p, row, count, first + local, units);
      UNROLL for (uint i = 0; i < kChunk; ++i) {
        queries[local][i] = channel.query[i];
        keys[local][i] = channel.key[i];
        if (kPerChannel || local == 0) {
          logs[local][i] = channel.logs[i];
        }
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint c = 0; c < kSlice; ++c) {
      const uint of = kPerChannel ? c : 0;
      const float faded = keys[c][early] * exp(min(logs[of][late] - logs[of][early], 0.0f));
      dots += float2(queries[c][late], keys[c][late]) * faded;
    }
  }
  out.p[late][early] = T(early <= late ? dots.x : 0.0f);
  a[local] = dots.y * betas[late];
  threadgroup_barrier(mem_flags::mem_threadgroup);

  for (uint c = local; c < kKeyWidth + kValueWidth; c += kThreads) {
    float x[kChunk];
    if (c < kKeyWidth) {
      const Channel channel(q, k, g, p, row, count, c, units);
      const float last = channel.logs[kChunk - 1];
      out.decay[c] = exp(last);
      UNROLL for (uint i = 0; i < kChunk; ++i) {
        out.q[i][c] = T(channel.query[i] * exp(channel.logs[i]));
        out.k_transposed[c][i] = T(channel.key[i] * exp(last - channel.logs[i]));
        x[i] = -betas[i] * channel.key[i] * exp(channel.logs[i]);
      }
      solve(x, a);
      UNROLL for (uint i = 0; i < kChunk; ++i) { out.minus_w[i][c] = T(x[i]); }
    } else {
      const uint column = c - kKeyWidth;
      const uint source = min(column, kValue - 1);
      UNROLL for (uint i = 0; i < kChunk; ++i) {
        x[i] = betas[i] * float(v[(row + min(i, count - 1) * p.heads) * kValue + source]);
      }
      solve(x, a);
      UNROLL for (uint i = 0; i < kChunk; ++i) { out.u[i][column] = x[i]; }
    }
  }
}

inline void add_product(thread simdgroup_float8x8& sum, device const T* left, uint pitch,
                        simdgroup_matrix<T, 8, 8> right) {
  simdgroup_matrix<T, 8, 8> loaded;
  simdgroup_load(loaded, left, pitch);
  simdgroup_multiply_accumulate(sum, loaded, right, sum);
}

/// A SIMD group carries eight columns of the state through the chunks.
kernel void scan_chunks(device const uchar* work, device const float* state, device T* y,
                        device float* next_state, constant Problem& p,
                        uint2 group [[threadgroup_position_in_grid]],
                        uint simd [[simdgroup_index_in_threadgroup]],
                        uint lane [[thread_index_in_simdgroup]]) {
  constexpr uint tiles = kChunk / 8;
  const uint first = (group.x * 4 + simd) * 8;
  if (first >= kValue) {
    return;
  }
  const uint2 cell = cell_of(lane) + uint2(first, 0);
  const ulong corner = (ulong(group.y) * kKey + cell.y) * kValue + cell.x;
  simdgroup_float8x8 s[kKeyTiles];
  UNROLL for (uint i = 0; i < kKeyTiles * 2; ++i) {
    const bool inside = p.has_state && i / 2 * 8 + cell.y < kKey && cell.x + i % 2 < kValue;
    s[i / 2].thread_elements()[i % 2] = inside ? state[corner + i / 2 * 8 * kValue + i % 2] : 0.0f;
  }
  const uint chunks = ceil_div(p.length, kChunk);
  const ulong row = row_of(p, group.y, cell.y);
  for (uint chunk = 0; chunk < chunks; ++chunk) {
    device const Prepared& in = ((device const Prepared*)work)[ulong(group.y) * chunks + chunk];
    simdgroup_float8x8 updates[tiles], results[tiles];
    UNROLL for (uint t = 0; t < tiles; ++t) {
      simdgroup_load(updates[t], &in.u[t * 8][first], kValueWidth);
      results[t] = zero_matrix();
    }
    UNROLL for (uint d = 0; d < kKeyTiles; ++d) {
      const auto before = converted<T>(s[d]);
      UNROLL for (uint t = 0; t < tiles; ++t) {
        add_product(updates[t], &in.minus_w[t * 8][d * 8], kKeyWidth, before);
        add_product(results[t], &in.q[t * 8][d * 8], kKeyWidth, before);
      }
      s[d].thread_elements()[0] *= in.decay[d * 8 + cell.y];
      s[d].thread_elements()[1] *= in.decay[d * 8 + cell.y];
    }
    UNROLL for (uint t = 0; t < tiles; ++t) {
      const auto update = converted<T>(updates[t]);
      UNROLL for (uint d = 0; d < kKeyTiles; ++d) {
        add_product(s[d], &in.k_transposed[d * 8][t * 8], kChunk, update);
      }
      UNROLL for (uint late = 0; late < tiles; ++late) {
        add_product(results[late], &in.p[late * 8][t * 8], kChunk, update);
      }
    }
    UNROLL for (uint i = 0; i < tiles * 2; ++i) {
      const uint token = chunk * kChunk + i / 2 * 8;
      const T result = T(results[i / 2].thread_elements()[i % 2]);
      if (token + cell.y < p.length && cell.x + i % 2 < kValue) {
        y[(row + ulong(token) * p.heads) * kValue + cell.x + i % 2] = result;
      }
    }
  }
  UNROLL for (uint i = 0; i < kKeyTiles * 2; ++i) {
    const float value = s[i / 2].thread_elements()[i % 2];
    if (i / 2 * 8 + cell.y < kKey && cell.x + i % 2 < kValue) {
      next_state[corner + i / 2 * 8 * kValue + i % 2] = value;
    }
  }
}
