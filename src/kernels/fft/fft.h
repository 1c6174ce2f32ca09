#pragma once

#include <cstdint>

#include "kernels/encoder.h"

namespace anymetal::kernels {

/// The most points of a transform.
inline constexpr std::int64_t kMostFourierPoints = std::int64_t{1} << 28;

/// Discrete Fourier transforms along the middle axis of [outer, n, inner], which is not empty; `n *
/// inner` is at most 2^29. The input and the output are contiguous floats or pairs of floats, and
/// do not overlap.
struct Fourier {
  /// A real signal's spectrum has `n / 2 + 1` elements.
  enum class Kind { Complex, FromReal, ToReal };

  Kind kind = Kind::Complex;
  Buffer input;
  Buffer output;
  std::int64_t outer = 1;
  std::int64_t n = 1;
  std::int64_t inner = 1;
  bool is_inverse = false;  ///< The exponent's sign is +.
  float scale = 1;
};

void encode(const Fourier& fourier, const Encoder& encoder);

/// With fewer columns than this, but more than one, a device is faster on a transposed copy.
std::int64_t fewest_fourier_columns(const DeviceInfo& device);

}  // namespace anymetal::kernels
