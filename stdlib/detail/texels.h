// Converts between texels and numbers, for the format that a word of traits describes.
//
// Branches depend on the traits alone, so constant traits leave straight code. Nothing that a user
// calls here is transparent, so the math mode never reaches the arithmetic.
#pragma once

#include "math/bits.h"
#include "texture_layout.h"

namespace __am::texels {

using math::from_bits;
using math::to_bits;

// The four values that an expression has as `c` goes from 0 to 3.
#define __AM_AT(index, ...) \
  ({                        \
    const uint c = index;   \
    __VA_ARGS__;            \
  })
#define __AM_FOUR(...) \
  __AM_AT(0, __VA_ARGS__), __AM_AT(1, __VA_ARGS__), __AM_AT(2, __VA_ARGS__), __AM_AT(3, __VA_ARGS__)

// Both values are computed first, so the branch becomes a select.
template <class T>
__AM_TRANSPARENT T pick(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

__AM_TRANSPARENT uint nth(uint4 words, uint index) {
  return pick(index < 2, pick(index == 0, words.x, words.y), pick(index == 2, words.z, words.w));
}

// These two make a NaN the bound.
__AM_TRANSPARENT float at_least(float x, float bound) { return pick(x > bound, x, bound); }
__AM_TRANSPARENT float at_most(float x, float bound) { return pick(x < bound, x, bound); }

__AM_TRANSPARENT uint numbers_of(ulong traits) { return get(traits, trait::numbers()); }
__AM_TRANSPARENT uint log2_size_of(ulong traits) { return get(traits, trait::log2_size()); }
__AM_TRANSPARENT bool holds_integers(ulong traits) { return numbers_of(traits) >= kUint; }
__AM_TRANSPARENT uint width_of(ulong traits, uint channel) {
  return get(traits, trait::width(channel));
}

// The first bit of a channel in its texel. No channel lies across two words.
__AM_TRANSPARENT uint start_of(ulong traits, uint channel) {
  const ulong below = traits & ((1UL << trait::width(channel).first) - 1);
  return width_of(below, 0) + width_of(below, 1) + width_of(below, 2);
}

__AM_TRANSPARENT uint mask_of(ulong traits, uint channel) {
  return uint((1UL << width_of(traits, channel)) - 1);
}

// What stands for 1 in a channel of `channels`, unless the format is of integers.
__AM_TRANSPARENT float range_of(ulong traits, uint channel) {
  const uint numbers = numbers_of(traits);
  const bool is_scaled = (numbers <= kSnorm) | ((numbers == kSrgb) & (channel == 3));
  return float(int(mask_of(traits, channel) >> (numbers == kSnorm)) * is_scaled | 1);
}

// A texel whose size is a power of two, as that of every pixel format is, and which is so aligned.
__AM_LATE uint4 load_aligned(ulong log2_size, const device uchar* at) {
  switch (log2_size) {
    case 0:
      return uint4(*at, 0, 0, 0);
    case 1:
      return uint4(*(const device ushort*)at, 0, 0, 0);
    case 2:
      return uint4(*(const device uint*)at, 0, 0, 0);
    case 3:
      return uint4(*(const device uint2*)at, 0, 0);
    default:
      return *(const device uint4*)at;
  }
}

// Also takes three equal channels, which need only the alignment of one.
__AM_LATE uint4 load(ulong traits, const device uchar* at) {
  const auto* shorts = (const device ushort*)at;
  switch (start_of(traits, 3) + width_of(traits, 3)) {
    case 24:
      return uint4(at[0] | at[1] << 8 | at[2] << 16, 0, 0, 0);
    case 48:
      return uint4(shorts[0] | uint(shorts[1]) << 16, shorts[2], 0, 0);
    case 96:
      return uint4(uint3(*(const device packed_uint3*)at), 0);
    default:
      return load_aligned(log2_size_of(traits), at);
  }
}

// The reverse of `load_aligned`.
__AM_LATE void store(ulong traits, device uchar* at, uint4 words) {
  switch (log2_size_of(traits)) {
    case 0:
      *at = uchar(words.x);
      break;
    case 1:
      *(device ushort*)at = ushort(words.x);
      break;
    case 2:
      *(device uint*)at = words.x;
      break;
    case 3:
      *(device uint2*)at = words.xy;
      break;
    default:
      *(device uint4*)at = words;
  }
}

// Within 1e-6 of the curve for each of the 256 codes, and exact at both ends. A table would cost a
// gather for each channel on `cpu`.
__AM_TRANSPARENT float from_srgb(uint code) {
  const float x = __builtin_fmaf(float(int(code)), 0x1p-8f, -255 * 0x1p-8f);
  const float curve = math::horner(x, 0.17054074f, 0.6707667f, 1.1316783f, 1.0359309f, 0.57125235f,
                                   0.15267824f, 0.22543825f, 1.5241323f, 2.2838912f, 1.0f);
  return pick(code <= 10, float(int(code)) * (1 / (255 * 12.92f)), curve);
}

// The code before rounding, within 0.002, from a polynomial in the fourth root.
__AM_TRANSPARENT float to_srgb(float linear) {
  const float root = __builtin_sqrtf(__builtin_sqrtf(linear));
  const float curve =
      math::horner(root, -17.378048f, 73.83303f, -147.26137f, 320.13043f, 41.31595f, -15.641665f);
  return pick(linear < 0.0031308f, linear * (255 * 12.92f), curve);
}

__AM_TRANSPARENT float from_half(uint bits) { return __builtin_bit_cast(half, ushort(bits)); }
__AM_TRANSPARENT uint to_half(float x) { return __builtin_bit_cast(ushort, half(x)); }

// An 11- or 10-bit float is the top of a half, without its sign.
__AM_TRANSPARENT uint bits_below(uint width) { return pick(width == 16, 0u, 15 - width); }

__AM_TRANSPARENT uint field_of(ulong traits, uint4 words, uint channel) {
  const uint start = start_of(traits, channel);
  return nth(words, start >> 5) >> (start & 31) & mask_of(traits, channel);
}

__AM_TRANSPARENT int signed_field(ulong traits, uint4 fields, uint channel) {
  const uint spare = 32 - width_of(traits, channel);
  return int(fields[channel] << spare) >> spare;
}

// The stored channels as floats or integers, each still multiplied by its `range_of`. A filter
// works on these, and calls `finish` once.
__AM_LATE uint4 channels(ulong traits, uint4 words) {
  const uint4 fields(__AM_FOUR(field_of(traits, words, c)));
  switch (numbers_of(traits)) {
    case kUnorm:
      return uint4(__AM_FOUR(to_bits(float(int(fields[c])))));
    case kSnorm:
      return uint4(__AM_FOUR(
          to_bits(at_least(float(signed_field(traits, fields, c)), -range_of(traits, c)))));
    case kSrgb:
      return uint4(to_bits(from_srgb(fields.x)), to_bits(from_srgb(fields.y)),
                   to_bits(from_srgb(fields.z)), to_bits(float(int(fields.w))));
    case kFloat:
      if (width_of(traits, 0) == 32) {
        return fields;
      }
      return uint4(__AM_FOUR(to_bits(from_half(fields[c] << bits_below(width_of(traits, c))))));
    case kSharedExponent: {
      const float unit = math::power_of_two(int(fields.w) - 24);
      return uint4(__AM_FOUR(to_bits(float(int(fields[c])) * unit)));
    }
    case kSint:
      return uint4(__AM_FOUR(signed_field(traits, fields, c)));
    default:
      return fields;
  }
}

// x / range, rounded as the division would be. The two factors depend on the traits alone.
__AM_TRANSPARENT float divided(float x, float range) {
  const float high = 1 / range;
  return __builtin_fmaf(x, high, x * (__builtin_fmaf(-high, range, 1) * high));
}

// Scales `channels`, and puts them in the order of red, green, blue and alpha.
__AM_LATE uint4 finish(ulong traits, uint4 values) {
  if (numbers_of(traits) <= kSrgb) {
    values =
        uint4(__AM_FOUR(const float range = range_of(traits, c); pick(
                            range == 1, values[c], to_bits(divided(from_bits(values[c]), range)))));
  }
  const uint one = holds_integers(traits) ? 1 : to_bits(1.0f);
  return uint4(__AM_FOUR(const uint source = get(traits, trait::source(c));
                         pick(source < 2, source * one, nth(values, source - 2))));
}

// The bits of a float4, an int4 or a uint4.
__AM_TRANSPARENT uint4 decode(ulong traits, uint4 words) {
  return finish(traits, channels(traits, words));
}

// Rounds the exact product to even. The low bits of the result hold the integer.
__AM_TRANSPARENT uint rounded(float x, float range) {
  return to_bits(__builtin_fmaf(x, range, math::kRounder));
}

__AM_TRANSPARENT float saturated(uint bits) { return at_most(at_least(from_bits(bits), 0), 1); }

// A float of 16, 11 or 10 bits. Rounding never makes an infinity of the last two.
__AM_LATE uint small_float(ulong width, bool truncates, float x) {
  const uint nearest = to_half(x);
  const uint toward_zero = nearest - (__builtin_fabsf(from_half(nearest)) > __builtin_fabsf(x));
  if (width == 16) {
    return truncates ? toward_zero : nearest;
  }
  const uint spare = bits_below(uint(width));
  uint code = toward_zero;
  if (!truncates) {
    // Rounded to odd, the half can be rounded again with no harm.
    code |= from_half(nearest) != x;
    code += (1u << (spare - 1)) - 1 + (code >> spare & 1);
  }
  code = pick(x == math::kInfinity, 0x7c00u, __builtin_elementwise_min(code, 0x7bffu));
  return pick(x != x, 0x7e00u, pick(x > 0, code, 0u)) >> spare;
}

// Three 9-bit counts, and the exponent of the largest once rounded.
__AM_TRANSPARENT uint4 shared_exponent(uint4 values, bool truncates) {
  const float4 kept(__AM_FOUR(at_most(at_least(from_bits(values[c]), 0), 65408)));
  const uint largest = to_bits(at_least(at_least(kept.x, kept.y), kept.z));
  const int exponent =
      __builtin_elementwise_max(int((largest + 0x4000 * !truncates) >> 23) - 111, 0);
  const float halves = math::power_of_two(25 - exponent);
  const uint4 counts(__AM_FOUR((int(kept[c] * halves) + !truncates) >> 1));
  return uint4(counts.xyz, exponent);
}

// The component that a stored channel gives, or 0.
__AM_TRANSPARENT uint component_for(ulong traits, uint4 value, uint channel) {
  const uint4 found(__AM_FOUR(pick(get(traits, trait::source(c)) == 2 + channel, value[c], 0u)));
  return found.x | found.y | found.z | found.w;
}

// The reverse of `decode`, for traits with no swizzle. A kernel's write `truncates` small floats.
__AM_LATE uint4 encode(ulong traits, uint4 value, bool truncates) {
  uint4 fields(__AM_FOUR(component_for(traits, value, c)));
  switch (numbers_of(traits)) {
    case kUnorm:
      fields = uint4(__AM_FOUR(rounded(saturated(fields[c]), range_of(traits, c))));
      break;
    case kSnorm:
      fields = uint4(
          __AM_FOUR(const float x = from_bits(fields[c]);
                    rounded(pick(x == x, at_most(at_least(x, -1), 1), 0.0f), range_of(traits, c))));
      break;
    case kSrgb:
      fields =
          uint4(rounded(to_srgb(saturated(fields.x)), 1), rounded(to_srgb(saturated(fields.y)), 1),
                rounded(to_srgb(saturated(fields.z)), 1), rounded(saturated(fields.w), 255));
      break;
    case kFloat:
      if (width_of(traits, 0) != 32) {
        fields =
            uint4(__AM_FOUR(small_float(width_of(traits, c), truncates, from_bits(fields[c]))));
      }
      break;
    case kSharedExponent:
      fields = shared_exponent(fields, truncates);
      break;
    case kSint:
      fields =
          uint4(__AM_FOUR(const int most = int(mask_of(traits, c) >> 1); __builtin_elementwise_min(
                              __builtin_elementwise_max(int(fields[c]), ~most), most)));
      break;
    default:
      fields = uint4(__AM_FOUR(__builtin_elementwise_min(fields[c], mask_of(traits, c))));
  }
  const uint4 starts(__AM_FOUR(start_of(traits, c)));
  const uint4 placed(__AM_FOUR((fields[c] & mask_of(traits, c)) << (starts[c] & 31)));
#define __AM_IN_WORD(e) pick(starts.e >> 5 == c, placed.e, 0u)
  return uint4(__AM_FOUR(__AM_IN_WORD(x) | __AM_IN_WORD(y) | __AM_IN_WORD(z) | __AM_IN_WORD(w)));
#undef __AM_IN_WORD
}

}  // namespace __am::texels
