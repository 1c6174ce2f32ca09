#include "array/types.h"

#include <fmt/ranges.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace anymetal {
namespace array {
namespace {

// Byte offsets of the widest element then stay well inside 63 bits.
constexpr std::int64_t kMostElements = std::int64_t{1} << 56;

template <typename T>
T read(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

double from_half(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double value =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) {
    value = fraction == 0 ? INFINITY : NAN;
  }
  return bits >> 15 != 0 ? -value : value;
}

}  // namespace

Kind kind_of(DType type) {
  if (is_floating_point(type.scalar)) {
    return type.is_complex ? Kind::Complex : Kind::Float;
  }
  return type == bool_ ? Kind::Bool : Kind::Integer;
}

Kind kind_of(const Scalar& number) {
  constexpr std::array kKinds = {Kind::Bool, Kind::Integer, Kind::Integer, Kind::Float,
                                 Kind::Complex};
  return kKinds[number.held.index()];
}

DType usual_type(Kind kind) {
  return std::array{bool_, int64, float32, complex64}[static_cast<int>(kind)];
}

std::optional<DType> promote(DType a, DType b) {
  if (a == b || a == bool_) {
    return b;
  }
  if (kind_of(a) < kind_of(b)) {
    std::swap(a, b);
  }
  if (kind_of(b) >= Kind::Float) {
    return DType(a.scalar == b.scalar ? a.scalar : DataType::Float32, a.is_complex);
  }
  if (kind_of(a) != kind_of(b)) {
    return a;
  }
  if (is_signed(a.scalar) == is_signed(b.scalar)) {
    return size_of(a) > size_of(b) ? a : b;
  }
  const auto needs = [](DType type) { return size_of(type) * (is_signed(type.scalar) ? 1 : 2); };
  for (const DType type : {int16, int32, int64}) {
    if (size_of(type) == std::max(needs(a), needs(b))) {
      return type;
    }
  }
  return std::nullopt;
}

DType widened(DType type) {
  return is_floating_point(type.scalar) ? DType(DataType::Float32, type.is_complex) : type;
}

std::string_view msl_name_of(DType type) {
  if (type.is_complex) {
    return type == complex64 ? "Complex" : "HalfComplex";
  }
  return anymetal::msl_name_of(type.scalar);
}

bool holds(DType type, const Scalar& number) {
  if (kind_of(type) != Kind::Integer) {
    return true;
  }
  const int bits = 8 * static_cast<int>(size_of(type)) - (is_signed(type.scalar) ? 1 : 0);
  const std::uint64_t highest = UINT64_MAX >> (64 - bits);
  const std::int64_t lowest = is_signed(type.scalar) ? -static_cast<std::int64_t>(highest) - 1 : 0;
  if (kind_of(number) >= Kind::Float) {
    const double value = std::trunc(number.as<double>());
    return value >= static_cast<double>(lowest) && value < std::ldexp(1.0, bits);
  }
  return number.as<double>() < 0 ? number.as<std::int64_t>() >= lowest
                                 : number.as<std::uint64_t>() <= highest;
}

std::uint64_t encode_number(std::string_view what, const Scalar& number, DType type) {
  const auto value = number.as<std::complex<double>>();
  if (!holds(type, number) ||
      (kind_of(number) == Kind::Complex && !type.is_complex && type != bool_)) {
    fail<OperandError>("{}: {} does not fit in {}; use a type that holds it", what,
                       to_string(number), name_of(type));
  }
  switch (kind_of(type)) {
    case Kind::Bool:
      return value != 0.0 ? 1 : 0;
    case Kind::Integer:
      return value.real() < 0 ? number.as<std::int64_t>() : number.as<std::uint64_t>();
    default:
      return std::bit_cast<std::uint64_t>(
          std::array{static_cast<float>(value.real()), static_cast<float>(value.imag())});
  }
}

Scalar decode_element(const std::byte* bytes, DType type) {
  const std::size_t size = size_of(type.scalar);
  if (type.is_complex) {
    return std::complex(decode_element(bytes, type.scalar).as<double>(),
                        decode_element(bytes + size, type.scalar).as<double>());
  }
  switch (type.scalar) {
    case DataType::Bool:
      return *bytes != std::byte{0};
    case DataType::Float16:
      return from_half(read<std::uint16_t>(bytes));
    case DataType::BFloat16:
      return std::bit_cast<float>(std::uint32_t{read<std::uint16_t>(bytes)} << 16);
    case DataType::Float32:
      return read<float>(bytes);
    default: {
      std::uint64_t bits = 0;
      std::memcpy(&bits, bytes, size);
      const std::size_t spare = 64 - 8 * size;
      return is_signed(type.scalar) ? Scalar(static_cast<std::int64_t>(bits << spare) >> spare)
                                    : Scalar(bits);
    }
  }
}

std::string to_string(const Scalar& number) {
  return std::visit(
      []<typename T>(T value) {
        if constexpr (std::is_arithmetic_v<T>) {
          return fmt::format("{}", value);
        } else {
          return fmt::format("{}{:+}j", value.real(), value.imag());
        }
      },
      number.held);
}

std::string describe(const Operand& operand) {
  return operand.array == nullptr ? to_string(operand.number)
                                  : fmt::format("{} {}", name_of(operand.array->dtype()),
                                                anymetal::to_string(operand.array->shape()));
}

void check_shape(std::string_view what, const Shape& shape) {
  std::int64_t volume = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) {
      fail<OperandError>("{}: the shape {} has a negative extent", what,
                         anymetal::to_string(shape));
    }
    if (__builtin_mul_overflow(volume, std::max<std::int64_t>(extent, 1), &volume) ||
        volume > kMostElements) {
      fail<LimitError>("{}: the shape {} has more than the limit of 2^56 elements", what,
                       anymetal::to_string(shape));
    }
  }
}

