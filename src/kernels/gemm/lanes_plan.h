#pragma once

#include <cstdint>

#include "kernels/gemm/gemm_plan.h"

namespace anymetal::kernels {

/// How a product of floats is divided among the threadgroups of a processor.
struct LanesPlan {
  enum class Method {
    Packed,   ///< A threadgroup copies each run of its columns of B first.
    InPlace,  ///< It reads them where they lie.
    Dots,     ///< So it does with a transposed B, and the lanes lie along k.
    OneRow,   ///< A threadgroup reads its columns of B from top to bottom.
  };

  /// The floats of B that a threadgroup can pack. They suit a second-level cache. In place,
  /// half of them must hold its sums.
  static constexpr std::int64_t kPacked = 1 << 16;

  Method method;
  std::int64_t rows;  ///< Of a threadgroup.
  std::int64_t columns;
  std::int64_t splits;  ///< Threadgroups that share those. Another kernel adds up their sums.
  std::int64_t depth;   ///< The values of k that each of them takes,
  std::int64_t run;     ///< and takes at once.
};

/// The columns whose sums for a strip of rows fill the registers.
inline int panel_width(const DeviceInfo& device) { return device.many_registers ? 64 : 16; }

/// The plan that a model of the processor expects to end soonest.
LanesPlan plan_in_lanes(const DeviceInfo& device, const GemmSize& size);

}  // namespace anymetal::kernels
