#pragma once

#include <llvm/IR/Function.h>

#include "backend/cpu/lowering.h"

namespace anymetal::backend::cpu {

/// Moves neighbouring bytes and shorts of a lane as one 32-bit word, with shifts to take it apart
/// or put it together: shifting within lanes is cheaper than shuffling narrow elements across them.
bool merge_narrow_accesses(llvm::Function& kernel, Lowering& lowering);

}  // namespace anymetal::backend::cpu
