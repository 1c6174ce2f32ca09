#pragma once

#include <llvm/IR/Module.h>

namespace anymetal::frontend {

/// Turns a function's call to itself into a loop where nothing follows the call. Shipped kernels
/// recurse this way, and LLVM's own pass would first need their variables promoted.
void loop_tail_calls(llvm::Module& module);

}  // namespace anymetal::frontend
