#include "mps/formulas.h"

#include <numbers>

#include "mps/elements.h"

namespace anymetal::mps {

bool is_float(DType type) { return kFloats.contains(type); }

Array wide(const Array& x) { return is_float(x.dtype()) ? astype(x, float32) : x; }

Scalar lowest(DType type) { return saturated(-INFINITY, type); }

Scalar highest(DType type) { return saturated(INFINITY, type); }

Scalar saturated(double number, DType type) {
  if (!kIntegers.contains(type)) {
    return type == bool_ ? Scalar(number != 0 && number != -INFINITY) : Scalar(number);
  }
  const bool has_sign = (data_type_for(type) & MPS::DataTypeSignedBit) != 0;
  const int bits = static_cast<int>(8 * size_of(type)) - (has_sign ? 1 : 0);
  const std::uint64_t most = UINT64_MAX >> (64 - bits);
  if (number >= std::ldexp(1.0, bits)) {
    return most;
  }
  if (number >= 0 || !has_sign || std::isnan(number)) {
    return number >= 0 ? static_cast<std::uint64_t>(number) : 0;
  }
  return static_cast<std::int64_t>(std::max(number, -std::ldexp(1.0, bits)));
}

Array log_softmax(const Array& x, int axis) {
  const Array shifted = wide(x) - wide(max(x, axis, true));
  return astype(shifted - log(sum(exp(shifted), axis, true)), x.dtype());
}

Array softmax_gradient(const Array& gradient, const Array& y, int axis) {
  const Array along = sum(wide(gradient) * wide(y), axis, true);
  return astype(wide(y) * (wide(gradient) - along), gradient.dtype());
}

Array random_bits(const Shape& shape, const Operand& key, const Operand& counter,
                  const Device& device) {
  const Array places = arange(0, checked(shape).volume(), 1, {.dtype = uint64, .device = device});
  return reshape(philox(key, places + counter), shape);
}

Array uniform(const Array& bits, double low, double high, DType type) {
  // No more bits than the type has, so that no fraction rounds up to 1.
  const int digits = type == float32 ? 24 : (type == float16 ? 11 : 8);
  const Array fraction = astype(bits >> (64 - digits), float32) * std::ldexp(1.0, -digits);
  const Array value = astype(fraction * (high - low) + low, type);
  return where(value < high, value, low);
}

Array normal(const Array& bits, const Normal& normal, DType type) {
  // The inverse of the distribution function, between its values at the bounds.
  const double unit = normal.deviation * std::numbers::sqrt2;
  const auto share = [&](double bound) { return std::erf((bound - normal.mean) / unit); };
  const double low = share(normal.low);
  const Array fraction = (astype(bits >> 41, float32) + 0.5) * 0x1p-23;
  const Array level = clip(fraction * (share(normal.high) - low) + low, 0x1p-24 - 1, 1 - 0x1p-24);
  return astype(clip(erfinv(level) * unit + normal.mean, normal.low, normal.high), type);
}

}  // namespace anymetal::mps
