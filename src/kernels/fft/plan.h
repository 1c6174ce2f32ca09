#pragma once

#include <cstdint>
#include <vector>

#include "anymetal/device_info.h"

/// \file
/// A transform is cut into *passes* through device memory, and a pass into *stages* of butterflies.

namespace anymetal::kernels::fft {

using Factors = std::vector<std::int64_t>;

/// Whether there are butterflies for all of its prime factors.
bool has_butterflies(std::int64_t n);

/// The cheapest length, of at least `2 n - 1`, for the convolution in Bluestein's algorithm.
std::int64_t padded_length(const DeviceInfo& device, std::int64_t n);

/// The lengths of the passes of transforms along the middle axis of [outer, n, inner]. `is_padded`
/// tells that they are Bluestein's, two of which fit in one pass.
Factors passes_for(const DeviceInfo& device, std::int64_t outer, std::int64_t n, std::int64_t inner,
                   bool is_padded);

/// The radices of the stages of one pass.
Factors stages_for(const DeviceInfo& device, std::int64_t length);

}  // namespace anymetal::kernels::fft
