#include "numbers.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

namespace anymetal::simulator {
namespace {

constexpr auto kTypes = std::to_array<std::pair<std::string_view, Type>>({
    {"pred", {Type::Unsigned, 1}},     {"b8", {Type::Unsigned, 8}},
    {"b16", {Type::Unsigned, 16}},     {"b32", {Type::Unsigned, 32}},
    {"b64", {Type::Unsigned, 64}},     {"u8", {Type::Unsigned, 8}},
    {"u16", {Type::Unsigned, 16}},     {"u32", {Type::Unsigned, 32}},
    {"u64", {Type::Unsigned, 64}},     {"u16x2", {Type::Unsigned, 16, 2}},
    {"s8", {Type::Signed, 8}},         {"s16", {Type::Signed, 16}},
    {"s32", {Type::Signed, 32}},       {"s64", {Type::Signed, 64}},
    {"s16x2", {Type::Signed, 16, 2}},  {"f16", {Type::Half, 16}},
    {"f16x2", {Type::Half, 16, 2}},    {"bf16", {Type::Bfloat, 16}},
    {"bf16x2", {Type::Bfloat, 16, 2}}, {"f32", {Type::Single, 32}},
    {"tf32", {Type::TensorFloat, 32}},
});

constexpr Bits kIgnoredInTensorFloat = 0x1fff;

float decode_half(Bits bits) {
  const Bits magnitude = bits & 0x7fff;
  const float value = magnitude >= 0x7c00 ? as_float(magnitude << 13 | 0x7f800000)
                      : magnitude < 0x400 ? static_cast<float>(magnitude) * 0x1p-24F
                                          : as_float(magnitude << 13) * 0x1p112F;
  return as_float(std::bit_cast<std::uint32_t>(value) | (bits & 0x8000) << 16);
}

}  // namespace

std::optional<Type> Type::named(std::string_view name) {
  for (const auto& [spelling, type] : kTypes) {
    if (spelling == name) {
      return type;
    }
  }
  return std::nullopt;
}

Bits combine(Combination combination, Type type, Bits a, Bits b) {
  const bool is_less = type.is_less(a, b);
  const std::array results = {a + b, is_less ? a : b, is_less ? b : a, a & b, a | b, a ^ b};
  return results[static_cast<std::size_t>(combination)];
}

double round_to_integer(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::Zero:
      return std::trunc(value);
    case Rounding::Down:
      return std::floor(value);
    case Rounding::Up:
      return std::ceil(value);
    default:
      return std::nearbyint(value);
  }
}

double decode(Type type, Bits bits) {
  switch (type.kind) {
    case Type::Half:
      return decode_half(bits);
    case Type::Bfloat:
      return as_float(bits << 16);
    case Type::TensorFloat:
      return as_float(bits & ~kIgnoredInTensorFloat);
    default:
      return as_float(bits);
  }
}

Bits encode(Type type, double value, Rounding rounding) {
  if (type.width == 32 && rounding == Rounding::Nearest) {
    return bits_of(static_cast<float>(value));
  }
  const Bits sign_bit = Bits{1} << (type.width - 1);
  if (std::isnan(value)) {
    return sign_bit - 1;
  }
  const int fraction = type.kind == Type::Half ? 10 : type.width - 9;
  const int lowest = type.kind == Type::Half ? -14 : -126;
  const Bits sign = std::signbit(value) ? sign_bit : 0;
  const Bits infinity = sign_bit - (Bits{1} << fraction);
  if (std::isinf(value) || value == 0) {
    return sign | (value == 0 ? 0 : infinity);
  }
  // The leading digit adds one to the exponent, and a carry out of the fraction one more.
  const int exponent = std::max(std::ilogb(value), lowest);
  const double digits = round_to_integer(std::ldexp(value, fraction - exponent), rounding);
  const Bits magnitude =
      (static_cast<Bits>(exponent - lowest) << fraction) + static_cast<Bits>(std::abs(digits));
  const bool may_overflow =
      rounding == Rounding::Nearest || rounding == (sign != 0 ? Rounding::Down : Rounding::Up);
  return sign | std::min(magnitude, may_overflow ? infinity : infinity - 1);
}

double sticky_sum(double a, double b) {
  const double sum = a + b;
  const double part_of_b = sum - a;
  const double error = (a - (sum - part_of_b)) + (b - part_of_b);
  if (!std::isfinite(sum) || error == 0 || (std::bit_cast<Bits>(sum) & 1) != 0) {
    return sum;
  }
  return std::nextafter(sum, error * std::numeric_limits<double>::infinity());
}

}  // namespace anymetal::simulator
