#pragma once

#include <llvm/IR/Module.h>

namespace anymetal::backend::cpu {

/// Freezes the result of each scalar `min` and `max`, as in `x[min(row, last) * stride + k]`.
/// LLVM's strength reduction would otherwise look into it, and compute it again for every access
/// in the loop over `k`. Nothing that optimises may follow.
void make_clamps_opaque(llvm::Module& module);

}  // namespace anymetal::backend::cpu
