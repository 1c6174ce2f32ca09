#pragma once

#include <cstdint>

#include "kernels/matrices.h"

/// \file
/// Factorisations and solves of batches of float or complex matrices. None is empty. Inputs are any
/// views, but only a triangle may be conjugated. Results lie row by row, and share no element with
/// them. `outcomes` get an int32 for each matrix: 0, or the first unfit pivot, counted from 1.

namespace anymetal::kernels {

/// P A = L U with partial pivoting, for any shape. The result has U, and L without its diagonal of
/// ones. A pivot is unfit if it is 0 or NaN; the factors are complete even then.
struct Lu {
  Matrices source;
  Matrices result;
  /// For each matrix one row of min(rows, columns) uint32: row i was swapped with row `pivots[i]`,
  /// in this order and counted from 0.
  Matrices pivots;
  Buffer outcomes;
};

/// A = L L^H, from the lower triangle of A alone. A pivot is unfit unless it is positive and
/// finite, and the factor from there on has no meaning.
struct Cholesky {
  Matrices source;
  Matrices result;
  Buffer outcomes;
};

/// Solves A X = B for a triangular A, of which nothing else is read. `part` speaks of the view, so
/// a transposed lower triangle is an upper one.
struct TriangularSolve {
  Matrices a;
  Part part = Part::Lower;
  bool has_unit_diagonal = false;  ///< Which is then not read.
  Matrices b;
  Matrices x;
  Buffer outcomes;  ///< Optional, for each matrix of `a`. A pivot is unfit if it is 0.
};

/// Solves A X = B, or A^T X = B, with what `Lu` made of a square A. A pivot that names no row
/// swaps nothing.
struct LuSolve {
  Matrices factors;
  Matrices pivots;
  bool is_transposed = false;
  Matrices b;
  Matrices x;
};

/// Sets the bit `kMark` in the outcome of a matrix if `LuSolve` has made an infinity or NaN of a
/// column of B that had none.
struct Overflow {
  static constexpr std::int32_t kMark = 1 << 30;

  Matrices b;
  Matrices x;
  Matrices outcomes;  ///< Of one int32 each.
};

/// Solves L L^H X = B with what `Cholesky` made.
struct CholeskySolve {
  Matrices factor;
  Matrices b;
  Matrices x;
};

void encode(const Lu& lu, const Encoder& encoder);
void encode(const Cholesky& cholesky, const Encoder& encoder);
void encode(const TriangularSolve& solve, const Encoder& encoder);
void encode(const LuSolve& solve, const Encoder& encoder);
void encode(const Overflow& overflow, const Encoder& encoder);
void encode(const CholeskySolve& solve, const Encoder& encoder);

}  // namespace anymetal::kernels
