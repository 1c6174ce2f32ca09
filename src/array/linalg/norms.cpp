#include <cmath>

#include "array/linalg/operation.h"
#include "array/operator.h"

namespace anymetal::linalg {
namespace {

using namespace array;

/// Of magnitudes, so 0 if there are none.
Array largest(const Array& x, const Axes& axis, bool keepdims) {
  return reduce(x, Operator::named("maximum"), 0, axis, keepdims);
}

/// One pass adds up the squares in two units, as the parts of a complex number: the first for norms
/// from 1e-26 to 1e8, where it overflows, and the second for the rest.
Array euclidean(const Array& x, const Axes& axis, bool keepdims) {
  static const OperatorDefinition kSquares =
      from_expression("squares", 1, kComplex, ResultRule::Same,
                      "Complex(length_squared(float2(x.re, x.im) * 0x1p35f), "
                      "length_squared(float2(x.re, x.im) * 0x1p-66f))");
  static const OperatorDefinition kRoot =
      from_expression("root_of_squares", 1, kComplex, ResultRule::Real,
                      "isinf(x.re) ? sqrt(x.im) * 0x1p66f : sqrt(x.re) * 0x1p-35f");
  std::shared_ptr<Store> squares;
  {
    // Even over shared memory, the squares must not be stored.
    const Tracing tracing;
    squares = Access::store(Access::make(kSquares)(astype(x, complex64)));
  }
  return Access::make(kRoot)(sum(view_of(squares), axis, keepdims));
}

}  // namespace

Array vector_norm(const Array& x, const Axes& axis, bool keepdims, double ord) {
  const AxisSet axes = axes_in("vector_norm", axis, x.ndim());
  if (std::isnan(ord)) {
    fail<OperandError>("vector_norm: ord is NaN; give a number or an infinity");
  }
  // Each reduction computes them anew, so that they are never stored.
  const auto sizes = [&] { return abs(astype(x, working_type(x))); };
  if (ord == 0) {
    return astype(count_nonzero(x, axis, keepdims), float32);
  }
  if (ord == 2) {
    return euclidean(x, axis, keepdims);
  }
  if (ord == 1) {
    return sum(sizes(), axis, keepdims);
  }
  const auto extreme = [&](bool keeps) {
    return ord > 0 ? largest(sizes(), axis, keeps)
                   : reduce(sizes(), Operator::named("minimum"), INFINITY, axis, keeps);
  };
  if (std::isinf(ord)) {
    return extreme(keepdims);
  }
  // In units of the element that counts most, the powers neither overflow nor all vanish.
  static const OperatorDefinition kUnit =
      from_expression("unit", 1, kFloat32, ResultRule::Same, "x > 0 && isfinite(x) ? x : 1.0f");
  const Array unit = Access::make(kUnit)(extreme(true));
  return reshape(pow(sum(pow(sizes() / unit, ord), axis, true), 1 / ord) * unit,
                 reduced_shape(x.shape(), axes, keepdims));
}

Array matrix_norm(const Array& a, MatrixNorm ord, bool keepdims) {
  const Array x = as_matrices("matrix_norm", a);
  if (ord == MatrixNorm::Frobenius) {
    return vector_norm(x, {-2, -1}, keepdims);
  }
  const bool is_smallest = ord == MatrixNorm::SmallestColumnSum ||
                           ord == MatrixNorm::SmallestRowSum ||
                           ord == MatrixNorm::SmallestSingularValue;
  const Array each =
      ord == MatrixNorm::LargestColumnSum || ord == MatrixNorm::SmallestColumnSum ? sum(abs(x), -2)
      : ord == MatrixNorm::LargestRowSum || ord == MatrixNorm::SmallestRowSum     ? sum(abs(x), -1)
                                                                                  : svdvals(x);
  if (is_smallest && each.shape()[-1] == 0) {
    fail<OperandError>("matrix_norm: {} is empty, so nothing in it is the smallest", describe(a));
  }
  const Array norm = ord == MatrixNorm::Nuclear ? sum(each, -1)
                     : is_smallest              ? min(each, -1)
                                                : largest(each, -1, false);
  return keepdims ? reshape(norm, with_axes(norm.shape(), {1, 1})) : norm;
}

}  // namespace anymetal::linalg