Shape row_major_strides(const Shape& shape) {
  Shape strides = shape;
  std::int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

std::optional<Shape> broadcast(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (int axis = -shorter.size(); axis < 0; ++axis) {
    if (result[axis] == 1) {
      result[axis] = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != result[axis]) {
      return std::nullopt;
    }
  }
  return result;
}

int axis_in(std::string_view what, std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail<OutOfRangeError>("{}: there is no axis {} in an array of rank {}", what, axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

AxisSet axes_in(std::string_view what, const Axes& axes, int rank) {
  if (!axes.chosen) {
    return static_cast<AxisSet>((std::uint64_t{1} << rank) - 1);
  }
  AxisSet set = 0;
  for (const std::int64_t given : *axes.chosen) {
    const int axis = axis_in(what, given, rank);
    if (has(set, axis)) {
      fail<OperandError>("{}: axis {} is in {} twice", what, axis,
                         anymetal::to_string(*axes.chosen));
    }
    set |= AxisSet{1} << axis;
  }
  return set;
}

Shape reduced_shape(const Shape& shape, AxisSet axes, bool keepdims) {
  Shape result;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (keepdims || !has(axes, axis)) {
      result.push_back(has(axes, axis) ? 1 : shape[axis]);
    }
  }
  return result;
}

std::int64_t reduced_volume(const Shape& shape, AxisSet axes) {
  return reduced_shape(shape, ~axes, false).volume();
}

}  // namespace array

std::size_t size_of(DType type) { return size_of(type.scalar) * (type.is_complex ? 2 : 1); }

std::string_view name_of(DType type) {
  if (type.is_complex) {
    return type == complex64 ? "complex64" : "complex32";
  }
  return name_of(type.scalar);
}

DType dtype_named(std::string_view name) {
  std::string names;
  for (const DType type : kDTypes) {
    if (name_of(type) == name) {
      return type;
    }
    names += fmt::format("{}{}", names.empty() ? "" : ", ", name_of(type));
  }
  if (name == "float64" || name == "complex128") {
    fail<OperandError>(
        "Metal has no {}; convert the data, as with asarray(x, dtype={}), or keep this part of the "
        "work on the host",
        name, name == "float64" ? "float32" : "complex64");
  }
  fail<OperandError>("arrays cannot hold '{}'; their types are {}", name, names);
}

DType result_type(DType a, DType b) {
  if (const std::optional<DType> type = array::promote(a, b)) {
    return *type;
  }
  fail<OperandError>("no type holds both {} and {}; convert one with astype", name_of(a),
                     name_of(b));
}

Shape::Shape(std::span<const std::int64_t> values) {
  if (values.size() > kMaxRank) {
    fail<LimitError>("{} axes are more than the {} that an array can have", values.size(),
                     kMaxRank);
  }
  if (values.size() > few_.size()) {
    many_.resize(kMaxRank);
  }
  size_ = static_cast<int>(values.size());
  std::ranges::copy(values, begin());
}

void Shape::insert(int place, std::int64_t value) {
  if (size_ == kMaxRank) {
    fail<LimitError>("{} axes are more than the {} that an array can have", size_ + 1, kMaxRank);
  }
  if (many_.empty() && size_ == std::ssize(few_)) {
    many_.resize(kMaxRank);
    std::ranges::copy(few_, many_.begin());
  }
  std::copy_backward(begin() + place, end(), end() + 1);
  begin()[place] = value;
  ++size_;
}

void Shape::erase(int place) {
  std::copy(begin() + place + 1, end(), begin() + place);
  --size_;
}

std::int64_t Shape::volume() const {
  std::uint64_t product = 1;
  for (const std::int64_t value : *this) {
    product *= value;
  }
  return static_cast<std::int64_t>(product);
}

std::string to_string(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape.begin(), shape.end(), ", "),
                     shape.size() == 1 ? "," : "");
}

}  // namespace anymetal
