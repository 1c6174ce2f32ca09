#pragma once

#include <llvm/IR/Module.h>

namespace anymetal::backend::cpu {

/// Where the two halves of a SIMD group each multiply by a number of their own, finishes the
/// multiply-add of one before it reads the other's. The code generator would hold both numbers at
/// once, and so spill in a loop whose sums fill the registers.
void halve_sums(llvm::Module& module);

}  // namespace anymetal::backend::cpu
