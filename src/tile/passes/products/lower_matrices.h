#pragma once

#include "tile/ir/kernel.h"

namespace anymetal::tile::ir {

/// Turns each Gemm into unrolled loops of `simdgroup_multiply_accumulate`, and the fills and copies
/// that move only whole 8x8 matrices into Metal's functions for them. Any other use of a matrix
/// fragment is left to `distribute`, which goes through `thread_elements()`.
void lower_matrices(Kernel& kernel);

}  // namespace anymetal::tile::ir
