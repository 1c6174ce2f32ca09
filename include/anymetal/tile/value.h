#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "anymetal/data_type.h"
#include "anymetal/export.h"

namespace anymetal::tile {

namespace ir {
struct Node;
}  // namespace ir

/// The line of the user's program that an error is reported at. That program need not be C++.
struct Where {
  Where() = default;
  Where(std::string file, std::uint32_t line, std::uint32_t column = 0)
      : file_(std::move(file)), line_(line), column_(column) {}
  Where(const std::source_location& place)
      : Where(place.file_name(), place.line(), place.column()) {}

  static Where current(std::source_location place = std::source_location::current()) {
    return place;
  }

  const char* file_name() const { return file_.c_str(); }
  std::uint32_t line() const { return line_; }
  std::uint32_t column() const { return column_; }

 private:
  std::string file_;
  std::uint32_t line_ = 0;
  std::uint32_t column_ = 0;
};

/// A scalar expression. It is evaluated where a statement uses it, so it sees the stores that
/// precede that statement; `Builder::let` evaluates it on the spot. Arithmetic converts its
/// operands as C does, except that half and bfloat compute in float.
class ANYMETAL_API Value {
 public:
  Value() : Value(0) {}
  Value(double number);

  template <std::integral T>
  Value(T number) : Value(type_of<T>(), static_cast<std::int64_t>(number)) {}

  DataType type() const;

  // For the compiler; ir::Node is not public.
  explicit Value(std::shared_ptr<const ir::Node> node) : node_(std::move(node)) {}
  const ir::Node* operator->() const { return node_.get(); }

 private:
  Value(DataType type, std::int64_t number);

  template <typename T>
  static constexpr DataType type_of() {
    if constexpr (std::same_as<T, bool>) {
      return DataType::Bool;
    } else if constexpr (sizeof(T) == 8) {
      return std::is_signed_v<T> ? DataType::Int64 : DataType::UInt64;
    } else {
      return sizeof(T) < 4 || std::is_signed_v<T> ? DataType::Int32 : DataType::UInt32;
    }
  }

  std::shared_ptr<const ir::Node> node_;
};

ANYMETAL_API Value operator+(const Value& a, const Value& b);
ANYMETAL_API Value operator-(const Value& a, const Value& b);
ANYMETAL_API Value operator*(const Value& a, const Value& b);
ANYMETAL_API Value operator/(const Value& a, const Value& b);
ANYMETAL_API Value operator%(const Value& a, const Value& b);
ANYMETAL_API Value operator&(const Value& a, const Value& b);
ANYMETAL_API Value operator|(const Value& a, const Value& b);
ANYMETAL_API Value operator^(const Value& a, const Value& b);
ANYMETAL_API Value operator<<(const Value& a, const Value& b);
ANYMETAL_API Value operator>>(const Value& a, const Value& b);
ANYMETAL_API Value operator<(const Value& a, const Value& b);
ANYMETAL_API Value operator<=(const Value& a, const Value& b);
ANYMETAL_API Value operator>(const Value& a, const Value& b);
ANYMETAL_API Value operator>=(const Value& a, const Value& b);
ANYMETAL_API Value operator==(const Value& a, const Value& b);
ANYMETAL_API Value operator!=(const Value& a, const Value& b);
ANYMETAL_API Value operator&&(const Value& a, const Value& b);
ANYMETAL_API Value operator||(const Value& a, const Value& b);
ANYMETAL_API Value operator-(const Value& a);
ANYMETAL_API Value operator!(const Value& a);

/// Converts the value.
ANYMETAL_API Value cast(DataType type, const Value& x);

/// Reads the bits as another type of the same size.
ANYMETAL_API Value as_type(DataType type, const Value& x);

/// `condition ? a : b`.
ANYMETAL_API Value where(const Value& condition, const Value& a, const Value& b);

/// `a / b` rounded up, for integers that are not negative.
ANYMETAL_API Value ceil_div(const Value& a, const Value& b);

/// Python's `a // b` and `a % b`: the quotient is rounded down, and the rest has the sign of `b`.
ANYMETAL_API Value floor_div(const Value& a, const Value& b);
ANYMETAL_API Value modulo(const Value& a, const Value& b);

/// Any function of Metal's that has no effects, such as "precise::atan2", with this type of result.
ANYMETAL_API Value call_metal(std::string_view function, DataType type,
                              const std::vector<Value>& arguments);

// MSL's functions of the same names.
ANYMETAL_API Value min(const Value& a, const Value& b);
ANYMETAL_API Value max(const Value& a, const Value& b);
ANYMETAL_API Value abs(const Value& x);
ANYMETAL_API Value floor(const Value& x);
ANYMETAL_API Value rint(const Value& x);
ANYMETAL_API Value sqrt(const Value& x);
ANYMETAL_API Value rsqrt(const Value& x);
ANYMETAL_API Value exp(const Value& x);
ANYMETAL_API Value exp2(const Value& x);
ANYMETAL_API Value log(const Value& x);
ANYMETAL_API Value log2(const Value& x);
ANYMETAL_API Value sin(const Value& x);
ANYMETAL_API Value cos(const Value& x);
ANYMETAL_API Value tanh(const Value& x);
ANYMETAL_API Value pow(const Value& x, const Value& y);
ANYMETAL_API Value fma(const Value& a, const Value& b, const Value& c);

}  // namespace anymetal::tile
