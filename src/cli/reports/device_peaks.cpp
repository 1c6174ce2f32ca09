#include "cli/reports/device_peaks.h"

#include <algorithm>

#include "anymetal/device.h"
#include "anymetal/error.h"

namespace anymetal::cli {

DevicePeaks measure_peaks(const std::string& device_name) try {
  constexpr int kRuns = 5;
  constexpr std::uint64_t kThreadgroup = 256;
  constexpr std::string_view kSource = R"(
    kernel void copy(const device uint4* from, device uint4* to,
                     uint i [[thread_position_in_grid]]) {
      to[i] = from[i];
    })";
  const Device device = Device::open(device_name);
  if (device.info().finds_hazards) {
    return {};
  }
  const std::size_t length = std::size_t{device.info().unified_memory ? 64U : 512U} << 20;
  const Kernel copy = device.compile(kSource).kernel("copy");
  const Launch launch = {.grid = {length / 16}, .threadgroup = {kThreadgroup}};
  const std::vector<Argument> arguments = {{"from", device.buffer(length, Storage::Private)},
                                           {"to", device.buffer(length, Storage::Private)}};
  DevicePeaks peaks;
  peaks.resident_threads = copy.pipeline(launch, arguments).threadgroups * kThreadgroup;
  for (int run = 0; run < kRuns; ++run) {
    peaks.bytes_per_second =
        std::max(peaks.bytes_per_second, 2.0 * length / copy.run(launch, arguments).seconds);
  }
  return peaks;
} catch (const Error&) {
  return {};  // A device that is full or out of our reach must not cost the user the profile.
}

}  // namespace anymetal::cli
