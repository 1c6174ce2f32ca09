#pragma once

#include "frontend/lower/pointers/pointer_spaces.h"

namespace anymetal::frontend {

/// Gives each generic pointer the type of its space, or a tag if it has several, and converts it
/// wherever those change. The calls that ask for a pointer's space are answered.
void retype_pointers(llvm::Module& module, const PointerSpaces& spaces);

}  // namespace anymetal::frontend
