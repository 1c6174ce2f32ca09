#pragma once

#include "kernels/linalg/linalg.h"

/// \file
/// The operations for many tiny matrices, with a thread for each.

namespace anymetal::kernels::linalg {

/// Whether that is the faster way to this result.
bool is_tiny(const DeviceInfo& device, const Matrices& result);

void factor_tiny(const Encoder& encoder, const Lu& lu);
void factor_tiny(const Encoder& encoder, const Cholesky& cholesky);

/// With `Part::All`, A has the factors of LU, whose `pivots` are given. B may be X.
void solve_tiny(const Encoder& encoder, const TriangularSolve& solve, const Matrices& pivots = {});

}  // namespace anymetal::kernels::linalg
