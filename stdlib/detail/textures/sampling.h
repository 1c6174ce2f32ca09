// Filters, levels of detail, comparisons and gathers, for every kind of texture.
#pragma once

#include "../lanes.h"
#include "../stage.h"
#include "footprint.h"

namespace __am::textures {

// Where to sample. What the form leaves out is 0.
#define __AM_LOOKUP float x, float y, float z, uint layer, uint offsets, float reference

// The `channels` of a texel of a footprint, or else the result of comparing with it.
__AM_LATE uint4 tap(ulong traits, ulong state, ulong form, uint4 words, uint outside,
                    float reference) {
  constexpr ulong kHasBorder = put(state::address(0), kToZero) | put(state::address(1), kToZero) |
                               put(state::address(2), kToZero);
  uint4 values = channels(traits, words);
  if ((state & kHasBorder) != 0 && !(form & kIsCube)) {
    const uint color = get(state, state::border());
    const uint alpha = get(traits, trait::source(3));
    values = uint4(
        __AM_FOUR(const uint one = pick(holds_integers(traits), 1u, to_bits(range_of(traits, c)));
                  const uint border = one * ((color == 2) | ((color == 1) & (alpha == 2 + c)));
                  pick(outside == kInside, values[c], pick(outside & kBorder, border, 0u))));
  }
  if (!(form & kCompares)) {
    return values;
  }
  const float depth = from_bits(finish(traits, values).x);
  if (numbers_of(traits) == kUnorm) {
    reference = saturated(to_bits(reference));
  }
  // The function has a bit each for less, equal and greater.
  const uint function = get(state, state::compare());
  const bool passes = ((function & 5) == 5 ? reference != depth : false) |
                      (function & 1 ? reference < depth : false) |
                      (function & 2 ? reference == depth : false) |
                      (function & 4 ? reference > depth : false);
  return uint4(to_bits(float(passes)), 0, 0, 0);
}

__AM_TRANSPARENT uint4 finished(ulong traits, ulong form, uint4 values) {
  return form & kCompares ? values : finish(traits, values);
}

__AM_TRANSPARENT uint4 weighted(uint4 values, float weight) {
  return uint4(__AM_FOUR(to_bits(from_bits(values[c]) * weight)));
}

__AM_TRANSPARENT uint4 add_weighted(uint4 sum, uint4 values, float weight) {
  return uint4(__AM_FOUR(to_bits(__builtin_fmaf(from_bits(values[c]), weight, from_bits(sum[c])))));
}

// A texel with no weight has no effect, even if it is infinite or undefined.
__AM_TRANSPARENT uint4 counted(uint4 bits, float weight) {
  return uint4(__AM_FOUR(pick(weight > 0, bits[c], 0u)));
}

__AM_TRANSPARENT Footprint footprint(ulong traits, ulong state, ulong form, bool is_single,
                                     bool is_linear, Record* record, uint level, float x, float y,
                                     float z, uint image, uint offsets) {
  return form & kIsCube
             ? cube_footprint(traits, is_single, is_linear, record, level, image, x, y, z)
             : flat_footprint(traits, state, form, is_single, is_linear, record, level, image, x, y,
                              offsets);
}

// Filters one cube or one image, which as a whole may be `outside`. For 8-bit channels no product
// and no sum is rounded.
__AM_LATE uint4 filter_image(ulong traits, ulong state, ulong form, bool is_single, bool is_linear,
                             Record* record, uint level, uint outside, __AM_LOOKUP) {
  const Footprint near =
      footprint(traits, state, form, is_single, is_linear, record, level, x, y, z, layer, offsets);
  const uint4 first = tap(traits, state, form, near.words[0], near.outside.x | outside, reference);
  if (is_single) {
    return first;
  }
  const float across[2] = {1 - near.across, near.across};
  const float down[2] = {1 - near.down, near.down};
  float4 weights(__AM_FOUR(across[c & 1] * down[c >> 1]));
  if (form & kIsCube) {
    // Three texels meet at a corner, and share the weight of the fourth.
    const float4 lost(__AM_FOUR(pick(near.outside[c], weights[c], 0.0f)));
    const float share = (lost.x + lost.y + lost.z + lost.w) / 3;
    weights = float4(__AM_FOUR(pick(near.outside[c], 0.0f, weights[c] + share)));
  }
#define __AM_ADD(sum, c)                                                    \
  add_weighted(sum,                                                         \
               tap(traits, state, form, counted(near.words[c], weights[c]), \
                   near.outside[c] | outside, reference),                   \
               weights[c])
  return __AM_ADD(__AM_ADD(__AM_ADD(weighted(first, weights.x), 1), 2), 3);
#undef __AM_ADD
}

__AM_LATE uint4 filter_level(ulong traits, ulong state, ulong form, bool is_single, bool is_linear,
                             Record* record, uint level, __AM_LOOKUP) {
#define __AM_IMAGE(image, outside)                                                                \
  filter_image(traits, state, form, is_single, is_linear, record, level, outside, x, y, z, image, \
               offsets, reference)
  if (!(form & kHasZ)) {
    return __AM_IMAGE(layer, kInside);
  }
  const Span r = span_of(state, 2, is_linear, z, size_at(record->depth, level), offsets);
  const uint4 front = __AM_IMAGE(r.index[0], r.outside[0]);
  if (is_single) {
    return front;
  }
  const uint4 back = counted(__AM_IMAGE(r.index[1], r.outside[1]), r.fraction);
  return add_weighted(weighted(front, 1 - r.fraction), back, r.fraction);
#undef __AM_IMAGE
}

// How a coordinate changes to the next pixel of the quad, across for a `step` of 1 and down for 2.
// The sign is left open.
__AM_LATE float4 change_in_quad(ulong form, ulong step, float x, float y, float z) {
  const uint other = __am_simd_lane() ^ uint(step);
  return float4(lanes::read(x, other) - x, form & kHasY ? lanes::read(y, other) - y : 0,
                form & (kHasZ | kIsCube) ? lanes::read(z, other) - z : 0, 0);
}

// The square of a gradient's length in texels, as bits: so a NaN is the greatest.
__AM_LATE uint square_in_texels(ulong state, ulong form, Record* record, float x, float y, float z,
                                float4 gradient) {
  float3 along = gradient.xyz;
  if (form & kIsCube) {
    const uint face = face_of(float3(x, y, z));
    const float3 on = on_face(face, float3(x, y, z));
    const float3 change = on_face(face, along);
    const float shrinking = shrinking_of(on);
    const float growth = -2 * shrinking * change.z;
    along.x = __builtin_fmaf(on.x, growth, change.x) * shrinking;
    along.y = __builtin_fmaf(on.y, growth, change.y) * shrinking;
  }
  if (!get(state, state::in_pixels())) {
    along = along * float3(int(record->width), int(record->height), int(record->depth));
  }
  float square = __builtin_fmaf(along.x, along.x, along.y * along.y);
  if (form & kHasZ) {
    square = __builtin_fmaf(along.z, along.z, square);
  }
  return to_bits(square) & 0x7fffffff;
}

// Within 1e-4, and finite for any bits.
__AM_TRANSPARENT float log2_of_root(uint square) {
  const float m = from_bits((square & 0x7fffff) | 0x3f800000) - 1;
  return 0.5f * math::horner(m, -0.0847617f, 0.32558417f, -0.67993844f, 1.439014f,
                             float(int(square >> 23) - 127));
}

// An anisotropic sample is the mean of `probes` samples, spread along the longer gradient.
struct Detail {
  float lod;
  int probes;
  float4 longer;
};

__AM_LATE Detail detail_of(ulong state, ulong form, ulong most_probes, Record* record, float x,
                           float y, float z, float4 across, float4 down) {
  if (!(form & kHasGradients)) {
    if ((form & kAtLevel) || !__am_is_fragment()) {
      return {0, 1, 0};
    }
    across = change_in_quad(form, 1, x, y, z);
    down = change_in_quad(form, 2, x, y, z);
  }
  const uint first = square_in_texels(state, form, record, x, y, z, across);
  const uint second = square_in_texels(state, form, record, x, y, z, down);
  const uint longer = most(first, second);
  if (most_probes == 1) {
    return {log2_of_root(longer), 1, 0};
  }
  // No more probes than texels, and none for a ratio that only rounding puts above a whole number.
  const float ratio =
      __builtin_sqrtf(from_bits(longer) / at_least(from_bits(least(first, second)), 1));
  const float probes = at_most(at_least(__builtin_ceilf(ratio - 0x1p-8f), 1), float(most_probes));
  return {log2_of_root(to_bits(from_bits(longer) / (probes * probes)) & 0x7fffffff), int(probes),
          float4(__AM_FOUR(pick(first >= second, across[c], down[c])))};
}

// In 256ths of a level.
__AM_TRANSPARENT int clamped_by_sampler(ulong state, float lod, float lowest) {
  const float low = at_least(lowest * 256, float(int(get(state, state::min_lod()))));
  const float kept = at_most(at_least(lod * 256, low), float(int(get(state, state::max_lod()))));
  return math::integer_in(kept + math::kRounder);
}

// `lod` is the bias, or for `kAtLevel` the level.
__AM_LATE uint4 sample(ulong traits, ulong state, ulong form, Record* record, __AM_LOOKUP,
                       float lod, float lowest, float4 across, float4 down) {
  if (traits == 0) {
    return 0;
  }
  if (form & kIsArray) {
    layer = least(layer, record->layers - 1);
  }
  const bool blends = !holds_integers(traits);
  const bool min_linear = blends & get(state, state::min_linear());
  const bool mag_linear = blends & get(state, state::mag_linear());
  const bool is_single = !min_linear & !mag_linear;
  const uint mip_filter = get(state, state::mip_filter()) * get(traits, trait::has_levels());
  if ((mip_filter == 0) & (min_linear == mag_linear)) {
    return finished(traits, form,
                    filter_level(traits, state, form, is_single, mag_linear, record, 0, x, y, z,
                                 layer, offsets, reference));
  }

  const uint most_probes = 1 + get(state, state::anisotropy()) * (min_linear & (mip_filter != 0));
  const bool mixes_levels = blends & (mip_filter == 2);
  const Detail detail = detail_of(state, form, most_probes, record, x, y, z, across, down);
  int fixed = clamped_by_sampler(state, detail.lod + lod, lowest);
  const bool is_linear = min_linear == mag_linear ? mag_linear : (fixed > 0) == min_linear;
  const uint last = mip_filter != 0 ? record->levels - 1 : 0;
  fixed = least(mixes_levels ? fixed : (fixed + 127) & ~255, int(last << 8));

  // All lanes visit each level that one of them needs, so its size and address are uniform.
  uint levels = 1;
  int rounds = 1;
  if (mip_filter != 0) {
    const uint own = 1u << (fixed >> 8) | 1u << ((fixed + 255) >> 8) | 0x8000u << detail.probes;
    const uint all = __am_reduce(int(own), kOr, 0);
    levels = all & 0xffff;
    rounds = most_probes == 1 ? 1 : 16 - __builtin_clz(all);
  }
  uint4 sum = 0;
  do {
    const int level = __builtin_ctz(levels);
    const int share = 256 - __builtin_abs(fixed - (level << 8));
    int probe = 0;
    do {
      float3 at(x, y, z);
      if (most_probes > 1) {
        const float place = float(2 * probe + 1 - detail.probes) / float(2 * detail.probes);
        at = float4(__AM_FOUR(__builtin_fmaf(detail.longer[c], place, float4(at, 0)[c]))).xyz;
      }
      uint4 values =
          filter_level(traits, state, form, is_single, is_linear, record, least(uint(level), last),
                       at.x, at.y, at.z, layer, offsets, reference);
      if (mixes_levels | (most_probes > 1)) {
        values = add_weighted(sum, values, float(share) * 0x1p-8f);
      }
      sum = uint4(__AM_FOUR(pick((share > 0) & (probe < detail.probes), values[c], sum[c])));
    } while (++probe < rounds);
  } while (levels &= levels - 1);
  if (most_probes > 1) {
    sum = uint4(__AM_FOUR(to_bits(from_bits(sum[c]) / float(detail.probes))));
  }
  return finished(traits, form, sum);
}

__AM_LATE float level_of_detail(ulong traits, ulong state, ulong form, bool clamps, Record* record,
                                float x, float y, float z) {
  if (traits == 0) {
    return 0;
  }
  const uint most_probes = 1 + get(state, state::anisotropy()) * clamps;
  const float lod = detail_of(state, form, most_probes, record, x, y, z, 0, 0).lod;
  if (!clamps) {
    return lod;
  }
  const int last = last_level(traits, record) << 8;
  return float(least(clamped_by_sampler(state, lod, 0), last)) * 0x1p-8f;
}

// From the lower left texel on, counter-clockwise.
__AM_LATE uint4 gather(ulong traits, ulong state, ulong form, Record* record, __AM_LOOKUP,
                       uint component) {
  if (traits == 0) {
    return 0;
  }
  if (form & kIsArray) {
    layer = least(layer, record->layers - 1);
  }
  const Footprint near =
      footprint(traits, state, form, false, true, record, 0, x, y, z, layer, offsets);
  const uint4 found(__AM_FOUR(
      const uint4 values = tap(traits, state, form, near.words[c], near.outside[c], reference);
      nth(finished(traits, form, values), component)));
  return found.zwyx;
}

}  // namespace __am::textures
