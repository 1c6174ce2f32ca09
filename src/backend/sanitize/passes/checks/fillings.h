#pragma once

#include <llvm/IR/Module.h>

namespace anymetal::backend::sanitize {

/// Before flattening: makes each shuffle that fills with zeros add `kFillsZeros` to its lane.
void expose_fillings(llvm::Module& module);

}  // namespace anymetal::backend::sanitize
