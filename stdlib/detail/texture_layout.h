#pragma once

// How textures and samplers lie in memory. This file is both MSL and the host's C++.

#ifdef __AM_TRANSPARENT
#define __AM_TEXELS device unsigned char*
#define __AM_CONSTEXPR __AM_TRANSPARENT constexpr
namespace __am {
#else
// NOLINTBEGIN(bugprone-reserved-identifier)
#define __AM_TEXELS unsigned long
#define __AM_CONSTEXPR constexpr
// NOLINTEND(bugprone-reserved-identifier)
namespace anymetal::layout {
#endif

// A run of bits in a 64-bit word.
struct Bits {
  unsigned first;
  unsigned count;
};

__AM_CONSTEXPR unsigned get(unsigned long word, Bits bits) {
  return static_cast<unsigned>(word >> bits.first) & ((1U << bits.count) - 1);
}

__AM_CONSTEXPR unsigned long put(Bits bits, unsigned long value) { return value << bits.first; }

// The traits of a texture: all that its code is specialised on, in one word.
namespace trait {
// The width of each stored channel, from the lowest bit of a texel on.
__AM_CONSTEXPR Bits width(unsigned channel) { return {6 * channel, 6}; }
// For each of red, green, blue and alpha: 0, 1, or 2 plus the stored channel that gives it. This
// has the format's order and the view's swizzle in it.
__AM_CONSTEXPR Bits source(unsigned component) { return {24 + 3 * component, 3}; }
__AM_CONSTEXPR Bits numbers() { return {36, 3}; }
__AM_CONSTEXPR Bits log2_size() { return {39, 3}; }  // Of a texel, in bytes.
__AM_CONSTEXPR Bits has_levels() { return {42, 1}; }
}  // namespace trait

// As `FormatInfo::Numbers`.
enum Numbers { kUnorm, kSnorm, kSrgb, kFloat, kSharedExponent, kUint, kSint };

// The state of a sampler, which is also its id. The values are those of the host's `Sampler`.
namespace state {
__AM_CONSTEXPR Bits min_linear() { return {0, 1}; }
__AM_CONSTEXPR Bits mag_linear() { return {1, 1}; }
__AM_CONSTEXPR Bits mip_filter() { return {2, 2}; }
__AM_CONSTEXPR Bits address(unsigned axis) { return {4 + 3 * axis, 3}; }
__AM_CONSTEXPR Bits border() { return {13, 2}; }
__AM_CONSTEXPR Bits compare() { return {15, 3}; }
__AM_CONSTEXPR Bits in_pixels() { return {18, 1}; }
__AM_CONSTEXPR Bits anisotropy() { return {19, 4}; }  // Less one.
__AM_CONSTEXPR Bits is_set() { return {23, 1}; }      // So that no sampler is null.
__AM_CONSTEXPR Bits min_lod() { return {32, 12}; }    // In 256ths of a level, saturated.
__AM_CONSTEXPR Bits max_lod() { return {44, 12}; }
}  // namespace state

enum { kMaxLevels = 15 };

// The images of a level are its planes along z, or else its slices, each with its samples in turn.
struct TextureLevel {
  unsigned long offset;  // All three in bytes.
  unsigned long image;
  unsigned row;
};

// A texture's id is the address of one of these, in constant memory.
struct TextureRecord {
  unsigned long traits;
  __AM_TEXELS texels;
  unsigned width;
  unsigned height;
  unsigned depth;
  unsigned layers;
  unsigned levels;
  unsigned samples;
  TextureLevel level[kMaxLevels];
};

}  // namespace

#undef __AM_TEXELS
#undef __AM_CONSTEXPR
