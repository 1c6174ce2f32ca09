#pragma once

#include <llvm/IR/Module.h>

#include "frontend/lower/reporter.h"

namespace anymetal::frontend::air {

/// Replaces each call of an `air.*` function that we have with the same operation of our standard
/// library, inlined as it would be in source. <detail/air.h> says which operation that is.
void define_intrinsics(llvm::Module& module);

/// Reports each `air.*` function that is still called, by its name.
void refuse_other_intrinsics(const llvm::Module& module, Reporter& reporter);

}  // namespace anymetal::frontend::air
