#pragma once

#include <array>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "anymetal/array/array.h"

namespace anymetal {

/// A set of element types.
struct TypeSet {
  std::uint32_t bits = 0;

  constexpr TypeSet() = default;
  constexpr TypeSet(std::initializer_list<DType> types) {
    for (const DType type : types) {
      bits |= 1U << (2 * static_cast<int>(type.scalar) + static_cast<int>(type.is_complex));
    }
  }

  constexpr bool contains(DType type) const { return (bits & TypeSet{type}.bits) != 0; }

  friend constexpr TypeSet operator|(TypeSet a, TypeSet b) {
    a.bits |= b.bits;
    return a;
  }
};

inline constexpr TypeSet kBool = {bool_}, kUInt64 = {uint64}, kFloat32 = {float32};
inline constexpr TypeSet kIntegers = {int8, uint8, int16, uint16, int32, uint32, int64, uint64};
inline constexpr TypeSet kFloats = {float16, bfloat16, float32};
inline constexpr TypeSet kComplex = {complex32, complex64};
inline constexpr TypeSet kInexact = kFloats | kComplex, kRealNumbers = kIntegers | kFloats;
inline constexpr TypeSet kNumbers = kIntegers | kInexact, kOrdered = kBool | kRealNumbers;
inline constexpr TypeSet kAllTypes = kBool | kNumbers;

/// The type of an operator's result, from the type in which its operands meet.
enum class ResultRule {
  Same,
  Float,     ///< Bools and integers become float32 first.
  Bool,      ///< A comparison or a test.
  Real,      ///< A complex type gives that of its parts.
  Selected,  ///< The first operand is a condition, and has no say.
};

struct OperatorDefinition {
  std::string name;
  /// MSL that defines `struct <name>_functor`. Its call operator takes the operands, and then any
  /// alpha, all of one type: float for half and bfloat, and `Complex` for both complex types.
  std::string source;
  int arity = 1;  ///< From 1 to 4.
  TypeSet types = kFloats;
  ResultRule result = ResultRule::Same;
  std::optional<Scalar> alpha;  ///< Its default, if the functor takes one.
};

/// An array or a number, borrowed for one call.
struct Operand {
  const Array* array = nullptr;
  Scalar number;

  Operand(const Array& array) : array(&array) {}
  template <std::convertible_to<Scalar> T>
  Operand(const T& number) : number(number) {}
};

struct OperatorOptions {
  std::optional<Scalar> alpha;
  Array out;  ///< Receives the result, and is returned. It may overlap the operands in any way.
};

/// An elementwise operator in the registry. It broadcasts, promotes and fuses with others.
class ANYMETAL_API Operator {
 public:
  /// Registers an operator, in place of an earlier one of the user's with that name. Throws
  /// CompileError if the functor does not compile for each of its types.
  static Operator define(OperatorDefinition definition);

  /// Throws Error, with near names, if there is none.
  static Operator named(std::string_view name);

  /// The built-in operators, then the user's.
  static std::vector<Operator> all();

  const OperatorDefinition& definition() const { return *definition_; }

  /// The type of the result for operands that meet in this type; none if it is not supported.
  std::optional<DType> result_for(DType type) const;

  Array apply(std::span<const Operand> operands, const OperatorOptions& options = {}) const;

  Array operator()(std::initializer_list<Operand> operands, const OperatorOptions& options) const {
    return apply(operands, options);
  }

  template <std::convertible_to<Operand>... Operands>
  Array operator()(const Operands&... operands) const {
    return apply(std::array<Operand, sizeof...(Operands)>{operands...});
  }

 private:
  friend struct array::Access;
  explicit Operator(const OperatorDefinition* definition) : definition_(definition) {}

