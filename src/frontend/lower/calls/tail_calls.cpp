#include "frontend/lower/calls/tail_calls.h"

#include <llvm/Analysis/CaptureTracking.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

namespace anymetal::frontend {
namespace {

using llvm::dyn_cast;

// Whether the function returns the call's result and does nothing else. Clang may pass the result
// through a variable or a phi on the way.
bool is_last(const llvm::CallInst& call) {
  llvm::SmallPtrSet<const llvm::Value*, 4> results{&call};
  llvm::SmallPtrSet<const llvm::Value*, 4> holders;
  llvm::SmallPtrSet<const llvm::BasicBlock*, 4> passed;
  const llvm::BasicBlock* from = nullptr;
  for (const llvm::Instruction* next = call.getNextNode();;) {
    if (const auto* exit = dyn_cast<llvm::ReturnInst>(next)) {
      return exit->getReturnValue() == nullptr || results.contains(exit->getReturnValue());
    }
    if (const auto* jump = dyn_cast<llvm::BranchInst>(next)) {
      from = jump->getParent();
      if (jump->isConditional() || !passed.insert(from).second) {
        return false;
      }
      next = &jump->getSuccessor(0)->front();
      continue;
    }
    const auto* store = dyn_cast<llvm::StoreInst>(next);
    const auto* load = dyn_cast<llvm::LoadInst>(next);
    const auto* phi = dyn_cast<llvm::PHINode>(next);
    if (store != nullptr && results.contains(store->getValueOperand()) &&
        llvm::isa<llvm::AllocaInst>(store->getPointerOperand())) {
      holders.insert(store->getPointerOperand());
    } else if ((load != nullptr && holders.contains(load->getPointerOperand())) ||
               (phi != nullptr && results.contains(phi->getIncomingValueForBlock(from)))) {
      results.insert(next);
    } else {
      return false;
    }
    next = next->getNextNode();
  }
}

// All rounds of the loop share one set of variables, so none may be pointed to from another round.
bool lends_a_variable(const llvm::Function& function) {
  return llvm::any_of(function.getEntryBlock(), [](const llvm::Instruction& instruction) {
    return llvm::isa<llvm::AllocaInst>(instruction) &&
           llvm::PointerMayBeCaptured(&instruction, true);
  });
}

// The loop's text is the whole function, so its one back edge stands last but for the return.
llvm::BasicBlock* add_latch(llvm::Function& function, llvm::BasicBlock* header) {
  auto* latch = llvm::BasicBlock::Create(function.getContext(), "again", &function);
  llvm::BranchInst::Create(header, latch);
  for (llvm::BasicBlock* block : llvm::to_vector(llvm::make_pointer_range(function))) {
    if (llvm::isa<llvm::ReturnInst>(block->getTerminator())) {
      block->splitBasicBlock(block->getTerminator())->moveAfter(latch);
    }
  }
  return latch;
}

void make_loop(llvm::Function& function, llvm::ArrayRef<llvm::CallInst*> calls) {
  llvm::BasicBlock& entry = function.getEntryBlock();
  llvm::BasicBlock* header = entry.splitBasicBlock(entry.getFirstNonPHIOrDbgOrAlloca(), "recurse");
  llvm::BasicBlock* latch = add_latch(function, header);
  std::vector<llvm::PHINode*> parameters;
  for (llvm::Argument& argument : function.args()) {
    llvm::Type* type = argument.getType();
    auto* parameter = llvm::PHINode::Create(type, 2, "", header->begin());
    argument.replaceAllUsesWith(parameter);
    parameters.push_back(llvm::PHINode::Create(type, calls.size(), "", latch->begin()));
    parameter->addIncoming(&argument, &entry);
    parameter->addIncoming(parameters.back(), latch);
  }
  for (llvm::CallInst* call : calls) {
    llvm::BasicBlock* block = call->getParent();
    for (const auto& [parameter, value] : llvm::zip(parameters, call->args())) {
      parameter->addIncoming(value, block);
    }
    llvm::changeToUnreachable(call);
    llvm::ReplaceInstWithInst(block->getTerminator(), llvm::BranchInst::Create(latch));
  }
  llvm::EliminateUnreachableBlocks(function);
}

}  // namespace

void loop_tail_calls(llvm::Module& module) {
  for (llvm::Function& function : module) {
    std::vector<llvm::CallInst*> calls;
    for (llvm::User* user : function.users()) {
      auto* call = dyn_cast<llvm::CallInst>(user);
      if (call != nullptr && call->getFunction() == &function &&
          call->getCalledFunction() == &function && is_last(*call)) {
        calls.push_back(call);
      }
    }
    if (!calls.empty() && !lends_a_variable(function)) {
      make_loop(function, calls);
    }
  }
}

}  // namespace anymetal::frontend
