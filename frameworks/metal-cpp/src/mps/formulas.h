#pragma once

#include <cmath>

#include "anymetal/array.h"

/// \file
/// Arithmetic that MPS's kernels and its graphs share. Each result has its first operand's type.

namespace anymetal::mps {

bool is_float(DType type);

/// Halves and bfloats as floats, so that a formula rounds only once.
Array wide(const Array& x);

/// The ends of a real type; for floats, the infinities.
Scalar lowest(DType type);
Scalar highest(DType type);

/// The nearest number that the type has.
Scalar saturated(double number, DType type);

Array log_softmax(const Array& x, int axis);

/// The gradient of a softmax's operand, from that of its result `y`.
Array softmax_gradient(const Array& gradient, const Array& y, int axis);

/// 64 random bits for each element, which takes the next number of the counter.
Array random_bits(const Shape& shape, const Operand& key, const Operand& counter,
                  const Device& device);

/// From `low` up to, and without, `high`.
Array uniform(const Array& bits, double low, double high, DType type);

struct Normal {
  double mean = 0;
  double deviation = 1;
  double low = -INFINITY;
  double high = INFINITY;
};

Array normal(const Array& bits, const Normal& normal, DType type);

}  // namespace anymetal::mps
