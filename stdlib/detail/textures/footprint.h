// From a coordinate to the four texels around it, in one level.
//
// Coordinates are rounded to 256ths of a texel. Whatever their value, NaN included, every index
// that comes of them lies in the texture.
#pragma once

#include "access.h"

namespace __am::textures {

// As the host's `Sampler::Address`.
enum Address : uint { kToEdge, kMirrorToEdge, kRepeat, kMirrorRepeat, kToZero, kToBorder };

// What takes the place of a texel. On a cube, a texel beyond a corner is `kZero`.
enum Outside : uint { kInside = 0, kZero = 1, kBorder = 2 };

// An offset travels as four bits for each axis.
__AM_TRANSPARENT uint packed_offset(int x, int y, int z) {
  return (x & 15) | (y & 15) << 4 | (z & 15) << 8;
}

// The two texels around a coordinate on one axis. Without `is_linear` only the first counts.
struct Span {
  uint index[2];
  uint outside[2];
  float fraction;
};

// Index i lies within one size of the texture if the mode repeats.
__AM_TRANSPARENT uint wrapped(uint mode, int i, int size) {
  if (mode == kRepeat) {
    return least(least(uint(i), uint(i + size)), uint(i - size));
  }
  return least(mode == kMirrorToEdge || mode == kMirrorRepeat ? i ^ i >> 31 : most(i, 0), size - 1);
}

__AM_LATE Span span_of(ulong state, ulong axis, bool is_linear, float at, int size, uint offsets) {
  const uint mode = get(state, state::address(uint(axis)));
  const bool repeats = (mode == kRepeat) | (mode == kMirrorRepeat);
  float scale = float(size) * 256;
  if (get(state, state::in_pixels())) {
    repeats ? at /= float(size) : scale = 256;
  }
  if (mode == kRepeat) {
    at = at_least(at - __builtin_floorf(at), 0);
  } else if (mode == kMirrorRepeat) {
    at = __builtin_fmaf(__builtin_rintf(at * 0.5f), -2, at);
  }
  // Floats from 2^23 to 2^24 are the integers, and have room for twice the largest size.
  const float origin = mode == kMirrorToEdge || mode == kMirrorRepeat ? 0x1.8p23f : 0x1.4p23f;
  float rounded = __builtin_fmaf(at, scale, origin);
  if (mode != kRepeat) {
    rounded = at_most(at_least(rounded, 0x1p23f), 0x1p24f);
  }
  const int fixed = int(to_bits(rounded) - to_bits(origin)) - 128 * is_linear;

  const int offset = int(offsets << (28 - 4 * axis)) >> 28;
  int first = (fixed >> 8) + offset;
  if (repeats & (offset != 0)) {
    const int before = mode == kRepeat ? 0 : size;
    first = int(uint(first + before + 32 * size) % uint(size + before)) - before;
  }
  const uint outside = mode == kToZero ? kZero : mode == kToBorder ? kBorder : kInside;
  return {{wrapped(mode, first, size), wrapped(mode, first + 1, size)},
          {pick(uint(first) < uint(size), 0u, outside),
           pick(uint(first + 1) < uint(size), 0u, outside)},
          float(fixed & 255 * is_linear) * 0x1p-8f};
}

// The texels are in rows. If a single one is asked for, it is the first.
struct Footprint {
  uint4 words[4];
  uint4 outside;
  float across, down;
};

// An index of 32 bits reaches every texel of an image, which a count of bytes would not.
__AM_TRANSPARENT uint4 texel_at(ulong traits, const device uchar* image, uint index) {
  return load_aligned(log2_size_of(traits), image + (ulong(index) << log2_size_of(traits)));
}

// As two loads, these would be merged with those of the other path.
typedef uint Pair __attribute__((ext_vector_type(2), aligned(4)));

__AM_TRANSPARENT Pair pair_at(const device uchar* image, uint index) {
  return *(const device Pair*)((const device uint*)image + index);
}

__AM_TRANSPARENT uint pitch_of(ulong traits, Record* record, uint level) {
  return record->level[level].row >> log2_size_of(traits);
}

__AM_LATE Footprint flat_footprint(ulong traits, ulong state, ulong form, bool is_single,
                                   bool is_linear, Record* record, uint level, uint image, float x,
                                   float y, uint offsets) {
  const Span s = span_of(state, 0, is_linear, x, size_at(record->width, level), offsets);
  Span t = {};
  if (form & kHasY) {
    t = span_of(state, 1, is_linear, y, size_at(record->height, level), offsets);
  }
  const device uchar* texels = image_at(record, level, image);
  const uint pitch = pitch_of(traits, record, level);
  const uint rows[2] = {t.index[0] * pitch, t.index[1] * pitch};
  const uint4 outside(__AM_FOUR(s.outside[c & 1] | t.outside[c >> 1]));
  if (is_single) {
    return {{texel_at(traits, texels, rows[0] + s.index[0])}, outside};
  }
  // On `cpu` a load costs the same for each lane, whether it is of one word or two.
  if ((log2_size_of(traits) == 2) & (s.index[1] == s.index[0] + 1)) {
    const Pair pairs[2] = {pair_at(texels, rows[0] + s.index[0]),
                           pair_at(texels, rows[1] + s.index[0])};
    return {{__AM_FOUR(uint4(pairs[c >> 1][c & 1], 0, 0, 0))}, outside, s.fraction, t.fraction};
  }
  return {{__AM_FOUR(texel_at(traits, texels, rows[c >> 1] + s.index[c & 1]))},
          outside,
          s.fraction,
          t.fraction};
}

// Faces are numbered +x, -x, +y, -y, +z, -z. A tie goes to the earlier axis.
__AM_TRANSPARENT uint face_of(float3 to) {
  const float x = __builtin_fabsf(to.x), y = __builtin_fabsf(to.y), z = __builtin_fabsf(to.z);
  return pick((x >= y) & (x >= z), uint(to.x < 0), pick(y >= z, 2u + (to.y < 0), 4u + (to.z < 0)));
}

// A vector along a face's s, t and outward axis.
__AM_TRANSPARENT float3 on_face(uint face, float3 v) {
  const uint sign = face << 31;
  const bool is_y = face >> 1 == 1;
  return float3(pick(is_y, v.x, math::flip_sign(pick(face < 2, -v.z, v.x), sign)),
                pick(is_y, math::flip_sign(v.z, sign), -v.y),
                math::flip_sign(pick(face < 2, v.x, pick(is_y, v.y, v.z)), sign));
}

__AM_TRANSPARENT float3 off_face(uint face, float3 v) {
  const uint sign = face << 31;
  const bool is_y = face >> 1 == 1;
  return float3(pick(is_y, v.x, math::flip_sign(pick(face < 2, v.z, v.x), sign)),
                pick(is_y, math::flip_sign(v.z, sign), -v.y),
                math::flip_sign(pick(face < 2, -v.x, pick(is_y, v.y, v.z)), sign));
}

// Half the reciprocal of a direction's outward part, which turns s and t into coordinates.
__AM_TRANSPARENT float shrinking_of(float3 on) { return 0.5f / at_least(on.z, 0x1p-120f); }

// The column, row and face of a texel that may lie one step beyond its face. Such a texel's centre,
// taken as a direction, points at the neighbour across the edge.
__AM_LATE uint4 across_edge(uint face, int column, int row, int size) {
  const float3 to = off_face(face, float3(2 * column + 1 - size, 2 * row + 1 - size, size));
  const uint other = face_of(to);
  const float3 on = on_face(other, to);
  return uint4(wrapped(kToEdge, (int(on.x) + size - 1) >> 1, size),
               wrapped(kToEdge, (int(on.y) + size - 1) >> 1, size), other, 0);
}

__AM_LATE Footprint cube_footprint(ulong traits, bool is_single, bool is_linear, Record* record,
                                   uint level, uint layer, float x, float y, float z) {
  constexpr ulong kState = put(state::address(0), kToZero);
  const uint face = face_of(float3(x, y, z));
  const float3 on = on_face(face, float3(x, y, z));
  const float shrinking = shrinking_of(on);
  const int size = size_at(record->width, level);
  const float u = saturated(to_bits(__builtin_fmaf(on.x, shrinking, 0.5f)));
  const float v = saturated(to_bits(__builtin_fmaf(on.y, shrinking, 0.5f)));
  const Span s = span_of(kState, 0, is_linear, u, size, 0);
  const Span t = span_of(kState, 0, is_linear, v, size, 0);
  const uint pitch = pitch_of(traits, record, level);
#define __AM_TEXEL(column, row, face) \
  texel_at(traits, image_at(record, level, 6 * layer + face), row* pitch + column)
  if (is_single) {
    return {{__AM_TEXEL(s.index[0], t.index[0], face)}};
  }
  if (!is_linear | ((s.outside[0] | s.outside[1] | t.outside[0] | t.outside[1]) == 0)) {
    return {
        {__AM_FOUR(__AM_TEXEL(s.index[c & 1], t.index[c >> 1], face))}, 0, s.fraction, t.fraction};
  }
  const int columns[2] = {int(s.index[0] - s.outside[0]), int(s.index[1] + s.outside[1])};
  const int rows[2] = {int(t.index[0] - t.outside[0]), int(t.index[1] + t.outside[1])};
  return {{__AM_FOUR(const uint4 at = across_edge(face, columns[c & 1], rows[c >> 1], size);
                     __AM_TEXEL(at.x, at.y, at.z))},
          uint4(__AM_FOUR(s.outside[c & 1] & t.outside[c >> 1])),
          s.fraction,
          t.fraction};
#undef __AM_TEXEL
}

}  // namespace __am::textures
