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
// A decay makes no exponent positive, so strong decays cannot overflow.

constant constexpr uint kKeyTiles = ceil_div(kKey, 8);
constant constexpr uint kKeyWidth = kKeyTiles * 8;
constant constexpr uint kValueWidth = ceil_div(kValue, 8) * 8;
constant constexpr uint kTokenTiles = kChunk / 8;

/// A value for each token and key channel. Every tile is contiguous, as are a channel's 8 tokens.
struct Panel {
  T cells[kTokenTiles][kKeyWidth][8];

  void set(uint token, uint channel, float value) device {
    cells[token / 8][channel][token % 8] = T(value);
  }
};

/// What all columns of the state need of a chunk.
struct alignas(16) Factors {
  Panel minus_w, q, k;
  T p[kChunk][kChunk];
  float decay[kKeyWidth];
};

struct Prepared {
  Factors factors;
  float u[kChunk][kValueWidth];
};
static_assert(sizeof(Prepared) == kPreparedBytes, "the host allocates these");

/// Replaces x by the solution of (1 + A) x' = x.
inline void solve(thread float (&x)[kChunk], threadgroup const float* a) {
  UNROLL for (uint i = 1; i < kChunk; ++i) {
    UNROLL for (uint j = 0; j < i; ++j) { x[i] -= a[i * kChunk + j] * x[j]; }
  }
}

/// All that does not depend on the state, for every chunk at once. Tokens and channels past the end
/// count as zeros. Their loads are clamped, which unlike a branch lets all be in flight at once.
kernel void prepare_chunks(device const T* q, device const T* k, device const T* v,
                           device const Decay* g, device const Beta* beta, device uchar* work,
                           constant Problem& p, uint2 group [[threadgroup_position_in_grid]],
                           uint local [[thread_index_in_threadgroup]],
                           uint simd [[simdgroup_index_in_threadgroup]],
                           uint lane [[thread_index_in_simdgroup]]) {
  constexpr uint threads = kChunk * kChunk;
  constexpr uint held = ceil_div(kKey, 32);
  constexpr uint decays = kPerChannel ? kKeyWidth : 1;
  threadgroup float queries[held * 32][kChunk + 1], keys[held * 32][kChunk + 1];
  threadgroup float logs[decays][kChunk + 1];
  threadgroup float4 a[threads / 4];
  threadgroup float betas[kChunk];
  device Prepared& out =
      ((device Prepared*)work)[ulong(group.y) * ceil_div(p.length, kChunk) + group.x];
  const ulong row = row_of(p, group.y, group.x * kChunk);
  const uint count = min(p.length - group.x * kChunk, kChunk);
  const auto own_row = [&](uint token) { return row + min(token, count - 1) * p.heads; };

  UNROLL for (uint first = 0; first < kChunk; first += threads / 32) {
    const uint token = first + simd;
    const ulong start = own_row(token) / p.shared * kKey;
    float2 both[held], squares = 0;
    UNROLL for (uint i = 0; i < held; ++i) {
      const ulong at = start + min(i * 32 + lane, kKey - 1);
      const float2 given = float2(float(q[at]), float(k[at]));
      both[i] = token < count && i * 32 + lane < kKey ? given : float2(0);
      squares += both[i] * both[i];
    }
    squares = simd_sum(squares);
    UNROLL for (uint i = 0; i < held; ++i) {
      queries[i * 32 + lane][token] = both[i].x * (inverse_norm(squares.x) * p.scale);
      keys[i * 32 + lane][token] = both[i].y * inverse_norm(squares.y);
    }
  }
  for (uint c = local; c < decays; c += threads) {
    float sum = 0;
    UNROLL for (uint i = 0; i < kChunk; ++i) {
      const float decay = float(g[kPerChannel ? own_row(i) * kKey + min(c, kKey - 1) : own_row(i)]);
      // A stronger decay leaves nothing either, and would cost the sum its precision.
      sum += i < count ? (decay < -40 ? -40.0f : decay) : 0.0f;
      logs[c][i] = sum;
    }
  }
  if (local < kChunk) {
    betas[local] = local < count ? float(beta[own_row(local)]) : 0.0f;
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);

  const uint late = local / kChunk, early = local % kChunk;
  const auto fade = [&](uint c) {
    return exp(early < late ? logs[c][late] - logs[c][early] : 0.0f);
  };
  float2 dots = 0;
  _Pragma("clang loop unroll_count(8)") for (uint c = 0; c < kKeyWidth; ++c) {
    const float key = keys[c][early] * (kPerChannel ? fade(c) : 1.0f);
    dots += float2(queries[c][late], keys[c][late]) * key;
  }
  dots *= kPerChannel ? 1.0f : fade(0);
  out.factors.p[late][early] = T(early <= late ? dots.x : 0.0f);
  ((threadgroup float*)a)[local] = dots.y * betas[late];
  threadgroup_barrier(mem_flags::mem_threadgroup);

  // A thread takes a column of W or of U.
  for (uint c = local; c < kKeyWidth + kValueWidth; c += threads) {
    const uint column = c - kKeyWidth;
    float x[kChunk];
    if (c < kKeyWidth) {
      threadgroup const float* log = logs[kPerChannel ? c : 0];
      out.factors.decay[c] = exp(log[kChunk - 1]);
      UNROLL for (uint i = 0; i < kChunk; ++i) {
        out.factors.q.set(i, c, queries[c][i] * exp(log[i]));
        out.factors.k.set(i, c, keys[c][i] * exp(log[kChunk - 1] - log[i]));
        x[i] = -keys[c][i] * exp(log[i]);
      }
    } else {
      UNROLL for (uint i = 0; i < kChunk; ++i) {
        x[i] = float(v[own_row(i) * kValue + min(column, kValue - 1)]);
      }
    }
    UNROLL for (uint i = 0; i < kChunk; ++i) { x[i] *= betas[i]; }
    solve(x, (threadgroup const float*)a);
    if (c < kKeyWidth) {
      UNROLL for (uint i = 0; i < kChunk; ++i) { out.factors.minus_w.set(i, c, x[i]); }
    } else {
      UNROLL for (uint i = 0; i < kChunk; ++i) { out.u[i][column] = x[i]; }
    }
  }
}

