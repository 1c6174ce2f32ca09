#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "kernels/encoder.h"

/// \file
/// Convolution and pooling over three axes: depth, height and width. Fewer axes are the last ones.
/// No operand is empty, results are contiguous, and one image of each has under 2^31 elements.

namespace anymetal::kernels {

using Extents = std::array<std::int64_t, 3>;

inline std::int64_t volume(const Extents& x) { return x[0] * x[1] * x[2]; }

/// A view of [images, channels, depth, height, width]. Strides count elements; none is negative.
struct Images {
  Buffer buffer;
  DataType type = DataType::Float32;
  std::int64_t count = 1;
  std::int64_t channels = 1;
  Extents extents = {1, 1, 1};
  Extents strides = {extents[1] * extents[2], extents[2], 1};
  std::int64_t channel_stride = volume(extents);
  std::int64_t image_stride = channels * channel_stride;

  bool is_contiguous() const;

  /// At most `number` images, from `first` on.
  Images share(std::int64_t first, std::int64_t number) const;
};

/// Along each axis, place `i` and tap `t` meet at `i * stride + t * dilation - padding`.
struct Window {
  Extents taps = {1, 1, 1};
  Extents stride = {1, 1, 1};
  Extents padding = {0, 0, 0};
  Extents dilation = {1, 1, 1};
};

/// The places are those of `y`, and meet `x`; if it is transposed, the other way round.
struct Convolution {
  Images x;
  /// Contiguous, and of the type of `x`: [outputs, channels of a group, taps], or if transposed
  /// [channels, outputs of a group, taps].
  Buffer weights;
  Buffer bias;  ///< Optional.
  Images y;
  Window window;
  std::int64_t groups = 1;
  bool is_transposed = false;
};

void encode(const Convolution& convolution, const Encoder& encoder);

/// Adaptive windows that are at least this wide are each shared by a SIMD group.
inline constexpr std::int64_t kWideWindow = 8;

struct Pooling {
  enum class Kind { Max, Average };

  Kind kind = Kind::Max;
  Images x;
  Images y;
  Buffer indices;                ///< Optional, for maxima: int64 places, shaped like `y`.
  std::optional<Window> window;  ///< Without one, the extents of `y` divide up those of `x`.
  /// An average counts the taps from this far before `x` to this far after it.
  Extents counted_before = {0, 0, 0};
  Extents counted_after = {0, 0, 0};
  std::int64_t divisor = 0;  ///< Unless it is 0, in place of that count.
  /// Runs backwards: reads `y`, which is contiguous, and any `indices`, and writes `x`.
  bool is_gradient = false;
};

void encode(const Pooling& pooling, const Encoder& encoder);

}  // namespace anymetal::kernels
