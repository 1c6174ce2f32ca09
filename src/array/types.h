#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "anymetal/array/operator.h"
#include "support/fail.h"

/// \file
/// Rules for types, numbers, shapes and axes. `what` names the operation in messages.

namespace anymetal::array {

/// A value of one kind fits in a type of any later one.
enum class Kind { Bool, Integer, Float, Complex };

Kind kind_of(DType type);
Kind kind_of(const Scalar& number);

/// The type that a number gets when nothing else decides.
DType usual_type(Kind kind);

/// The type in which the two meet; none for uint64 and a signed integer.
std::optional<DType> promote(DType a, DType b);

/// The type that kernels compute in: half and bfloat widen to float.
DType widened(DType type);

std::string_view msl_name_of(DType type);

/// Whether an integer type can hold the number. Other types always can.
bool holds(DType type, const Scalar& number);

/// The number as the kernels' `decode` takes it. Throws OperandError unless the type holds it.
std::uint64_t encode_number(std::string_view what, const Scalar& number, DType type);

/// One element from its bytes.
Scalar decode_element(const std::byte* bytes, DType type);

std::string to_string(const Scalar& number);

/// As in "float32 (2, 3)", or the number itself.
std::string describe(const Operand& operand);

/// Throws for a negative extent, or more elements than can be addressed.
void check_shape(std::string_view what, const Shape& shape);

Shape row_major_strides(const Shape& shape);

/// The shape that both broadcast to, if there is one.
std::optional<Shape> broadcast(const Shape& a, const Shape& b);

/// The axis, counted from the front. Throws OutOfRangeError.
int axis_in(std::string_view what, std::int64_t axis, int rank);

/// Bit `n` is set for axis `n`.
using AxisSet = std::uint32_t;

/// Throws OperandError if an axis is there twice.
AxisSet axes_in(std::string_view what, const Axes& axes, int rank);

inline bool has(AxisSet axes, int axis) { return (axes >> axis & 1) != 0; }

/// The shape of a reduction's result.
Shape reduced_shape(const Shape& shape, AxisSet axes, bool keepdims);

/// The number of elements that go into each result of a reduction.
std::int64_t reduced_volume(const Shape& shape, AxisSet axes);

}  // namespace anymetal::array
