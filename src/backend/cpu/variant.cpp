#include "backend/cpu/variant.h"

#include <algorithm>
#include <bit>

namespace anymetal::backend::cpu {
namespace {

constexpr unsigned kSizeBits = 11;
constexpr unsigned kAxisBits = kSizeBits + 1;
constexpr unsigned kLongRowsBit = 3 * kAxisBits;
constexpr unsigned kBufferBitsShift = kLongRowsBit + 1;

}  // namespace

Specialization Specialization::of(const Grid& grid) {
  Specialization result;
  for (int axis = 0; axis < 3; ++axis) {
    result.threadgroup[axis] = grid.threadgroup[axis];
    result.whole[axis] = grid.threads[axis] % grid.threadgroup[axis] == 0;
  }
  const bool is_linear = result.outer_axis() == 0;
  result.long_rows = is_linear || grid.threads.x >= kLanes * 3 / 4;
  // Odd sizes tend to follow the data, and would each cost a compilation.
  if (is_linear && result.threadgroup[0] % kLanes != 0) {
    result.threadgroup[0] = 0;
    result.whole[0] = false;
  }
  return result;
}

Specialization Specialization::of(std::span<const Argument> arguments) {
  std::size_t largest = 0;
  for (const Argument& argument : arguments) {
    if (const auto* view = std::get_if<View>(&argument)) {
      largest = std::max(largest, view->length);
    }
  }
  // One bit to spare covers the distance between the lanes.
  const unsigned bits = std::bit_width(largest) + 1;
  return {.buffer_bits = bits > 32 ? bits : 0};
}

Specialization Specialization::decode(Variant variant) {
  const auto bit = [variant](unsigned index) { return (variant >> index & 1) != 0; };
  Specialization result{.long_rows = bit(kLongRowsBit),
                        .buffer_bits = static_cast<unsigned>(variant >> kBufferBitsShift)};
  for (unsigned axis = 0; axis < 3; ++axis) {
    result.threadgroup[axis] = variant >> (axis * kAxisBits) & ((1U << kSizeBits) - 1);
    result.whole[axis] = bit(axis * kAxisBits + kSizeBits);
  }
  return result;
}

Variant Specialization::encode() const {
  Variant variant = Variant{long_rows} << kLongRowsBit | Variant{buffer_bits} << kBufferBitsShift;
  for (unsigned axis = 0; axis < 3; ++axis) {
    variant |= (threadgroup[axis] | Variant{whole[axis]} << kSizeBits) << (axis * kAxisBits);
  }
  return variant;
}

unsigned Specialization::outer_axis() const {
  if (threadgroup[2] != 1) {
    return 2;
  }
  return threadgroup[1] != 1 ? 1 : 0;
}

bool Specialization::edges_repack() const {
  return std::find(whole.begin(), whole.begin() + outer_axis(), false) !=
         whole.begin() + outer_axis();
}

}  // namespace anymetal::backend::cpu
