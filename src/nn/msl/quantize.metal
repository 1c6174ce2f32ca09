// Follows weights.metal. Settings: T.

inline int exponent_of(float magnitude) { return int(as_type<uint>(magnitude) >> 23) - 127; }

/// The nearest small float, with ties to even.
inline uint to_small_float(float x, int mantissa_bits, int least_exponent, float most) {
  const float magnitude = min(abs(x), most);
  const int exponent = max(exponent_of(magnitude), least_exponent);
  const uint steps = uint(rint(ldexp(magnitude, mantissa_bits - exponent)));
  return (((exponent - least_exponent) << mantissa_bits) + steps) | (x < 0 ? 1 << (kBits - 1) : 0);
}

inline uint encode(float x) {
  if (kAffine) {
    return uint(clamp(rint(x), 0.0f, float((1 << kBits) - 1)));
  }
  return kFormat == kFp8 ? to_small_float(x, 3, -6, 448) : to_small_float(x, 1, 0, 6);
}

/// A thread takes a group. One with a NaN or an infinity gets a scale of NaN, so that it shows.
kernel void quantize(device const T* x, device uchar* codes, device W* scales, device W* biases,
                     uint group [[thread_position_in_grid]]) {
  x += ulong(group) * kGroup;
  float low = INFINITY;
  float high = -INFINITY;
  bool is_finite = true;
  for (uint i = 0; i < kGroup; ++i) {
    is_finite &= isfinite(float(x[i]));
    low = min(low, float(x[i]));
    high = max(high, float(x[i]));
  }
  const float largest = max(abs(low), abs(high));
  const W stored = !is_finite        ? W(kFormat == kMxfp4 ? 255.0f : NAN)
                   : kAffine         ? W((high - low) / ((1 << kBits) - 1))
                   : kFormat == kFp8 ? W(largest / 448)
                                     : W(float(max(exponent_of(largest) - 2 + 127, 1)));
  scales[group] = stored;
  if (kAffine) {
    biases[group] = W(low);
  }
  const float scale = scale_from(stored);
  constexpr uint each = 8 / kBits;
  for (uint i = 0; i < kGroup / each; ++i) {
    uint byte = 0;
    UNROLL for (uint j = 0; j < each; ++j) {
      const float value = float(x[i * each + j]) - (kAffine ? low : 0.0f);
      byte |= encode(scale == 0 || !is_finite ? 0.0f : precise::divide(value, scale)) << j * kBits;
    }
    codes[ulong(group) * (kGroup / each) + i] = byte;
  }
}

kernel void dequantize(device const uchar* codes, device const W* scales, device const W* biases,
                       device T* y, uint index [[thread_position_in_grid]]) {
  Run<8> run;
  run.load(codes, scales, biases, 0, index);
  array<T, 8> values;
  UNROLL for (uint i = 0; i < 8; ++i) { values[i] = T(run.value(i)); }
  constexpr uint words = sizeof(values) / sizeof(uint4);
  ((device array<uint4, words>*)y)[index] = __builtin_bit_cast(array<uint4, words>, values);
}
