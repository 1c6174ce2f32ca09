#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "kernels/convolution/convolution.h"

/// \file
/// The host's side of window.metal, which comes before every kernel in this folder.

namespace anymetal::kernels::convolution {

/// The most elements, or threads, that a kernel numbers with an `int`.
inline constexpr std::int64_t kMostElements = std::int64_t{1} << 30;

inline constexpr std::int64_t kLanes = 32;

/// Divides numbers below 2^31 by a product and a shift.
struct Divisor {
  Divisor(std::int64_t number = 1);

  std::uint32_t value;
  std::uint32_t shift;
  std::uint32_t factor;
};

using Narrow = std::array<std::int32_t, 3>;

Narrow narrow(const Extents& x);

struct Geometry {
  Geometry(const Images& x, const Extents& results, const Window& window);

  std::int64_t image_stride;
  std::int64_t channel_stride;
  Narrow strides;
  Narrow from;  ///< The extents of `x`.
  Narrow to;
  Narrow padding;
  std::int32_t images;
  std::int32_t channels;
};

/// The places that a number stands for: along each axis, then of a channel, and then of an image.
struct Lattice {
  Lattice(const Extents& places, std::int64_t channels)
      : extents{places[0], places[1], places[2]}, channels(channels) {}

  std::array<Divisor, 3> extents;
  Divisor channels;
};

/// A kernel of this folder that is being specialised.
class Variant {
 public:
  Variant(std::string_view file, std::string_view kernel, const Images& x, const Window& window);

  Variant& set(std::string_view name, std::int64_t value);
  Variant& set_type(std::string_view name, DataType type);

  void dispatch(const Encoder& encoder, const Launch& launch, Arguments arguments) const;

  /// With a thread for each place of the lattice, which is the argument `lattice`.
  void dispatch(const Encoder& encoder, const Lattice& lattice, std::int64_t images,
                std::vector<Argument> arguments);

 private:
  std::string_view file_;
  std::string_view kernel_;
  std::string settings_;
};

Size size_3d(std::int64_t x, std::int64_t y = 1, std::int64_t z = 1);

inline Value or_null(const Buffer& buffer) { return buffer ? Value(buffer) : Value(nullptr); }

/// The size of the fewest equal shares of `count` images, with at most `most` of the elements that
/// each image needs. It is at least 1.
std::int64_t share_of(std::int64_t count, std::int64_t each, std::int64_t most = kMostElements);

}  // namespace anymetal::kernels::convolution
