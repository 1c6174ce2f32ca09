#include "backend/cuda/passes/ahead/early_loader.h"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace anymetal::backend::cuda {

llvm::Value* EarlyLoader::load(const llvm::LoadInst& original, const EarlyLoad& early) {
  llvm::Instruction*& end = branches_[{early.place, early.condition}];
  if (end == nullptr) {
    end = llvm::SplitBlockAndInsertIfThen(early.condition, early.place, false);
  }
  llvm::Instruction* copy = llvm::IRBuilder<>(end).Insert(original.clone());
  copy->setOperand(0, early.pointer);
  copy->setMetadata(kEarlyLoad, llvm::MDNode::get(copy->getContext(), {}));
  llvm::BasicBlock* join = end->getSuccessor(0);
  auto* result = llvm::PHINode::Create(copy->getType(), 2, "", join->begin());
  result->addIncoming(copy, end->getParent());
  result->addIncoming(llvm::UndefValue::get(copy->getType()),
                      end->getParent()->getSinglePredecessor());
  return result;
}

}  // namespace anymetal::backend::cuda
