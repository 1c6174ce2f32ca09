#pragma once

#include <llvm/IR/Function.h>

namespace anymetal::backend::cpu {

/// Clang gives each call a variable of its own for each struct that is passed or returned. At 32
/// lanes a few dozen calls would fill the nearest cache with those. This passes the original where
/// a function only reads its copy, and has the calls of a function share the other variables.
void share_temporaries(llvm::Function& entry);

}  // namespace anymetal::backend::cpu
