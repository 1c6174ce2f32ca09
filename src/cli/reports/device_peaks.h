#pragma once

#include <string>

namespace anymetal::cli {

/// What a plain copy kernel achieves on a device. 0 means unknown.
struct DevicePeaks {
  double bytes_per_second = 0;  ///< Read and written together.
  double resident_threads = 0;  ///< On one compute unit.
};

/// Takes a fraction of a second, and memory that is larger than the device's caches are likely to
/// be.
DevicePeaks measure_peaks(const std::string& device_name);

}  // namespace anymetal::cli
