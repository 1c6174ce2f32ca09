#pragma once

#include <llvm/IR/Module.h>

#include "frontend/lower/reporter.h"

/// \file
/// Kernel IR has no recursion, yet PyTorch's `gamma` and `log_gamma` call each other. Such calls
/// are unrolled a few levels deep, and one that goes deeper fails like an assertion.

namespace anymetal::frontend {

/// May declare kFailName (failure.h).
void unroll_recursion(llvm::Module& module);

/// Warns of each call that may still go too deep.
void warn_of_recursion(const llvm::Module& module, Reporter& reporter);

}  // namespace anymetal::frontend