  const OperatorDefinition* definition_;
};

#define ANYMETAL_OPERANDS_1 const Operand& x
#define ANYMETAL_OPERANDS_2 const Operand &x, const Operand &y
#define ANYMETAL_OPERANDS_3 const Operand &x, const Operand &y, const Operand &z
#define ANYMETAL_OPERATOR(name, arity, ...) \
  ANYMETAL_API Array name(ANYMETAL_OPERANDS_##arity, const Array& out = {});
#define ANYMETAL_ALPHA_OPERATOR(name, usual, ...) \
  ANYMETAL_API Array name(const Operand& x, const Scalar& alpha = (usual), const Array& out = {});
#include "anymetal/array/operators.def"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are an operator and a name.
#define ANYMETAL_INFIX(symbol, name) \
  inline Array operator symbol(const Operand& x, const Operand& y) { return name(x, y); }
#define ANYMETAL_COMPOUND(symbol, name) \
  ANYMETAL_INFIX(symbol, name)          \
  inline Array operator symbol## = (const Array& x, const Operand& y) { return name(x, y, x); }
// NOLINTEND(bugprone-macro-parentheses)
ANYMETAL_COMPOUND(+, add)
ANYMETAL_COMPOUND(-, subtract)
ANYMETAL_COMPOUND(*, multiply)
ANYMETAL_COMPOUND(/, divide)
ANYMETAL_COMPOUND(%, remainder)
ANYMETAL_COMPOUND(&, bitwise_and)
ANYMETAL_COMPOUND(|, bitwise_or)
ANYMETAL_COMPOUND(^, bitwise_xor)
ANYMETAL_COMPOUND(<<, bitwise_left_shift)
ANYMETAL_COMPOUND(>>, bitwise_right_shift)
ANYMETAL_INFIX(==, equal)
ANYMETAL_INFIX(!=, not_equal)
ANYMETAL_INFIX(<, less)
ANYMETAL_INFIX(<=, less_equal)
ANYMETAL_INFIX(>, greater)
ANYMETAL_INFIX(>=, greater_equal)
ANYMETAL_INFIX(&&, logical_and)
ANYMETAL_INFIX(||, logical_or)
#undef ANYMETAL_COMPOUND
#undef ANYMETAL_INFIX
inline Array operator-(const Array& x) { return negative(x); }
inline Array operator~(const Array& x) { return bitwise_invert(x); }
inline Array operator!(const Array& x) { return logical_not(x); }

/// Writes the source, broadcast and converted, into the elements of `to`. The two may overlap.
ANYMETAL_API void assign(const Array& to, const Operand& source);

/// Some axes of an array; by default all. Negative ones count from the end.
struct Axes {
  std::optional<Shape> chosen;

  Axes() = default;
  Axes(int axis) : chosen(Shape{axis}) {}
  Axes(std::initializer_list<std::int64_t> axes) : chosen(axes) {}
  Axes(const Shape& axes) : chosen(axes) {}
};

/// Folds the axes with an operator of two operands, which must be associative and commutative, and
/// leave any value as it is when the other is `identity`. A pending `x` is computed on the way.
ANYMETAL_API Array reduce(const Array& x, const Operator& combine, const Scalar& identity,
                          const Axes& axis = {}, bool keepdims = false);

/// A function that applies elementwise operators, and nothing else, to its arguments.
using ArrayFunction = std::function<Array(std::span<const Array>)>;

/// `map` and `map_reduce`, for a number of arrays that is only known at run time.
ANYMETAL_API Array map_arrays(const ArrayFunction& function, std::span<const Array> arrays);
ANYMETAL_API Array map_reduce_arrays(const ArrayFunction& function, const ArrayFunction& combine,
                                     const Scalar& identity, std::span<const Array> arrays,
                                     const Axes& axis = {}, bool keepdims = false);

namespace array {

template <std::size_t N, typename Function>
ArrayFunction spread(Function& function) {
  return [&function](std::span<const Array> arrays) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) -> Array {
      return function(arrays[I]...);
    }(std::make_index_sequence<N>());
  };
}

}  // namespace array

/// Applies a generic lambda to the elements of the arrays, in one kernel. The lambda is called
/// once, on arrays, so it chooses with `where` and not with `if`.
template <typename Function, std::same_as<Array>... Arrays>
Array map(Function function, const Arrays&... arrays) {
  return map_arrays(array::spread<sizeof...(Arrays)>(function), std::array{arrays...});
}

/// `reduce` of `map`, without the array in between. `combine` is a lambda too, or an Operator.
template <typename Function, typename Combine, std::same_as<Array>... Arrays>
Array map_reduce(Function function, Combine combine, const Scalar& identity, const Axes& axis,
                 const Arrays&... arrays) {
  return map_reduce_arrays(array::spread<sizeof...(Arrays)>(function), array::spread<2>(combine),
                           identity, std::array{arrays...}, axis);
}

}  // namespace anymetal
