#include "backend/cuda/passes/cold_constants.h"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "backend/cuda/lower/warp.h"

namespace anymetal::backend::cuda {
namespace {

constexpr int kLeastConstants = 24;

}  // namespace

void move_constants_to_edges(llvm::Function& function) {
  for (llvm::BasicBlock* block : llvm::to_vector(llvm::make_pointer_range(function))) {
    for (llvm::BasicBlock* previous : llvm::to_vector(llvm::predecessors(block))) {
      const auto is_constant = [&](const llvm::PHINode& phi) {
        return llvm::isa<llvm::Constant>(phi.getIncomingValueForBlock(previous));
      };
      if (llvm::isa<llvm::BranchInst>(previous->getTerminator()) &&
          previous->getUniqueSuccessor() == nullptr &&
          llvm::count_if(block->phis(), is_constant) >= kLeastConstants) {
        // An empty block would be removed again.
        llvm::IRBuilder<> builder(llvm::SplitEdge(previous, block)->getTerminator());
        inline_ptx(builder, builder.getVoidTy(), "", {});
      }
    }
  }
}

}  // namespace anymetal::backend::cuda
