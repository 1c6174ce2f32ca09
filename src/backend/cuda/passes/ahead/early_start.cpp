#include "backend/cuda/passes/ahead/early_start.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "backend/cuda/lower/kernel_entry.h"
#include "backend/cuda/lower/warp.h"
#include "backend/cuda/variant.h"
#include "ir/kernel.h"

namespace anymetal::backend::cuda {
namespace {

using llvm::BasicBlock;
using llvm::Value;

bool may_point_to_buffer(const Value* value) {
  if (!value->getType()->isPointerTy()) {
    return false;
  }
  const Value* object = llvm::getUnderlyingObject(value, /*MaxLookup=*/0);
  return object->getType()->getPointerAddressSpace() != ir::kThreadgroupSpace &&
         !llvm::isa<llvm::AllocaInst>(object) && !is_in_parameters(object);
}

// Ending counts too, or the next kernel would take that for the end of the one before.
bool must_wait(const llvm::Instruction& instruction) {
  if (llvm::isa<llvm::ReturnInst, llvm::FenceInst>(instruction)) {
    return true;
  }
  if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
    if (const auto* text = llvm::dyn_cast<llvm::InlineAsm>(call->getCalledOperand())) {
      return text->getAsmString().contains(".global");
    }
    if (!llvm::isa<llvm::IntrinsicInst>(call)) {
      return true;
    }
  }
  return instruction.mayReadOrWriteMemory() &&
         llvm::any_of(instruction.operand_values(), [](const Value* operand) {
           return !llvm::isa<llvm::Function>(operand) && may_point_to_buffer(operand);
         });
}

void wait_before(llvm::Instruction* place) {
  llvm::IRBuilder<> builder(place);
  inline_ptx(builder, builder.getVoidTy(),
             "griddepcontrol.wait;\n\t@$0 griddepcontrol.launch_dependents;",
             {builder.CreateIsNotNull(header_field(builder, offsetof(LaunchHeader, is_short)))});
}

}  // namespace

void wait_for_earlier_kernel(llvm::Function& kernel) {
  llvm::DenseSet<const BasicBlock*> early;  // No thread has waited at their ends.
  for (BasicBlock* block :
       llvm::to_vector(llvm::ReversePostOrderTraversal<llvm::Function*>(&kernel))) {
    llvm::SmallVector<BasicBlock*> from;
    llvm::copy_if(llvm::predecessors(block), std::back_inserter(from),
                  [&](const BasicBlock* one) { return early.contains(one); });
    if (from.size() < llvm::pred_size(block)) {
      // This starts a loop, or joins a path that has waited.
      if (!from.empty()) {
        wait_before(llvm::SplitBlockPredecessors(block, from, ".wait")->getTerminator());
      }
    } else if (const auto first = llvm::find_if(*block, must_wait); first != block->end()) {
      wait_before(&*first);
    } else {
      early.insert(block);
    }
  }
}

}  // namespace anymetal::backend::cuda
