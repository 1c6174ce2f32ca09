#pragma once

#include <llvm/IR/Module.h>

#include "ir/kernel.h"

namespace anymetal::ir {

/// The bytes that the module's threadgroup variables take, one after another.
inline std::size_t static_threadgroup_memory(const llvm::Module& module) {
  std::size_t bytes = 0;
  for (const llvm::GlobalVariable& variable : module.globals()) {
    if (variable.getAddressSpace() == kThreadgroupSpace) {
      bytes = llvm::alignTo(bytes, variable.getAlign().valueOrOne()) +
              module.getDataLayout().getTypeAllocSize(variable.getValueType());
    }
  }
  return bytes;
}

}  // namespace anymetal::ir
