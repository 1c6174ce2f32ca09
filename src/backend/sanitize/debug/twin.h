#pragma once

#include <string_view>

#include "backend/sanitize/debug/variables.h"

namespace anymetal::backend::sanitize::debug {

/// Adds the twin of window.h, and moves the step function's debug information there. It traps once
/// its parameters are set, and after each site that had a finding. Throws CompileError for a kernel
/// without source locations.
void add_twin(llvm::Function& step, llvm::ArrayRef<PlacedVariable> variables,
              std::string_view kernel);

}  // namespace anymetal::backend::sanitize::debug
