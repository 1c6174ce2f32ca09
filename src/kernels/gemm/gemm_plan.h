#pragma once

#include <cstdint>

#include "anymetal/device_info.h"

namespace anymetal::kernels {

/// What a threadgroup of a matrix product computes.
struct GemmTile {
  int rows;
  int columns;
  int threads;
  bool uses_tensors;  ///< It is one `matmul2d`, and else a loop over 8x8 matrices.
};

/// How a product is divided among threadgroups.
struct GemmPlan {
  GemmTile tile;
  std::int64_t splits;  ///< Threadgroups that share a tile. Another kernel adds up their sums.
  std::int64_t depth;   ///< The values of k that each of them takes.
};

struct GemmSize {
  DataType type;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  std::int64_t count;
  bool is_wide;  ///< Offsets need more than 32 bits.
  bool is_a_transposed = false;
  bool is_b_transposed = false;
};

/// Whether products of this type keep their sums in the lanes that store them; see lanes_plan.h.
bool multiplies_in_lanes(const DeviceInfo& device, DataType type);

/// The plan that a model of the device expects to end soonest.
GemmPlan plan_gemm(const DeviceInfo& device, const GemmSize& size);

}  // namespace anymetal::kernels
