#pragma once

#include <llvm/IR/Function.h>

#include "backend/cuda/lower/warp.h"

namespace anymetal::backend::cuda {

/// Tensor cores spread a matrix over the lanes differently from Apple's GPUs, which shows wherever
/// a kernel touches `thread_elements()`. Renumbering the lanes hides that at no cost in
/// instructions, but makes 128-bit accesses slower. So if cells are touched only outside the loops
/// that multiply, this shuffles them into place there and returns the natural order.
LaneOrder settle_matrix_layout(llvm::Function& function, unsigned threads);

}  // namespace anymetal::backend::cuda
