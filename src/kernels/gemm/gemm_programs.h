#pragma once

#include <string>

#include "anymetal/tile/program.h"
#include "kernels/gemm/gemm_plan.h"

/// \file
/// The kernels of a matrix product in the tile language. Each struct is all that its
/// code depends on.

namespace anymetal::kernels {

/// What becomes of a sum before it is stored.
struct Finish {
  bool scales;  ///< It is multiplied by `alpha`.
  bool keeps;   ///< `beta` times what was there is added. Then it also `scales`.
  bool adds;

  std::string key() const;
};

/// A threadgroup computes one split of one tile of C.
struct MultiplyProgram {
  DataType type;
  DataType result_type;
  GemmTile tile;
  bool is_a_transposed;
  bool is_b_transposed;
  bool is_aligned;  ///< The rows of C start at multiples of 16 bytes; without tensors, all rows do.
  bool is_wide;
  bool has_vector_lanes;
  bool is_split;  ///< C is then float, with a whole batch for each split.
  bool is_lower;  ///< Tiles above the diagonal are skipped.
  Finish finish;

  /// Whether the lines of an operand's whole batch must be evenly spaced.
  bool needs_runs_of_lines() const { return tile.uses_tensors && !has_vector_lanes; }

  std::string key() const;
  tile::Program operator()() const;
};

/// A thread adds up the splits of one element.
struct JoinProgram {
  static constexpr int kThreads = 128;

  DataType type;
  Finish finish;

  std::string key() const;
  tile::Program operator()() const;
};

/// Copies lines to a stride that is a multiple of 8.
struct PadProgram {
  static constexpr int kThreads = 128;
  static constexpr int kLines = 16;
  static constexpr int kLength = 128;

  DataType type;

  std::string key() const;
  tile::Program operator()() const;
};

}  // namespace anymetal::kernels
