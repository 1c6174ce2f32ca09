// Chooses each token's experts. Settings: T, Bias, kHasBias, kScoring, kExperts, kGroups.

enum : uint { kSoftmax, kSigmoid, kSqrtSoftplus };
constant constexpr uint kHeld = ceil_div(kExperts, 32);
constant constexpr uint kGroupSize = kExperts / kGroups;

/// A lane's experts, by what ranks them. Minus infinity stands for taken, so no rank may be that.
using Ranks = array<float, kHeld>;

/// For a softmax, before the division by the total.
inline float score_of(float logit, float peak) {
  if (kScoring == kSqrtSoftplus) {
    // log(1 + small), without the error of rounding the sum.
    const float small = exp(-abs(logit));
    const float tail =
        small < 0x1p-6f ? small * (1 - small * (0.5f - small / 3)) : precise::log(1 + small);
    return sqrt(max(logit, 0.0f) + tail);
  }
  return kScoring == kSigmoid ? sigmoid(logit) : exp(logit - peak);
}

/// Takes the first of the best experts from `first` to before `end`, and gives it and its rank.
inline uint take_best(thread Ranks& ranks, uint first, uint end, uint lane, thread float& top) {
  float best = -INFINITY;
  uint expert = kExperts;
  UNROLL for (uint i = 0; i < kHeld; ++i) {
    const uint own = i * 32 + lane;
    const bool is_better = own >= first && own < end && ranks[i] > best;
    expert = is_better ? own : expert;
    best = is_better ? ranks[i] : best;
  }
  top = simd_max(best);
  expert = simd_min(best == top ? expert : kExperts);
  UNROLL for (uint i = 0; i < kHeld; ++i) {
    ranks[i] = i * 32 + lane == expert ? -INFINITY : ranks[i];
  }
  return expert;
}

/// Takes the experts of all but the best `kept` groups. Lane g judges group g.
inline void drop_groups(thread Ranks& ranks, uint kept, uint lane) {
  Ranks left = ranks;
  float merit = 0;
  for (uint group = 0; group < kGroups; ++group) {
    UNROLL for (uint i = 0; i < (kHasBias && kGroupSize > 1 ? 2 : 1); ++i) {
      float top;
      take_best(left, group * kGroupSize, (group + 1) * kGroupSize, lane, top);
      merit += lane == group ? top : 0.0f;
    }
  }
  uint better = 0;
  for (uint group = 0; group < kGroups; ++group) {
    const float other = simd_broadcast(merit, group);
    better += other > merit || (other == merit && group < lane);
  }
  UNROLL for (uint i = 0; i < kHeld; ++i) {
    const uint group = min((i * 32 + lane) / kGroupSize, kGroups - 1);
    ranks[i] = simd_shuffle(better, group) < kept ? ranks[i] : -INFINITY;
  }
}

/// A SIMD group takes a token, and picks its experts best first.
kernel void route(device const T* logits, device const Bias* bias, device int* experts,
                  device float* weights, constant uint& top_k, constant uint& top_groups,
                  constant bool& normalize, constant float& scale,
                  uint token [[threadgroup_position_in_grid]],
                  uint lane [[thread_index_in_simdgroup]]) {
  logits += ulong(token) * kExperts;
  Ranks ranks;
  float peak = -INFINITY;
  bool has_nan = false;
  UNROLL for (uint i = 0; i < kHeld; ++i) {
    const uint expert = i * 32 + lane;
    const float logit = expert < kExperts ? float(logits[expert]) : 0.0f;
    has_nan |= isnan(logit);
    ranks[i] = expert < kExperts ? fmax(logit, -FLT_MAX) : -INFINITY;
    peak = max(peak, ranks[i]);
  }
  peak = simd_max(peak);
  float total = 1;
  if (kScoring == kSoftmax) {
    float own = 0;
    UNROLL for (uint i = 0; i < kHeld; ++i) { own += exp(ranks[i] - peak); }
    total = simd_sum(own);
  }
  // Without a bias, the logits are in the order of the scores, and have fewer ties.
  UNROLL for (uint i = 0; i < kHeld; ++i) {
    if (kHasBias && i * 32 + lane < kExperts) {
      const float biased = score_of(ranks[i], peak) / total + float(bias[i * 32 + lane]);
      has_nan |= isnan(biased);
      ranks[i] = fmin(fmax(biased, -FLT_MAX / 2), FLT_MAX / 2);
    }
  }
  if (kGroups > 1) {
    drop_groups(ranks, top_groups, lane);
  }

  float taken = 0;
  const ulong first = ulong(token) * top_k;
  for (uint choice = 0; choice < top_k; ++choice) {
    float top;
    const uint expert = take_best(ranks, 0, kExperts, lane, top);
    const float score = score_of(kHasBias ? fmax(float(logits[expert]), -FLT_MAX) : top, peak);
    taken += score;
    if (lane == choice % 32) {
      experts[first + choice] = expert;
      weights[first + choice] = score;
    }
  }
  // With a NaN the choices stay valid, and the weights show it.
  const float factor = simd_any(has_nan) ? NAN : scale * inverse_or_zero(normalize ? taken : total);
  for (uint choice = lane; choice < top_k; choice += 32) {
    weights[first + choice] *= factor;
  }
}
