#pragma once

#include "kernels/matrices.h"

/// \file
/// The matrix product of all the libraries: gemm_plan.h divides the work, and gemm_programs.h has
/// the kernels.

namespace anymetal::kernels {

/// `c = alpha * a * b + beta * c + add` for each matrix of `c`, summed in float. Any view will do,
/// and an empty one too, but `c` shares no element with the others. It has real floats, of any
/// width. Operands are converted to float first unless both have one type of float.
struct Gemm {
  Matrices a;
  Matrices b;
  Matrices c;
  float alpha = 1;
  float beta = 0;  ///< With 0, `c` is not read.
  /// Optional if k is not 0 and `c` is not transposed, and of its type: a contiguous row, or all of
  /// the only result's.
  Buffer add;
  bool adds_one_row = false;  ///< Which of the two.
  /// Only the lower triangle of `c` is wanted: a cell above it may be computed or left alone.
  bool is_lower = false;
};

/// Encodes one dispatch, or a few with copies and splits.
void encode(Gemm gemm, const Encoder& encoder);

}  // namespace anymetal::kernels
