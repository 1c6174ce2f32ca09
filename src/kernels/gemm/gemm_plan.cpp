#include "kernels/gemm/gemm_plan.h"
#include "support/rounding.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace anymetal::kernels {
namespace {

/// A split starts at a multiple of this, and so on a line of any cache.
constexpr std::int64_t kDepthStep = 64;

/// The nanoseconds that one compute unit takes. Only their ratios matter.
struct Costs {
  double product;  ///< Of two numbers.
  double load;     ///< Of an element of an operand, from the cache.
  double fetch;    ///< Of one from memory, which happens once.
  double wait;     ///< For each value of k, if the unit has nothing else to do.
  double store;    ///< Of a sum.
  double start;    ///< Of the threadgroups that a unit holds at once.
  double join;     ///< For a dispatch that adds up the splits.
  double part;     ///< For each sum that it reads.
  bool overlaps;   ///< The first four run side by side, so that the longest counts most.
  int held_lines;  ///< The rows and columns of the tiles that a unit holds at once.
  int row_step;    ///< If not 0, a tile's empty rows are skipped, this many at a time.
};

/// Fitted to the times of each tile and split on an H200, over the families of bench/products.py.
constexpr Costs kMatrixUnits = {.product = 0.000266,
                                .load = 0.0195,
                                .fetch = 0.0127,
                                .wait = 2.13,
                                .store = 0.081,
                                .start = 2100,
                                .join = 2470,
                                .part = 0.21,
                                .overlaps = true,
                                .held_lines = 600,
                                .row_step = 0};
constexpr Costs kSmallMatrices = {.product = 0.0015,
                                  .load = 0.05,
                                  .fetch = 0.053,
                                  .wait = 15,
                                  .store = 0.1,
                                  .start = 1750,
                                  .join = 2700,
                                  .part = 0.29,
                                  .overlaps = true,
                                  .held_lines = 512,
                                  .row_step = 0};
constexpr Costs kVectorLanes = {.product = 0.014,
                                .load = 0.2,
                                .fetch = 0,
                                .wait = 0,
                                .store = 1,
                                .start = 200,
                                .join = 20000,
                                .part = 3,
                                .overlaps = false,
                                .held_lines = 0,
                                .row_step = 6};

/// The device's `matmul2d`s, or else the one tile of 8x8 matrices that suits the size.
std::vector<GemmTile> tiles_for(const DeviceInfo& device, const GemmSize& size) {
  std::vector<GemmTile> tiles;
  for (const MatmulTile& tile : device.matmul_tiles) {
    // A tensor's offsets have 32 bits.
    if (tile.type == size.type && !size.is_wide) {
      tiles.push_back(
          {tile.rows, tile.columns, tile.simdgroups * static_cast<int>(device.simd_width), true});
    }
  }
  if (tiles.empty()) {
    const bool is_large =
        !device.vector_lanes && size.type != DataType::Float32 && std::min(size.m, size.n) >= 512;
    const int side = is_large ? 128 : 64;
    tiles.push_back({side, side, 128, false});
  }
  return tiles;
}

std::int64_t tile_count(const GemmSize& size, const GemmTile& tile) {
  return ceil_div(size.m, tile.rows) * ceil_div(size.n, tile.columns) * size.count;
}

/// How much longer a GPU's copy engine takes over lines of this length, which start within a line
/// of its cache or even within a sector. Those of other lengths are padded.
double straddling(std::int64_t length) {
  return length % 64 == 0 || length % 8 != 0 ? 1 : length % 16 == 0 ? 1.33 : 2.08;
}

double time_of(const DeviceInfo& device, const GemmSize& size, const GemmPlan& plan) {
  const GemmTile& tile = plan.tile;
  const Costs& costs = device.vector_lanes ? kVectorLanes
                       : tile.uses_tensors ? kMatrixUnits
                                           : kSmallMatrices;
  const auto real = [](std::int64_t n) { return static_cast<double>(n); };
  const double units = device.compute_units;
  const double groups = real(tile_count(size, tile) * plan.splits);
  const double rounds = std::ceil(groups / units);
  const double waves =
      std::ceil(rounds / real(std::max(costs.held_lines / (tile.rows + tile.columns), 1)));
  const double depth = real(plan.depth);
  const double rows = costs.row_step == 0
                          ? tile.rows
                          : real(ceil_div(size.m, costs.row_step) * costs.row_step) /
                                real(ceil_div(size.m, tile.rows));
  const double lines =
      &costs != &kMatrixUnits
          ? rows + tile.columns
          : std::min(rows, real(size.m)) * straddling(size.is_a_transposed ? size.m : size.k) +
                tile.columns * straddling(size.is_b_transposed ? size.k : size.n);
  double loop = 0;
  for (const double time :
       {rounds * depth * rows * tile.columns * costs.product,
        groups / units * depth * lines * costs.load,
        real(size.m + size.n) * real(size.k) * real(size.count) / units * costs.fetch,
        waves * depth * costs.wait}) {
    loop += costs.overlaps ? time * time * time : time;
  }
  const double sums = real(size.m * size.n * size.count) * real(plan.splits);
  return (costs.overlaps ? std::cbrt(loop) : loop) + waves * costs.start +
         rounds * tile.rows * tile.columns * costs.store +
         (plan.splits > 1 ? costs.join + sums / units * costs.part : 0);
}

}  // namespace

bool multiplies_in_lanes(const DeviceInfo& device, DataType type) {
  return device.vector_lanes && type == DataType::Float32;
}

GemmPlan plan_gemm(const DeviceInfo& device, const GemmSize& size) {
  const std::int64_t steps = ceil_div(size.k, kDepthStep);
  GemmPlan best{};
  double least = INFINITY;
  for (const GemmTile& tile : tiles_for(device, size)) {
    std::int64_t tried = 0;
    // Splits help only to fill the first few rounds, and each round has a largest number of them.
    for (std::int64_t rounds = 0; rounds <= (size.is_wide ? 0 : 4); ++rounds) {
      const std::int64_t splits = std::clamp<std::int64_t>(
          rounds * device.compute_units / tile_count(size, tile), 1, steps);
      if (std::exchange(tried, splits) == splits) {
        continue;
      }
      const std::int64_t depth = std::min(ceil_div(steps, splits) * kDepthStep, size.k);
      const GemmPlan plan = {tile, ceil_div(size.k, depth), depth};
      if (const double time = time_of(device, size, plan); time < least) {
        best = plan;
        least = time;
      }
    }
  }
  return best;
}

}  // namespace anymetal::kernels
