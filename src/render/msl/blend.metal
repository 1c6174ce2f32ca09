// What an attachment makes of a fragment's colour.

// As `BlendOperation`.
enum Operation { kAdd, kSubtract, kReverseSubtract, kMin, kMax };

template <bool kIsBounded>
struct Blending {
  float4 source;
  float4 second;
  float4 destination;
  float4 fixed;

  // In the order of `BlendFactor`, where each but two is followed by one minus itself.
  template <uint kFactor>
  float4 times(float4 value) const {
    if (kFactor < 2) {
      return kFactor == 0 ? float4(0) : value;
    }
    if (kFactor == 10) {
      return value * float4(float3(fmin(source.a, 1 - destination.a)), 1);
    }
    constexpr uint kPlace = kFactor < 10 ? kFactor - 2 : kFactor - 3;
    const float4 color = kPlace < 4    ? source
                         : kPlace < 8  ? destination
                         : kPlace < 12 ? fixed
                                       : second;
    const float4 factor = (kPlace & 2) != 0 ? color.aaaa : color;
    const float4 weight = (kPlace & 1) != 0 ? 1 - factor : factor;
    // What is covered over need not have been defined.
    return kChecks && kIsBounded ? select(value * weight, float4(0), weight == 0) : value * weight;
  }

  template <uint kSource, uint kDestination, uint kOperation>
  float4 result() const {
    const float4 from = times<kSource>(source);
    const float4 onto = times<kDestination>(destination);
    return kOperation == kAdd               ? from + onto
           : kOperation == kSubtract        ? from - onto
           : kOperation == kReverseSubtract ? onto - from
           : kOperation == kMin             ? fmin(source, destination)
                                            : fmax(source, destination);
  }
};

constexpr bool is_normalized(ulong traits) {
  return __am::get(traits, __am::trait::numbers()) <= __am::kSrgb;
}

// A normalised format blends only values that it could hold.
template <ulong kTraits>
float4 in_range(float4 value) {
  constexpr uint kNumbers = __am::get(kTraits, __am::trait::numbers());
  if (!is_normalized(kTraits)) {
    return value;
  }
  const float4 low = kNumbers == __am::kSnorm ? -1 : 0;
  value = select(low, value, value > low);
  return select(float4(1), value, value < 1);
}

// One sample of a colour attachment.
template <uint kIndex, ulong kTraits, uint kFirstPlane, uint kWords>
struct Color {
  Pixel pixel;
  uint sample;

  uint4 words() const {
    uint4 words = 0;
#pragma unroll
    for (uint i = 0; i < kWords; ++i) {
      words[i] = pixel.plane(kFirstPlane + sample * kWords + i);
    }
    return words;
  }

  uint4 read() const {
    pixel.needs(1 << kIndex, sample);
    if (pixel.lacks(1 << kIndex, sample)) {
      uint4 color_after_load_action_dont_care;
      return uint4(color_after_load_action_dont_care);
    }
    return __am::texels::decode(kTraits, words());
  }

  // kIntegers are the traits of the same fields as unsigned integers.
  template <uint kChannels, ulong kIntegers>
  void write(uint4 value, bool is_covered) const {
    const uint4 before = words();
    pixel.needs(kChannels != 15 ? 1 << kIndex : 0, sample);
    const bool4 is_written = (uint4(1, 2, 4, 8) & kChannels) != 0;
    constexpr bool kShares = __am::get(kTraits, __am::trait::numbers()) == __am::kSharedExponent;
    if (kChannels != 15 && kShares) {
      value = select(__am::texels::decode(kTraits, before), value, is_written);
    }
    uint4 encoded = __am::texels::encode(kTraits, value, false);
    if (kChannels != 15 && !kShares) {
      const uint4 kept =
          __am::texels::encode(kIntegers, select(uint4(~0U), uint4(0), is_written), false);
      encoded = (encoded & ~kept) | (before & kept);
    }
#pragma unroll
    for (uint i = 0; i < kWords; ++i) {
      pixel.plane(kFirstPlane + sample * kWords + i) = is_covered ? encoded[i] : before[i];
    }
    pixel.wrote(1 << kIndex, sample, is_covered);
  }

  template <uint... kEquations>
  uint4 blend(uint4 source, uint4 second, constant Piece& piece) const {
    constexpr uint kParts[] = {kEquations...};
    constant float* fixed = piece.blend_color;
    const Blending<is_normalized(kTraits)> blending = {
        in_range<kTraits>(as_type<float4>(source)), in_range<kTraits>(as_type<float4>(second)),
        as_type<float4>(read()), in_range<kTraits>(float4(fixed[0], fixed[1], fixed[2], fixed[3]))};
    return as_type<uint4>(float4(blending.template result<kParts[0], kParts[1], kParts[2]>().rgb,
                                 blending.template result<kParts[3], kParts[4], kParts[5]>().a));
  }
};

// As many samples as alpha is a share of all.
inline uint coverage_of_alpha(uint alpha) {
  return (1U << uint(rint(saturate(as_type<float>(alpha)) * kSamples))) - 1;
}
