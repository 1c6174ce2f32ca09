#pragma once

#include <llvm/IR/Module.h>

#include "frontend/lower/reporter.h"

/// \file
/// Apple's compiler leaves tensors to the driver: it calls `air.*_tensor` and `__tensorops_impl_*`
/// with descriptors as arguments, and asks how large each tensor variable is. Those arguments are
/// constants, so each call becomes one of a function written for them in MSL, over the same library
/// that source uses (stdlib/detail/tensor_air.h).

namespace anymetal::frontend::air {

/// Defines the module's tensor calls, and gives its tensor variables their sizes. Reports a
/// function that is not known, a descriptor that is not constant and one that the library refuses.
void define_tensor_calls(llvm::Module& module, Reporter& reporter);

}  // namespace anymetal::frontend::air
