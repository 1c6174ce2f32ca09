#include "backend/sanitize/passes/checks/fillings.h"

#include <llvm/IR/IRBuilder.h>

#include <bit>

#include "backend/sanitize/plan.h"

namespace anymetal::backend::sanitize {

void expose_fillings(llvm::Module& module) {
  llvm::Function* function = module.getFunction("__am_filled_lane");
  if (function == nullptr) {
    return;
  }
  function->deleteBody();
  function->setLinkage(llvm::Function::InternalLinkage);
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(module.getContext(), "", function));
  // With these operations, an undefined filling leaves the lane's own bits defined.
  llvm::Value* flag = builder.CreateShl(
      builder.CreateZExt(function->getArg(1), builder.getInt32Ty()), std::countr_zero(kFillsZeros));
  builder.CreateRet(builder.CreateOr(function->getArg(0), flag));
}

}  // namespace anymetal::backend::sanitize
