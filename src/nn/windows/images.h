#pragma once

#include <string>
#include <string_view>

#include "anymetal/nn/convolution.h"
#include "kernels/convolution/convolution.h"
#include "nn/operands.h"

/// \file
/// What convolution and pooling share: their checks, and arrays as the kernels' images.

namespace anymetal::nn {

/// The most that an extent with its padding, a stride, or the span of a window can be.
inline constexpr std::int64_t kMostExtent = (std::int64_t{1} << 30) - 1;

/// Checks a call with windows along `rank` axes. Extents have three, of which those are the last.
class Windows {
 public:
  /// The function is named as in Python: this stem, and then "2d" or the like.
  Windows(std::string_view stem, int rank, const Array& first);
  Windows(const Windows&) = delete;
  Windows& operator=(const Windows&) = delete;
  ~Windows() = default;

  const Operands* operator->() const { return &check_; }
  int rank() const { return rank_; }

  /// The shape of an input or a result with a batch axis, which it may have lacked.
  Shape batched(std::string_view name, Shape shape) const;

  /// An option with a number for each axis, or one for all. The axes that are missing get `least`.
  kernels::Extents option(std::string_view name, const Shape& given, std::int64_t least) const;

  /// The last extents of the shape.
  kernels::Extents extents_of(const Shape& shape) const;

  /// The shape with other channels and extents.
  Shape with(Shape shape, std::int64_t channels, const kernels::Extents& extents) const;

  /// The elements from a window's first tap to its last.
  std::int64_t span(const kernels::Window& window, int axis) const;

  /// How many windows fit in the padded extents. In `ceil_mode` the last may hang over their end.
  kernels::Extents places(const kernels::Extents& extents, const kernels::Window& window,
                          const kernels::Extents& padding_end, bool ceil_mode = false) const;

  /// These need the lock of the array's context. An input is copied if its layout does not suit.
  kernels::Images input(const Array& x) const;
  kernels::Images output(const Array& y) const;

 private:
  kernels::Images view(const Array& x, Buffer buffer) const;

  std::string name_;
  int rank_;
  Operands check_;
};

}  // namespace anymetal::nn
