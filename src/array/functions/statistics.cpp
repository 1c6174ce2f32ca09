#include <cmath>

#include "anymetal/array/functions.h"
#include "array/kernels.h"
#include "array/operator.h"

/// \file
/// The named reductions and scans.

namespace anymetal {
namespace {

using namespace array;

struct Combiners {
  const OperatorDefinition& add = Operator::named("add").definition();
  const OperatorDefinition& multiply = Operator::named("multiply").definition();
  const OperatorDefinition& maximum = Operator::named("maximum").definition();
  const OperatorDefinition& minimum = Operator::named("minimum").definition();
};

const Combiners& combiners() {
  static const Combiners kCombiners;
  return kCombiners;
}

/// The operand and the type of a sum or a product.
std::pair<Array, DType> summed(const Array& x, std::optional<DType> dtype) {
  if (dtype) {
    return {astype(x, *dtype), *dtype};
  }
  if (kind_of(x.dtype()) >= Kind::Float) {
    return {x, x.dtype()};
  }
  return {x, x.dtype() == bool_ || is_signed(x.dtype().scalar) ? int64 : uint64};
}

Scalar end_of(DType type, bool is_lowest) {
  if (kind_of(type) != Kind::Integer) {
    return type == bool_ ? Scalar(!is_lowest) : Scalar(is_lowest ? -INFINITY : INFINITY);
  }
  const std::size_t spare = 64 - 8 * size_of(type);
  if (is_signed(type.scalar)) {
    return (is_lowest ? INT64_MIN : INT64_MAX) >> spare;
  }
  return is_lowest ? 0 : UINT64_MAX >> spare;
}

AxisSet ordered_axes(std::string_view what, const Array& x, const Axes& axis) {
  const AxisSet axes = axes_in(what, axis, x.ndim());
  if (x.dtype().is_complex) {
    fail<OperandError>("{}: the elements of {} have no order; take abs(x) first", what,
                       describe(x));
  }
  if (reduced_volume(x.shape(), axes) == 0) {
    fail<OperandError>("{}: {} has no elements along the chosen axes", what, describe(x));
  }
  return axes;
}

Array extreme(std::string_view what, const Array& x, AxisSet axes, bool keepdims, bool is_max) {
  return fold_axes(what, x, is_max ? combiners().maximum : combiners().minimum,
                   end_of(x.dtype(), is_max), x.dtype(), axes, keepdims);
}

Array place_of_extreme(std::string_view what, const Array& x, const Axes& axis, bool keepdims,
                       bool is_max) {
  static const OperatorDefinition kRank =
      from_expression("rank", 2, kUInt64, ResultRule::Same, "x << 32 | ~uint(y)");
  const AxisSet axes = ordered_axes(what, x, axis);
  const Shape folded = reduced_shape(x.shape(), ~axes, true);
  const Array places = numbers(context_of(x), folded, row_major_strides(folded));
  const Array keys = order_keys(x, !is_max);
  if (keys.dtype() == uint32 && folded.volume() <= UINT32_MAX) {
    // The key and the place fit in one word, so one pass finds both.
    const Array ranks = Access::make(kRank)(keys, astype(places, uint64));
    return astype(~astype(extreme(what, ranks, axes, keepdims, true), uint32), int64);
  }
  const Array best = extreme(what, keys, axes, true, true);
  return extreme(what, where(keys == best, places, INT64_MAX), axes, keepdims, false);
}

/// The mean, not yet rounded to half or bfloat.
Array wide_mean(std::string_view what, const Array& x, AxisSet axes, bool keepdims, double fewer) {
  const DType type = x.dtype().is_complex ? complex64 : float32;
  const double count = static_cast<double>(reduced_volume(x.shape(), axes)) - fewer;
  return fold_axes(what, x, combiners().add, 0, type, axes, keepdims) / std::max(count, 0.0);
}

Array wide_variance(std::string_view what, const Array& x, const Axes& axis, bool keepdims,
                    double correction) {
  const AxisSet axes = axes_in(what, axis, x.ndim());
  const Array deviation = x - wide_mean(what, x, axes, true, 0).eval();
  return wide_mean(what, square(x.dtype().is_complex ? abs(deviation) : deviation), axes, keepdims,
                   correction);
}

DType inexact(DType type) { return kind_of(type) >= Kind::Float ? type : float32; }

Array cumulative(std::string_view what, const OperatorDefinition& op, int identity, const Array& x,
                 std::optional<int> axis, std::optional<DType> dtype, bool include_initial) {
  if (!axis && x.ndim() > 1) {
    fail<OperandError>("{}: {} has several axes; choose one", what, describe(x));
  }
  const auto [operand, type] = summed(x.ndim() == 0 ? expand_dims(x) : x, dtype);
  const int along = axis_in(what, axis.value_or(0), operand.ndim());
  Array result = scan_axis(what, operand, op, identity, type, along);
  if (!include_initial) {
    return result;
  }
  const Shape slice = reduced_shape(result.shape(), 1U << along, true);
  return concat({constant(what, context_of(x), identity, type, slice), result}, along);
}

}  // namespace

Array sum(const Array& x, const Axes& axis, bool keepdims, std::optional<DType> dtype) {
  const auto [operand, type] = summed(x, dtype);
  return fold_axes("sum", operand, combiners().add, 0, type, axes_in("sum", axis, x.ndim()),
                   keepdims);
}

Array prod(const Array& x, const Axes& axis, bool keepdims, std::optional<DType> dtype) {
  const auto [operand, type] = summed(x, dtype);
  return fold_axes("prod", operand, combiners().multiply, 1, type, axes_in("prod", axis, x.ndim()),
                   keepdims);
}

Array max(const Array& x, const Axes& axis, bool keepdims) {
  return extreme("max", x, ordered_axes("max", x, axis), keepdims, true);
}

Array min(const Array& x, const Axes& axis, bool keepdims) {
  return extreme("min", x, ordered_axes("min", x, axis), keepdims, false);
}

Array all(const Array& x, const Axes& axis, bool keepdims) {
  return extreme("all", astype(x, bool_), axes_in("all", axis, x.ndim()), keepdims, false);
}

Array any(const Array& x, const Axes& axis, bool keepdims) {
  return extreme("any", astype(x, bool_), axes_in("any", axis, x.ndim()), keepdims, true);
}

Array count_nonzero(const Array& x, const Axes& axis, bool keepdims) {
  return sum(astype(x, bool_), axis, keepdims);
}

Array mean(const Array& x, const Axes& axis, bool keepdims) {
  return astype(wide_mean("mean", x, axes_in("mean", axis, x.ndim()), keepdims, 0),
                inexact(x.dtype()));
}

Array var(const Array& x, const Axes& axis, bool keepdims, double correction) {
  return astype(wide_variance("var", x, axis, keepdims, correction), inexact(x.dtype()).scalar);
}

Array stddev(const Array& x, const Axes& axis, bool keepdims, double correction) {
  return astype(sqrt(wide_variance("std", x, axis, keepdims, correction)),
                inexact(x.dtype()).scalar);
}

Array argmax(const Array& x, const Axes& axis, bool keepdims) {
  return place_of_extreme("argmax", x, axis, keepdims, true);
}

Array argmin(const Array& x, const Axes& axis, bool keepdims) {
  return place_of_extreme("argmin", x, axis, keepdims, false);
}

Array cumulative_sum(const Array& x, std::optional<int> axis, std::optional<DType> dtype,
                     bool include_initial) {
  return cumulative("cumulative_sum", combiners().add, 0, x, axis, dtype, include_initial);
}

Array cumulative_prod(const Array& x, std::optional<int> axis, std::optional<DType> dtype,
                      bool include_initial) {
  return cumulative("cumulative_prod", combiners().multiply, 1, x, axis, dtype, include_initial);
}

}  // namespace anymetal
