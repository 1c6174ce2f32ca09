#include "support/texel_traits.h"

#include <bit>

namespace anymetal {
namespace {

constexpr int kNone = -1;

/// The stored channel that holds each of red, green, blue and alpha.
std::array<int, 4> channels_of(FormatInfo::Order order) {
  using enum FormatInfo::Order;
  switch (order) {
    case RGBA:
      return {0, 1, 2, 3};
    case BGRA:
      return {2, 1, 0, 3};
    case ABGR:
      return {3, 2, 1, 0};
    case A:
      return {kNone, kNone, kNone, 0};
    case XStencil:
      return {1, kNone, kNone, kNone};
    default:
      return {0, kNone, kNone, kNone};
  }
}

}  // namespace

std::uint64_t traits_of(const FormatInfo& format, const Swizzles& swizzles) {
  namespace trait = layout::trait;
  const bool has_exponent = format.numbers == FormatInfo::Numbers::SharedExponent;
  const auto source_of = [&](int component) {
    const int channel = channels_of(format.order)[component];
    const bool is_stored =
        channel != kNone && format.bits[channel] != 0 && !(has_exponent && channel == 3);
    return is_stored ? 2 + channel : static_cast<int>(component == 3);
  };
  std::uint64_t word = 0;
  unsigned bits = 0;
  for (unsigned i = 0; i < 4; ++i) {
    const int swizzle = static_cast<int>(swizzles[i]);
    word |= put(trait::width(i), format.bits[i]) |
            put(trait::source(i), swizzle < 2 ? swizzle : source_of(swizzle - 2));
    bits += format.bits[i];
  }
  return word | put(trait::numbers(), static_cast<unsigned>(format.numbers)) |
         put(trait::log2_size(), std::bit_width(bits / 8 - 1));
}

}  // namespace anymetal
