// The formats of weights. Settings: W (a dense weight, or a scale), kFormat, kGroup.

enum : uint { kDense, kInt4, kInt8, kFp8, kMxfp4, kInt2 };
constant constexpr uint kBits = kFormat == kInt2                        ? 2
                                : kFormat == kInt4 || kFormat == kMxfp4 ? 4
                                                                        : 8;
constant constexpr bool kAffine = kFormat == kInt2 || kFormat == kInt4 || kFormat == kInt8;

inline float scale_from(W stored) {
  // E8M0 has neither 0 nor infinity: its ends are 2^-127 and NaN.
  const uint code = uint(stored);
  return kFormat == kMxfp4 ? as_type<float>(code << 23 | (code - 1 >= 254 ? 1u << 22 : 0))
                           : float(stored);
}

/// The number that code `i` of a word stands for, before scale and bias.
inline float decode(uint word, uint i) {
  const uint shift = i * kBits;
  if (kAffine) {
    // Under the right exponent, bits count as an integer where they are. That is cheaper than a
    // shift and a conversion.
    const uint place = shift % 16;
    const uint unit = (150 - place) << 23;
    const uint bits = word >> (shift - place) & ((1u << kBits) - 1) << place;
    return as_type<float>(bits | unit) - as_type<float>(unit);
  }
  // Both small floats are a half with a lower exponent.
  const uint code = word >> shift;
  if (kFormat == kMxfp4) {
    return float(as_type<half>(ushort((code & 7) << 9 | (code & 8) << 12))) * 0x1p14f;
  }
  const half value = as_type<half>(ushort((code & 127) << 7 | (code & 128) << 8));
  return (code & 127) == 127 ? NAN : float(value) * 0x1p8f;
}

/// N neighbouring weights of one group.
template <uint N>
struct Run {
  using Word = conditional_t<kFormat == kDense, W, conditional_t<N * kBits == 16, ushort, uint>>;
  static constant constexpr uint kWords = kFormat == kDense ? N : ceil_div(N * kBits, 32);
  Word words[kWords];
  W stored_scale = W(0);
  W stored_bias = W(0);

  /// The run that comes `at` after run `first`, which starts a row.
  void load(device const uchar* codes, device const W* scales, device const W* biases, ulong first,
            uint at) {
    device const Word* from = (device const Word*)codes + first * kWords;
    UNROLL for (uint i = 0; i < kWords; ++i) { words[i] = from[ulong(at) * kWords + i]; }
    if (kFormat != kDense) {
      constexpr uint each = ceil_div(kGroup, N);
      stored_scale = (scales + first / each)[at / each];
      stored_bias = kAffine ? (biases + first / each)[at / each] : W(0);
    }
  }

  float scale() const { return kFormat == kDense ? 1.0f : scale_from(stored_scale); }
  float bias() const { return kAffine ? float(stored_bias) : 0.0f; }

  float code(uint i) const {
    constexpr uint each = N / kWords;
    return kFormat == kDense ? float(words[i / each]) : decode(uint(words[i / each]), i % each);
  }

  float value(uint i) const { return kFormat == kDense ? code(i) : code(i) * scale() + bias(); }
};
