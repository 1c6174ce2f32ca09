#pragma once

#include <llvm/IR/Module.h>

namespace anymetal::frontend::air {

/// Moves AIR's generic pointers to space 0 and renames its queries of them, which is how
/// `resolve_generic_pointers` takes both.
void adopt_generic_pointers(llvm::Module& module);

}  // namespace anymetal::frontend::air
