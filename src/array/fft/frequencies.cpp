#include "anymetal/fft.h"
#include "array/store.h"

namespace anymetal::fft {
namespace {

using namespace array;

/// `count` frequencies, which are negative from number `wrap` on.
Array frequencies(std::string_view what, std::int64_t n, double d, const ArrayOptions& options,
                  std::int64_t count, std::int64_t wrap) {
  const DType type = options.dtype.value_or(float32);
  if (n < 1 || d == 0) {
    fail<OperandError>("{}: n is {} and d is {}; n must be at least 1, and d must not be 0", what,
                       n, d);
  }
  if (kind_of(type) != Kind::Float) {
    fail<OperandError>("{}: the type is {}; it must be a real floating-point one", what,
                       name_of(type));
  }
  const Array k = arange(0, count, 1, {.dtype = int64, .device = options.device});
  return copy(astype(where(k < wrap, k, k - n), float32) / (static_cast<double>(n) * d),
              {.dtype = type, .storage = options.storage});
}

Array shifted(std::string_view what, const Array& x, const Axes& axes, int direction) {
  Shape chosen = axes.chosen.value_or(Shape());
  for (int axis = 0; !axes.chosen && axis < x.ndim(); ++axis) {
    chosen.push_back(axis);
  }
  Shape shifts;
  for (const std::int64_t axis : chosen) {
    shifts.push_back(direction * (x.shape()[axis_in(what, axis, x.ndim())] / 2));
  }
  return roll(x, shifts, chosen);
}

}  // namespace

Array fftfreq(std::int64_t n, double d, const ArrayOptions& options) {
  return frequencies("fftfreq", n, d, options, n, n - n / 2);
}

Array rfftfreq(std::int64_t n, double d, const ArrayOptions& options) {
  return frequencies("rfftfreq", n, d, options, n / 2 + 1, n / 2 + 1);
}

Array fftshift(const Array& x, const Axes& axes) { return shifted("fftshift", x, axes, 1); }

Array ifftshift(const Array& x, const Axes& axes) { return shifted("ifftshift", x, axes, -1); }

}  // namespace anymetal::fft
