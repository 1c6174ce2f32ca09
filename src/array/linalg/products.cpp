#include "anymetal/array/numeric.h"
#include "array/linalg/operation.h"
#include "support/fail.h"

namespace anymetal::linalg {

Array cross(const Array& a, const Array& b, int axis) {
  const ArrayList u = unstack(a, axis);
  const ArrayList v = unstack(b, axis);
  if (u.size() != 3 || v.size() != 3) {
    fail<OperandError>("cross: vectors have 3 elements, not {} and {}", u.size(), v.size());
  }
  const auto part = [&](int i, int j) { return u[i] * v[j] - u[j] * v[i]; };
  return stack({part(1, 2), part(2, 0), part(0, 1)}, axis);
}

Array trace(const Array& a, std::int64_t offset, std::optional<DType> dtype) {
  return sum(diagonal(a, offset, -2, -1), -1, false, dtype);
}

}  // namespace anymetal::linalg
