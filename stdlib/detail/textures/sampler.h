// Samplers, and the options of a call of `sample`.
#pragma once

#include <metal_types>

#include "../texture_layout.h"

namespace metal {

// The values are those that the state holds.
enum class coord { normalized, pixel };
enum class mip_filter { none, nearest, linear };
enum class border_color { transparent_black, opaque_black, opaque_white };
enum class compare_func {
  none,
  never = 0,
  less,
  equal,
  less_equal,
  greater,
  not_equal,
  greater_equal,
  always
};

#define __AM_FILTER(name) enum class name { nearest, linear };
__AM_FILTER(filter)
__AM_FILTER(mag_filter)
__AM_FILTER(min_filter)

#define __AM_ADDRESS(name) \
  enum class name { clamp_to_edge, repeat = 2, mirrored_repeat, clamp_to_zero, clamp_to_border };
__AM_ADDRESS(address)
__AM_ADDRESS(s_address)
__AM_ADDRESS(t_address)
__AM_ADDRESS(r_address)

#define __AM_OPTION(name, T, member)                                       \
  struct name {                                                            \
    __AM_TRANSPARENT constexpr explicit name(T member) : member(member) {} \
    T member;                                                              \
  };
__AM_OPTION(max_anisotropy, int, value)
__AM_OPTION(bias, float, value)
__AM_OPTION(level, float, lod)
__AM_OPTION(min_lod_clamp, float, lod)

#define __AM_OPTION_OF_TWO(name, T, first, second)                                       \
  struct name {                                                                          \
    __AM_TRANSPARENT constexpr name(T first, T second) : first(first), second(second) {} \
    T first, second;                                                                     \
  };
__AM_OPTION_OF_TWO(lod_clamp, float, min, max)
__AM_OPTION_OF_TWO(gradient2d, float2, dPdx, dPdy)
__AM_OPTION_OF_TWO(gradient3d, float3, dPdx, dPdy)
__AM_OPTION_OF_TWO(gradientcube, float3, dPdx, dPdy)

}  // namespace metal

namespace __am::samplers {

using namespace metal;

__AM_TRANSPARENT constexpr ulong set(ulong word, Bits bits, ulong value) {
  return (word & ~put(bits, (1UL << bits.count) - 1)) | put(bits, value);
}

// The state with one more option.
#define __AM_WITH(Option, ...) \
  __AM_TRANSPARENT constexpr ulong with(ulong word, Option option) { return __VA_ARGS__; }
#define __AM_FIELD(Option, bits) __AM_WITH(Option, set(word, state::bits, ulong(option)))
__AM_FIELD(coord, in_pixels())
__AM_FIELD(mag_filter, mag_linear())
__AM_FIELD(min_filter, min_linear())
__AM_FIELD(mip_filter, mip_filter())
__AM_FIELD(s_address, address(0))
__AM_FIELD(t_address, address(1))
__AM_FIELD(r_address, address(2))
__AM_FIELD(border_color, border())
__AM_FIELD(compare_func, compare())
__AM_WITH(filter, with(with(word, mag_filter(option)), min_filter(option)))
__AM_WITH(address, with(with(with(word, s_address(option)), t_address(option)), r_address(option)))
__AM_WITH(max_anisotropy, set(word, state::anisotropy(),
                              option.value < 1    ? 0
                              : option.value > 16 ? 15
                                                  : option.value - 1))

__AM_TRANSPARENT constexpr ulong steps_of(float lod) {
  return lod > 15.99f ? 4095 : lod > 0 ? ulong(lod * 256 + 0.5f) : 0;
}
__AM_WITH(lod_clamp, set(set(word, state::min_lod(), steps_of(option.min)), state::max_lod(),
                         steps_of(option.max)))

template <int Unused = 0>
__AM_TRANSPARENT constexpr ulong with(ulong word, bias) {
  static_assert(Unused, "a bias in a sampler is not supported; pass it to each call of sample");
  return word;
}

template <class Option, class = ulong>
constexpr bool is_option = false;
template <class Option>
constexpr bool is_option<Option, decltype(with(0, *(thread Option*)nullptr))> = true;

constexpr ulong kDefault = put(state::is_set(), 1) | put(state::max_lod(), 4095);

}  // namespace __am::samplers

namespace metal {

struct sampler {
  __AM_TRANSPARENT constexpr sampler() : __state(__am::samplers::kDefault) {}

  template <class... Options, __am::when<(__am::samplers::is_option<Options> && ...)> = 0>
  __AM_TRANSPARENT constexpr sampler(Options... options) : sampler() {
    ((__state = __am::samplers::with(__state, options)), ...);
  }

  ulong __state;
};

}  // namespace metal
