#pragma once

#include <string>

#include "anymetal/tile/program.h"
#include "kernels/gemm/gemm_plan.h"

namespace anymetal::kernels::convolution {

/// Multiplies the weights, a row for each output, by the input, a column for each place. The places
/// are numbered in rows of `pitch`, of which the first `width` are stored.
struct ProductProgram {
  DataType type;
  GemmTile tile;
  /// The input is the images themselves, a row for each channel. Otherwise it is records, and there
  /// is a product for each of several turns.
  bool is_in_place;
  bool is_split;  ///< It stores floats for each split, and all places, for join.metal.
  bool has_bias;

  std::string key() const;
  tile::Program operator()() const;
};

}  // namespace anymetal::kernels::convolution
