#pragma once

#include "kernels/matrices.h"

namespace anymetal::kernels::linalg {

/// The product Q of the reflectors I - v v^H / d, the first on the left.
struct Reflectors {
  Matrices vectors;   ///< A column for each, with zeros above the diagonal.
  Matrices divisors;  ///< A row.
};

enum class Start {
  Any,
  Diagonal,  ///< Only the diagonal is not zero, so that early columns escape late reflectors.
};

/// `c = Q c`, for a `c` that lies row by row.
void reflect(const Encoder& encoder, const Reflectors& q, const Matrices& c,
             Start start = Start::Any);

/// Leaves R in the upper triangle of `a`, which lies row by row, and gives Q.
Reflectors triangularize(const Encoder& encoder, const Matrices& a);

}  // namespace anymetal::kernels::linalg
