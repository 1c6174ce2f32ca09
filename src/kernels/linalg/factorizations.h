#pragma once

#include "kernels/matrices.h"

/// \file
/// Orthogonal factorisations and determinants of batches of float or complex matrices. None is
/// empty, and results lie row by row.

namespace anymetal::kernels {

/// From what `Lu` made of square matrices. Each buffer gets a number for each; logarithms are real.
struct Determinant {
  Matrices factors;
  Matrices pivots;
  Buffer values;
  Buffer signs;
  Buffer logarithms;
};

/// A = Q R by Householder's reflectors. R has a real diagonal.
struct Qr {
  Matrices source;
  Matrices q;  ///< Its first columns: at least as many as R needs, or none.
  Matrices r;  ///< As many rows as A has rows or columns, whichever is less, or more.
};

/// A = V diag(values) V^H for a Hermitian A, of which the lower triangle is read.
struct Eigh {
  Matrices source;
  Matrices values;   ///< A row of floats, ascending.
  Matrices vectors;  ///< Or empty.
  Buffer outcomes;   ///< An int32 for each matrix: 1 if it is not finite, and then taken for zero.
};

/// A = U diag(values) V^H for a square A.
struct Svd {
  Matrices source;
  Matrices values;  ///< A row of floats, descending.
  Matrices u;       ///< Or empty, and then `v` too.
  Matrices v;
  Buffer outcomes;  ///< As for Eigh.
};

void encode(const Determinant& determinant, const Encoder& encoder);
void encode(const Qr& qr, const Encoder& encoder);
void encode(const Eigh& eigh, const Encoder& encoder);
void encode(const Svd& svd, const Encoder& encoder);

}  // namespace anymetal::kernels
