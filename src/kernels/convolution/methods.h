#pragma once

#include "kernels/convolution/launch.h"

/// \file
/// The ways to compute a convolution, among which convolution.cpp chooses.

namespace anymetal::kernels::convolution {

/// How the weights lie, and how many a group has.
struct Filter {
  std::int32_t channels;
  std::int32_t outputs;
  std::int32_t group_step;
  std::int32_t output_step;
  std::int32_t channel_step;
  std::int32_t first_tap = 0;
  std::int32_t tap_step = 1;
};

/// A convolution that is not transposed, of weights that lie as the filter says.
struct Problem : Convolution {
  Filter filter;

  /// The products in one sum.
  std::int64_t depth() const { return filter.channels * volume(window.taps); }

  /// Whether the weights of each output are a row, as in a plain convolution.
  bool has_plain_weights() const {
    return filter.tap_step == 1 && filter.output_step == depth() &&
           filter.channel_step == volume(window.taps);
  }
};

/// See weights.metal.
struct Arrangement {
  DataType type;
  bool is_by_channel;
  std::int64_t record;
  std::int64_t records = 1;
};

Buffer arranged_weights(const Problem& problem, const Arrangement& arrangement,
                        const Encoder& encoder);

/// Each encodes nothing, and says so, if its copy of one image would be too large.
[[nodiscard]] bool encode_in_lanes(const Problem& problem, const Encoder& encoder);
[[nodiscard]] bool encode_as_product(const Problem& problem, const Encoder& encoder);

/// The elements of temporaries that a share of the images should stay within. On a processor they
/// are then still in its cache when they are read.
inline std::int64_t temporary_budget(const DeviceInfo& device) {
  return device.vector_lanes ? std::int64_t{device.compute_units} << 18 : std::int64_t{1} << 28;
}

}  // namespace anymetal::kernels::convolution
