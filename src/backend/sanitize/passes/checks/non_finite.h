#pragma once

#include <llvm/IR/Instructions.h>

namespace anymetal::backend::sanitize {

/// Follows each floating-point operation that the kernel reaches with a check of its result. It
/// runs before inlining, while a math function of ours can still count as one operation.
void add_finite_checks(llvm::Function& kernel);

/// Whether the call is such a check. Its arguments are the result and the operands.
bool is_finite_check(const llvm::CallInst& call);

}  // namespace anymetal::backend::sanitize
