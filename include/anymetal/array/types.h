#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "anymetal/argument.h"
#include "anymetal/data_type.h"
#include "anymetal/error.h"
#include "anymetal/export.h"

namespace anymetal {

/// The shapes, types or devices of an operator's operands do not fit.
class ANYMETAL_API OperandError : public Error {
 public:
  using Error::Error;
};

/// An index or an axis is outside its array.
class ANYMETAL_API OutOfRangeError : public OperandError {
 public:
  using OperandError::OperandError;
};

/// The type of an array's elements: a scalar type of MSL, or a pair of halves or floats.
struct DType {
  DataType scalar = DataType::Float32;
  bool is_complex = false;

  constexpr DType(DataType scalar = DataType::Float32, bool is_complex = false)
      : scalar(scalar), is_complex(is_complex) {}

  friend constexpr bool operator==(DType, DType) = default;
};

inline constexpr DType bool_{DataType::Bool};
inline constexpr DType int8{DataType::Int8}, uint8{DataType::UInt8};
inline constexpr DType int16{DataType::Int16}, uint16{DataType::UInt16};
inline constexpr DType int32{DataType::Int32}, uint32{DataType::UInt32};
inline constexpr DType int64{DataType::Int64}, uint64{DataType::UInt64};
inline constexpr DType float16{DataType::Float16}, bfloat16{DataType::BFloat16};
inline constexpr DType float32{DataType::Float32};
inline constexpr DType complex32{DataType::Float16, true}, complex64{DataType::Float32, true};

inline constexpr std::array kDTypes = {bool_,    int8,    uint8,     int16,    uint16,
                                       int32,    uint32,  int64,     uint64,   float16,
                                       bfloat16, float32, complex32, complex64};

ANYMETAL_API std::size_t size_of(DType type);

/// NumPy's name for the type, or PyTorch's for "complex32".
ANYMETAL_API std::string_view name_of(DType type);

/// The type with this name. Throws OperandError, which for "float64" names the way out.
ANYMETAL_API DType dtype_named(std::string_view name);

/// The type in which the two meet. Throws OperandError for uint64 and a signed integer.
ANYMETAL_API DType result_type(DType a, DType b);

/// The array type that `T` is.
template <typename T>
constexpr DType dtype_of() {
  if constexpr (std::same_as<std::remove_cv_t<T>, std::complex<float>>) {
    return complex64;
  } else {
    static_assert(data_type_of<T>().has_value(), "no array has elements of this type");
    return *data_type_of<T>();
  }
}

inline constexpr int kMaxRank = 32;

/// Extents, strides or axes: up to `kMaxRank` numbers, of which the usual few are held in place.
class ANYMETAL_API Shape {
 public:
  Shape() = default;
  Shape(std::span<const std::int64_t> values);
  Shape(std::initializer_list<std::int64_t> values) : Shape(std::span(values)) {}
  Shape(const std::vector<std::int64_t>& values) : Shape(std::span(values)) {}

  // A move would leave `size_` without its numbers, so there are only copies.
  Shape(const Shape&) = default;
  Shape& operator=(const Shape&) = default;

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::int64_t* begin() { return many_.empty() ? few_.data() : many_.data(); }
  std::int64_t* end() { return begin() + size_; }
  const std::int64_t* begin() const { return many_.empty() ? few_.data() : many_.data(); }
  const std::int64_t* end() const { return begin() + size_; }

  /// A negative place counts from the end.
  std::int64_t& operator[](int place) { return begin()[place < 0 ? place + size_ : place]; }
  std::int64_t operator[](int place) const { return begin()[place < 0 ? place + size_ : place]; }

  /// These throw LimitError past `kMaxRank`.
  void insert(int place, std::int64_t value);
  void push_back(std::int64_t value) { insert(size_, value); }

  void erase(int place);

  /// The product of the numbers.
  std::int64_t volume() const;

  friend bool operator==(const Shape& a, const Shape& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::array<std::int64_t, 8> few_{};
  std::vector<std::int64_t>
      many_;  ///< Empty, or else it has `kMaxRank` places and all the numbers.
  int size_ = 0;
};

/// As Python writes a tuple: "(2, 3)".
ANYMETAL_API std::string to_string(const Shape& shape);

/// A number on the host. Beside an array it takes the array's type, if that is of its kind or
/// above.
struct Scalar {
  std::variant<bool, std::int64_t, std::uint64_t, double, std::complex<double>> held;

  Scalar() = default;
  template <std::same_as<bool> T>
  Scalar(T value) : held(value) {}
  template <std::signed_integral T>
  Scalar(T value) : held(std::int64_t{value}) {}
  template <std::unsigned_integral T>
    requires(!std::same_as<T, bool>)
  Scalar(T value) : held(std::uint64_t{value}) {}
  template <std::floating_point T>
  Scalar(T value) : held(static_cast<double>(value)) {}
  template <std::floating_point T>
  Scalar(std::complex<T> value) : held(std::complex<double>(value)) {}

  /// The number as a `T`; the real part, if `T` is real.
  template <typename T>
  T as() const {
    return std::visit(
        []<typename Held>(Held value) {
          if constexpr (std::is_arithmetic_v<T> && !std::is_arithmetic_v<Held>) {
            return static_cast<T>(value.real());
          } else {
            return static_cast<T>(value);
          }
        },
        held);
  }
};

}  // namespace anymetal
