#include "anymetal/array/numeric.h"
#include "array/operator.h"

namespace anymetal {

using namespace array;

Array isclose(const Operand& a, const Operand& b, const Tolerance& tolerance) {
  if (a.array == nullptr && b.array == nullptr) {
    fail<OperandError>("isclose: neither {} nor {} is an array; make one with asarray", describe(a),
                       describe(b));
  }
  const DType common = common_type("isclose", std::array{a, b});
  const Array& some = a.array != nullptr ? *a.array : *b.array;
  const auto as = [&](const Operand& operand, DType type) {
    return operand.array != nullptr ? astype(*operand.array, type)
                                    : constant("isclose", context_of(some), operand.number, type);
  };
  if (kind_of(common) < Kind::Float) {
    // The distance is taken exactly, since float32 would make large neighbours equal.
    const DType wide = common == uint64 ? uint64 : int64;
    const Array x = as(a, wide);
    const Array y = as(b, wide);
    const Array distance = astype(maximum(x, y), uint64) - astype(minimum(x, y), uint64);
    return x == y || distance <= abs(astype(y, float32)) * tolerance.rtol + tolerance.atol;
  }
  const Array x = astype(as(a, common), widened(common));
  const Array y = astype(as(b, common), widened(common));
  const Array close =
      x == y || (abs(x - y) <= abs(y) * tolerance.rtol + tolerance.atol && isfinite(y));
  return tolerance.equal_nan ? close || (isnan(x) && isnan(y)) : close;
}

bool allclose(const Operand& a, const Operand& b, const Tolerance& tolerance) {
  return all(isclose(a, b, tolerance)).item().as<bool>();
}

}  // namespace anymetal
