#include "backend/cpu/passes/memory/opaque_clamps.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

namespace anymetal::backend::cpu {

void make_clamps_opaque(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& clamp : instructions(function)) {
      if (llvm::isa<llvm::MinMaxIntrinsic>(clamp) && !clamp.getType()->isVectorTy()) {
        llvm::Value* frozen = llvm::IRBuilder<>(clamp.getNextNode()).CreateFreeze(&clamp);
        clamp.replaceUsesWithIf(frozen, [&](llvm::Use& use) { return use.getUser() != frozen; });
      }
    }
  }
}

}  // namespace anymetal::backend::cpu
