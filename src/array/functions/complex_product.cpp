#include "array/functions/complex_product.h"

#include "anymetal/array/functions.h"
#include "array/operator.h"

namespace anymetal::array {

bool suits_real_product(const Array& a, const Array& b) {
  constexpr std::int64_t kFewestRows = 4;
  constexpr std::int64_t kFewestCells = 64;
  return a.ndim() > 1 && b.ndim() > 1 && a.size() > 0 && b.size() > 0 &&
         a.shape()[-2] >= kFewestRows && b.shape()[-1] > 1 &&
         a.shape()[-2] * b.shape()[-1] >= kFewestCells;
}

// (x + iy) b = x b + y (ib). Seen as reals, a row of `a` alternates between x and y. So each row of
// `b` is followed by i times itself, and the real product has the result's parts side by side.
Array complex_product(const Array& a, const Array& b) {
  // Multiplying would make NaN of an infinite part.
  static const OperatorDefinition kTimesI =
      from_expression("times_i", 1, kComplex, ResultRule::Same, "Complex(-x.im, x.re)");
  Shape doubled = b.shape();
  doubled[-2] *= 2;
  Shape pairs = b.shape();
  pairs[-1] *= 2;
  const Array rows = allocate(context_of(b), pairs, b.dtype());
  assign(rows.slice(-1, {.stop = b.shape()[-1]}), b);
  assign(rows.slice(-1, {.start = b.shape()[-1]}), Access::make(kTimesI)(b));
  const DType part = a.dtype().scalar;
  return matmul(contiguous(a).view(part), reshape(rows, doubled).view(part)).view(a.dtype());
}

}  // namespace anymetal::array