inline void add_product(thread simdgroup_float8x8& sum, threadgroup const T* left, uint pitch,
                        bool transposed, simdgroup_matrix<T, 8, 8> right) {
  simdgroup_matrix<T, 8, 8> loaded;
  simdgroup_load(loaded, left, pitch, ulong2(0), transposed);
  simdgroup_multiply_accumulate(sum, loaded, right, sum);
}

/// Each of four SIMD groups carries eight columns of the state through the chunks. They copy each
/// chunk's factors together.
kernel void scan_chunks(device const uchar* work, device const float* state, device T* y,
                        device float* next_state, constant Problem& p,
                        uint2 group [[threadgroup_position_in_grid]],
                        uint local [[thread_index_in_threadgroup]],
                        uint simd [[simdgroup_index_in_threadgroup]],
                        uint lane [[thread_index_in_simdgroup]]) {
  constexpr uint pieces = sizeof(Factors) / 16;
  threadgroup uint4 staged[ceil_div(pieces, 128) * 128];
  threadgroup const Factors& in = *(threadgroup const Factors*)staged;
  const uint first = (group.x * 4 + simd) * 8;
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
    device const Prepared& from = ((device const Prepared*)work)[ulong(group.y) * chunks + chunk];
    UNROLL for (uint i = 0; i < pieces; i += 128) {
      staged[i + local] = ((device const uint4*)&from)[min(i + local, pieces - 1)];
    }
    simdgroup_float8x8 updates[kTokenTiles], results[kTokenTiles];
    UNROLL for (uint i = 0; i < kTokenTiles * 2; ++i) {
      const uint column = min(first, kValueWidth - 8) + cell_of(lane).x + i % 2;
      updates[i / 2].thread_elements()[i % 2] = from.u[i / 2 * 8 + cell.y][column];
      results[i / 2] = zero_matrix();
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    UNROLL for (uint d = 0; d < kKeyTiles; ++d) {
      const auto before = converted<T>(s[d]);
      UNROLL for (uint t = 0; t < kTokenTiles; ++t) {
        add_product(updates[t], in.minus_w.cells[t][d * 8], 8, true, before);
        add_product(results[t], in.q.cells[t][d * 8], 8, true, before);
      }
      s[d].thread_elements()[0] *= in.decay[d * 8 + cell.y];
      s[d].thread_elements()[1] *= in.decay[d * 8 + cell.y];
    }
    UNROLL for (uint t = 0; t < kTokenTiles; ++t) {
      const auto update = converted<T>(updates[t]);
      UNROLL for (uint d = 0; d < kKeyTiles; ++d) {
        add_product(s[d], in.k.cells[t][d * 8], 8, false, update);
      }
      UNROLL for (uint late = 0; late < kTokenTiles; ++late) {
        add_product(results[late], &in.p[late * 8][t * 8], kChunk, false, update);
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    UNROLL for (uint i = 0; i < kTokenTiles * 2; ++i) {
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
