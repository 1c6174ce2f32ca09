#include "kernels/gemm/lanes_plan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "support/rounding.h"

namespace anymetal::kernels {
namespace {

using Method = LanesPlan::Method;

constexpr std::int64_t kStrip = 6;

/// A split or a run starts at a multiple of this, and so on a line of any cache.
constexpr std::int64_t kDepthStep = 32;

/// Floats that may well be in a near cache already.
constexpr std::int64_t kCached = 1 << 18;

// Costs, in multiply-adds.
constexpr double kPackingOfB = 12;  ///< For each element,
constexpr double kTurningOfB = 24;  ///< or if it is transposed.
constexpr double kReadingOfA = 8;
constexpr double kJoin = 500e3;  ///< For the dispatch that adds up the splits,
constexpr double kPart = 100;    ///< and each sum that it reads.

/// The largest block of B that a threadgroup takes at once.
struct Block {
  Method method;
  std::int64_t columns;
  std::int64_t run;
};

Block block_for(const DeviceInfo& device, const GemmSize& size) {
  // Few rows would not repay the packing of B.
  if (size.is_b_transposed) {
    // Dot products end in sums across the lanes, so their rows must be long.
    const std::int64_t most_rows =
        std::min<std::int64_t>(device.many_registers ? 18 : 4, size.k / 32);
    if (!size.is_a_transposed && size.m <= most_rows) {
      return {Method::Dots, 512, 2048};
    }
  } else if (size.m == 1) {
    return {Method::OneRow, 4096, size.k};
  } else if (size.n <= 256 && size.m <= 64) {
    return {Method::InPlace, 256, size.n <= 128 ? 256 : 128};
  } else if (size.m <= 18) {
    // The fewer the rows, the more memory bounds it, which is read fastest in few long streams.
    const bool is_streamed = size.m <= 8 && size.n * size.k > kCached;
    return is_streamed ? Block{Method::InPlace, 4096, 16} : Block{Method::InPlace, 1024, 64};
  } else if (size.m <= 64) {
    // A block stays in the nearest cache. A narrow panel in place uses too little of each page.
    return !device.many_registers && size.m <= 30
               ? Block{Method::InPlace, 256, 64}
               : Block{device.many_registers ? Method::InPlace : Method::Packed, 64, 128};
  }
  // Long runs save loads and stores of the sums. Processors with fewer registers have less cache.
  const std::int64_t floats = LanesPlan::kPacked / (device.many_registers ? 1 : 2);
  // A narrow B is one block, so that A is read once.
  const std::int64_t longest = floats / (size.n > 64 && size.n <= 128 ? 128 : 64);
  const std::int64_t run =
      std::clamp<std::int64_t>(std::bit_ceil<std::uint64_t>(size.k), floats / 256, longest);
  return {Method::Packed, floats / run, run};
}

/// The size of so many equal parts, in multiples of `step`.
std::int64_t part_of(std::int64_t whole, std::int64_t parts, std::int64_t step) {
  return ceil_div(whole, parts * step) * step;
}

double time_of(const GemmSize& size, const LanesPlan& plan, std::int64_t units) {
  const std::int64_t groups =
      size.count * ceil_div(size.m, plan.rows) * ceil_div(size.n, plan.columns) * plan.splits;
  const auto real = [](std::int64_t n) { return static_cast<double>(n); };
  const double rows = real(std::min(plan.rows, size.m));
  const double columns = real(std::min(plan.columns, round_up(size.n, 16)));
  const double packing = size.is_b_transposed ? kTurningOfB : kPackingOfB;
  const double each = real(plan.depth) * ((rows + packing) * columns + kReadingOfA * rows);
  const double parts = real(size.count * size.m * size.n * plan.splits) / real(units);
  return real(ceil_div(groups, units)) * each + (plan.splits > 1 ? kJoin + kPart * parts : 0);
}

}  // namespace

LanesPlan plan_in_lanes(const DeviceInfo& device, const GemmSize& size) {
  const Block block = block_for(device, size);
  const std::int64_t units = device.compute_units;
  const std::int64_t panel = block.method == Method::Dots     ? 4
                             : block.method == Method::OneRow ? 32
                                                              : panel_width(device);
  const std::int64_t fewest_across = ceil_div(size.n, block.columns);
  const std::int64_t most_down = block.method == Method::Packed ? ceil_div(size.m, kStrip) : 1;
  LanesPlan best{};
  double least = INFINITY;
  const auto consider = [&](std::int64_t down, std::int64_t across, std::int64_t splits) {
    LanesPlan plan = {.method = block.method,
                      .rows = part_of(size.m, down, kStrip),
                      .columns = part_of(size.n, across, panel),
                      .depth = std::min(part_of(size.k, splits, kDepthStep), size.k)};
    plan.splits = ceil_div(size.k, plan.depth);
    if (const double time = time_of(size, plan, units); time < least) {
      best = plan;
      least = time;
    }
  };
  // Compute units that would idle in the last round can have narrower tiles, lower ones or splits.
  for (std::int64_t down = 1; down <= std::min(most_down, units); down *= 2) {
    const std::int64_t lines = size.count * down;
    consider(down, fewest_across, 1);
    consider(down, round_up(fewest_across, units / std::gcd(units, lines)), 1);
    consider(down, std::max(round_up(lines * fewest_across, units) / lines, fewest_across), 1);
    if (2 * lines * fewest_across <= units) {
      consider(down, fewest_across, units / (lines * fewest_across));
    } else if (units > 1) {
      consider(down, fewest_across, 2);
    }
  }
  const std::int64_t runs = ceil_div(best.depth, block.run);
  best.run = std::min(part_of(best.depth, runs, kDepthStep), block.run);
  return best;
}

}  // namespace anymetal::kernels
