// From tokens to vectors, and from logits to tokens. Settings: T.

kernel void embedding(device const T* table, device const int* tokens, device T* y,
                      constant uint& count, constant uint& width,
                      uint2 at [[thread_position_in_grid]]) {
  const uint token = tokens[at.y];
  y[ulong(at.y) * width + at.x] = token < count ? table[ulong(token) * width + at.x] : T(NAN);
}

constant constexpr uint kThreads = 512;

/// An integer that sorts as the float does.
inline uint rank_of(float x) {
  const uint bits = x == 0 ? 0 : as_type<uint>(x);
  return bits >> 31 ? ~bits : bits | 1u << 31;
}

/// SplitMix64's output function.
inline ulong scramble(ulong x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ul;
  x = (x ^ x >> 27) * 0x94d049bb133111ebul;
  return x ^ x >> 31;
}

/// Gumbel noise. Its upper tail, which decides the draw, comes from small uniform numbers, where
/// floats are dense.
inline float gumbel(ulong stream, uint index) {
  const ulong bits = scramble(stream + (ulong(index) + 1) * 0x9e3779b97f4a7c15ul);
  const float u = min((float(uint(bits >> 32)) + 0.5f) * 0x1p-32f, 1 - 0x1p-24f);
  return -log(u < 0x1p-7f ? u + u * u * (0.5f + u / 3) : -log(1 - u));
}

/// It is 0 for the peak itself, even an infinite one.
inline float below(float peak, float x) { return x == peak ? 0.0f : x - peak; }

struct Logits {
  device const T* values;
  uint count;
  Team<kThreads> team;

  /// The sum over logits of at least this rank: of 1, or else of their softmax numerators.
  float mass(uint rank, bool counting, float peak, float sharpness) const {
    float sum = 0;
    for (uint i = team.local; i < count; i += kThreads) {
      const float x = float(values[i]);
      if (rank_of(x) >= rank) {
        sum += counting ? 1.0f : exp(below(peak, x) * sharpness);
      }
    }
    return team.sum(sum);
  }

  /// The highest rank from which on the mass reaches `wanted`, found bit by bit.
  uint threshold(float wanted, bool counting, float peak, float sharpness) const {
    uint rank = 0;
    for (uint bit = 1u << 31; bit != 0; bit >>= 1) {
      rank |= mass(rank | bit, counting, peak, sharpness) >= wanted ? bit : 0;
    }
    return rank;
  }
};

/// The largest logit plus Gumbel noise is a draw from the softmax, so nothing is sorted or scanned.
template <bool Random>
kernel void choose(device const T* logits, device int* tokens, constant uint& count,
                   constant float& sharpness, constant uint& top_k, constant float& top_p,
                   constant ulong& seed, uint row [[threadgroup_position_in_grid]],
                   uint local [[thread_index_in_threadgroup]]) {
  threadgroup float scratch[32];
  const Logits all{logits + ulong(row) * count, count, {scratch, local}};
  float peak = -INFINITY;
  uint least = 0;
  if (Random) {
    for (uint i = local; i < count; i += kThreads) {
      peak = max(peak, float(all.values[i]));
    }
    peak = shift_for(all.team.max(peak));
    if (top_k != 0) {
      least = all.threshold(top_k, true, peak, sharpness);
    }
    if (top_p < 1) {
      const float wanted = top_p * all.mass(least, false, peak, sharpness);
      least = max(least, all.threshold(wanted, false, peak, sharpness));
    }
  }
  const ulong stream = scramble(scramble(seed) + row);
  float best = -INFINITY;
  uint token = 0;
  bool has_nan = false;
  for (uint i = local; i < count; i += kThreads) {
    const float x = float(all.values[i]);
    const float score = Random ? below(peak, x) * sharpness + gumbel(stream, i) : x;
    has_nan |= isnan(x);
    if (rank_of(x) >= least && score > best) {
      best = score;
      token = i;
    }
  }
  const float winner = all.team.max(best);
  // A NaN leaves nothing to choose by, and so do chances that are all 0. That gives -1.
  const bool is_void = has_nan || (Random && winner == -INFINITY);
  const float first = -all.team.max(is_void ? 1.0f : best == winner ? -float(token) : -INFINITY);
  if (local == 0) {
    tokens[row] = int(first);
  }
}

template [[host_name("greedy")]] kernel decltype(choose<false>) choose<false>;
template [[host_name("sample")]] kernel decltype(choose<true>) choose<true>;
