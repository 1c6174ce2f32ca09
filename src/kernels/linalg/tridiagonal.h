#pragma once

#include "kernels/matrices.h"

/// \file
/// The lowest eigenvalues of real symmetric tridiagonal matrices, ascending. A *band* has two rows:
/// the diagonal, and what follows each of its elements. Its matrix is zero, or has a norm between 1
/// and about its order.

namespace anymetal::kernels::linalg {

struct Spectrum {
  Matrices values;   ///< A row.
  Matrices vectors;  ///< A column for each.
};

/// By bisection, and without vectors.
Spectrum lowest_values(const Encoder& encoder, const Matrices& band, std::int64_t wanted);

/// By divide and conquer.
Spectrum lowest_pairs(const Encoder& encoder, const Matrices& band, std::int64_t wanted);

}  // namespace anymetal::kernels::linalg
