// Settings: T, kRun, kActivation (in the order of nn::Activation).

/// Abramowitz and Stegun's 7.1.26, which is within 1.5e-7.
inline float normal_cdf(float x) {
  const float t = 1 / (1 + 0.3275911f * M_SQRT1_2_F * abs(x));
  const float series =
      t * (0.254829592f +
           t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
  const float tail = 0.5f * series * exp(-0.5f * x * x);
  return x < 0 ? tail : 1 - tail;
}

inline float activate(float x) {
  switch (kActivation) {
    case 0:
      return x * sigmoid(x);
    case 1:
      return x * normal_cdf(x);
    case 2:
      return 0.5f * x * (1 + precise::tanh(0.7978845608f * (x + 0.044715f * x * x * x)));
    case 3:
      return x < 0 ? 0.0f : x;
    default:
      return sigmoid(x);
  }
}

/// With `packed` 1, `gate` and `up` are one array, whose rows hold both halves.
kernel void gated(device const T* gate, device const T* up, device T* y, constant uint& runs,
                  constant uint& packed, uint2 at [[thread_position_in_grid]]) {
  const ulong from = ulong(at.y) * runs * (1 + packed) + at.x;
  const ulong to = ulong(at.y) * runs + at.x;
  UNROLL for (uint i = 0; i < kRun; ++i) {
    const float factor = float(up[(from + runs * packed) * kRun + i]);
    y[to * kRun + i] = T(activate(float(gate[from * kRun + i])) * factor);
  }
}
