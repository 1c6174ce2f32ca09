#pragma once

#include <llvm/IR/Function.h>

namespace anymetal::backend::cuda {

/// Code generation sets a phi's constant before the branch that may lead to it. A guard around a
/// loop of 128 sums would so clear them all, and each further guard again. This gives such edges a
/// block of their own, which only the threads that take them run.
void move_constants_to_edges(llvm::Function& function);

}  // namespace anymetal::backend::cuda
