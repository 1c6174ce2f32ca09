#pragma once

#include <llvm/IR/Function.h>

namespace anymetal::backend::cpu {

/// Turns `memcpy`, `memset` and short `memmove`s into loads and stores, which can be widened, and
/// drops the intrinsics that are only hints to the optimiser.
void expand_block_copies(llvm::Function& kernel);

}  // namespace anymetal::backend::cpu
