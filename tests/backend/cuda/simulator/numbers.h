#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

/// \file
/// PTX's types, and conversions between their bits and `double`.

namespace anymetal::simulator {

/// What a register holds. Bits above the width of its type mean nothing: readers ignore them.
using Bits = std::uint64_t;

constexpr Bits low_bits(unsigned count) { return count >= 64 ? ~Bits{0} : (Bits{1} << count) - 1; }

struct Type {
  enum Kind : std::uint8_t { Unsigned, Signed, Half, Bfloat, Single, TensorFloat };

  /// Empty unless `name` is a type, such as "f16x2".
  static std::optional<Type> named(std::string_view name);

  bool is_float() const { return kind >= Half; }
  unsigned bytes() const { return width * count / 8; }
  Bits truncate(Bits bits) const { return bits << (64 - width) >> (64 - width); }

  Bits extend(Bits bits) const {
    return kind == Signed ? static_cast<std::int64_t>(bits << (64 - width)) >> (64 - width)
                          : truncate(bits);
  }

  bool is_less(Bits a, Bits b) const {
    const Bits sign = kind == Signed ? Bits{1} << 63 : 0;
    return (extend(a) ^ sign) < (extend(b) ^ sign);
  }

  Kind kind = Unsigned;
  std::uint8_t width = 64;  // Of one element, in bits.
  std::uint8_t count = 1;
};

enum class Combination : std::uint8_t { Add, Min, Max, And, Or, Xor };

/// Of two integers.
Bits combine(Combination combination, Type type, Bits a, Bits b);

enum class Rounding : std::uint8_t { Nearest, Zero, Down, Up };

double round_to_integer(double value, Rounding rounding);

/// The value of the lowest element.
double decode(Type type, Bits bits);

/// Every NaN becomes the one that the hardware returns.
Bits encode(Type type, double value, Rounding rounding = Rounding::Nearest);

inline float as_float(Bits bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

inline Bits bits_of(float value) {
  return std::isnan(value) ? 0x7fffffff : std::bit_cast<std::uint32_t>(value);
}

/// Turns a denormal into a zero of its sign.
inline Bits flush(Type type, Bits bits) {
  const Bits exponent = type.kind == Type::Half ? 0x7c00 : Bits{0xff} << (type.width - 9);
  return (bits & exponent) == 0 ? bits & Bits{1} << (type.width - 1) : bits;
}

/// `a + b`, rounded to odd, so that rounding it to a narrower type is as good as rounding once.
double sticky_sum(double a, double b);

}  // namespace anymetal::simulator
