#include "backend/sanitize/debug/twin.h"

#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "backend/sanitize/debug/window.h"
#include "backend/sanitize/passes/lowering.h"
#include "support/fail.h"

namespace anymetal::backend::sanitize::debug {
namespace {

using namespace llvm;

/// Rewrites locations as users think of them: the kernel is the outermost function, not the entry
/// that it was inlined into, and what our headers do happens at the line that calls them.
class Locations {
 public:
  /// Null for the entry's own code.
  DILocation* rewrite(const DILocation* location) {
    while (location != nullptr && is_in_stdlib(location->getScope())) {
      location = location->getInlinedAt();
    }
    return location != nullptr ? rebase(*location) : nullptr;
  }

  DISubprogram* kernel() const { return kernel_; }

 private:
  DILocation* rebase(const DILocation& location) {
    if (const auto known = rebased_.find(&location); known != rebased_.end()) {
      return known->second;
    }
    const DILocation* call = location.getInlinedAt();
    if (call == nullptr) {
      return nullptr;
    }
    DILocation* caller = rebase(*call);
    DISubprogram* function = location.getScope()->getSubprogram();
    function->replaceLinkageName(nullptr);  // Debuggers would show it, with Clang's address spaces.
    if (caller == nullptr) {
      if (call->getInlinedAt() != nullptr ||
          function->getName() != call->getScope()->getSubprogram()->getName() ||
          (kernel_ != nullptr && kernel_ != function)) {
        return nullptr;
      }
      kernel_ = function;
    }
    // Two calls on one line are told apart by being distinct nodes.
    LLVMContext& context = location.getContext();
    const unsigned line = location.getLine();
    DILocalScope* scope = location.getScope();
    return rebased_[&location] =
               location.isDistinct()
                   ? DILocation::getDistinct(context, line, location.getColumn(), scope, caller)
                   : DILocation::get(context, line, location.getColumn(), scope, caller);
  }

  DenseMap<const DILocation*, DILocation*> rebased_;
  DISubprogram* kernel_ = nullptr;
};

bool is_pointer(const DIType* type) {
  const auto* derived = dyn_cast_or_null<DIDerivedType>(type);
  return derived != nullptr &&
         (is_contained({dwarf::DW_TAG_pointer_type, dwarf::DW_TAG_reference_type,
                        dwarf::DW_TAG_rvalue_reference_type},
                       derived->getTag()) ||
          is_pointer(derived->getBaseType()));
}

class TwinBuilder {
 public:
  explicit TwinBuilder(Function& step) : builder_(step.getContext()) {
    twin_ = Function::Create(
        FunctionType::get(builder_.getVoidTy(), {builder_.getPtrTy(), builder_.getPtrTy()}, false),
        GlobalValue::ExternalLinkage, kTwinName, step.getParent());
    twin_->setUWTableKind(UWTableKind::Async);
    twin_->addFnAttr("frame-pointer", "all");
    ValueToValueMapTy copies;
    copies[step.getArg(0)] = twin_->getArg(0);
    copies[step.getArg(1)] = builder_.getInt32(0);
    SmallVector<BasicBlock*> blocks;
    for (const BasicBlock& block : step) {
      copies[&block] = blocks.emplace_back(CloneBasicBlock(&block, copies, "", twin_));
    }
    remapInstructionsInBlocks(blocks, copies);
  }

  void build(ArrayRef<PlacedVariable> variables, std::string_view kernel) {
    Instruction* first = locate();
    if (first == nullptr) {
      fail<CompileError>("kernel '{}' has no source lines to step through; give its .metal file",
                         kernel);
    }
    DISubprogram* scope = locations_.kernel();
    twin_->setSubprogram(scope);
    builder_.SetInsertPoint(first);
    builder_.SetCurrentDebugLocation(
        DILocation::get(builder_.getContext(), scope->getLine(), 0, scope));
    trap();
    pause_in_place();
    trap_at_findings();
    declare(variables);
  }

 private:
  Value* in_window(std::size_t offset) {
    return builder_.CreatePtrAdd(twin_->getArg(1), builder_.getInt64(offset));
  }

  /// The store keeps the address after the trap, which is where debuggers stop, within its line.
  void trap() {
    builder_.CreateIntrinsic(Intrinsic::debugtrap, {});
    builder_.CreateStore(builder_.getInt8(0), in_window(offsetof(Window, has_finding)));
  }

  /// Gives every instruction after the prologue a line, so that stepping never leaves the source.
  /// Returns the first of them.
  Instruction* locate() {
    Instruction* first = nullptr;
    for (BasicBlock& block : *twin_) {
      block.getTerminator()->setMetadata(LLVMContext::MD_loop, nullptr);
      DILocation* current = nullptr;
      for (Instruction& instruction : block) {
        instruction.dropDbgRecords();
        DILocation* location = locations_.rewrite(instruction.getDebugLoc().get());
        location = location != nullptr && location->getLine() != 0 ? location : nullptr;
        instruction.setDebugLoc(location);
        current = current != nullptr ? current : location;
      }
      if (first == nullptr) {
        current = nullptr;
      } else if (const BasicBlock* before = block.getSinglePredecessor(); current == nullptr) {
        current = (before != nullptr ? before : block.getPrevNode())->back().getDebugLoc().get();
      }
      for (Instruction& instruction : block) {
        current = instruction.getDebugLoc() ? instruction.getDebugLoc().get() : current;
        instruction.setDebugLoc(current);
        first = first == nullptr && current != nullptr ? &instruction : first;
      }
    }
    return first;
  }

  /// Where the step function returns a point and is later resumed, calls `pause` and goes on.
  void pause_in_place() {
    auto* resume = cast<SwitchInst>(twin_->front().getTerminator());
    for (BasicBlock& block : *twin_) {
      auto* exit = dyn_cast<ReturnInst>(block.getTerminator());
      if (exit == nullptr) {
        continue;
      }
      builder_.SetInsertPoint(exit);
      if (auto* point = cast<ConstantInt>(exit->getReturnValue()); point->isMinusOne()) {
        builder_.CreateRetVoid();
      } else {
        builder_.CreateCall(
            FunctionType::get(builder_.getVoidTy(), {builder_.getPtrTy(), point->getType()}, false),
            builder_.CreateLoad(builder_.getPtrTy(), in_window(offsetof(Window, pause))),
            {twin_->getArg(0), point});
        builder_.CreateBr(resume->findCaseValue(point)->getCaseSuccessor());
      }
      exit->eraseFromParent();
    }
    builder_.SetInsertPoint(resume);
    builder_.CreateBr(resume->getDefaultDest());
    resume->eraseFromParent();
  }

  void trap_at_findings() {
    SmallVector<Instruction*> sites;
    for (Instruction& instruction : instructions(*twin_)) {
      if (const auto* call = dyn_cast<CallInst>(&instruction); call && call->isIndirectCall()) {
        sites.push_back(&instruction);
      }
    }
    // From the end, since a split moves all that follows it.
    for (Instruction* site : reverse(sites)) {
      Instruction* next = site->getNextNode();
      builder_.SetInsertPoint(next);
      builder_.SetCurrentDebugLocation(site->getDebugLoc());
      Value* has_finding = builder_.CreateIsNotNull(
          builder_.CreateLoad(builder_.getInt8Ty(), in_window(offsetof(Window, has_finding))));
      BasicBlock* head = site->getParent();
      Instruction* found = SplitBlockAndInsertIfThen(has_finding, next, false);
      head->back().setDebugLoc(site->getDebugLoc());
      found->setDebugLoc(site->getDebugLoc());
      builder_.SetInsertPoint(found);
      trap();
    }
  }

  void declare(ArrayRef<PlacedVariable> variables) {
    builder_.SetInsertPoint(&twin_->front().front());
    Value* window = builder_.CreateAlloca(builder_.getPtrTy());
    builder_.CreateStore(twin_->getArg(1), window);
    DIBuilder describer(*twin_->getParent());
    DenseSet<std::pair<const DILocalVariable*, const DILocation*>> declared;
    for (const auto& [source, original, address] : variables) {
      const DILocation* location = locations_.rewrite(original);
      if (location == nullptr || !declared.insert({source, location->getInlinedAt()}).second) {
        continue;
      }
      const std::size_t home = offsetof(Window, homes) + object_of(address) * sizeof(Home);
      SmallVector<std::uint64_t> path = {dwarf::DW_OP_deref, dwarf::DW_OP_plus_uconst};
      if (is_pointer(source->getType()) && offset_of(address) == 0) {
        builder_.CreateStore(builder_.getInt8(1), in_window(home + offsetof(Home, is_pointer)));
        path.push_back(home + offsetof(Home, target));
      } else {
        path.append({home + offsetof(Home, data), dwarf::DW_OP_deref, dwarf::DW_OP_plus_uconst,
                     static_cast<std::uint64_t>(offset_of(address))});
      }
      describer.insertDeclare(window, source, describer.createExpression(path), location,
                              builder_.GetInsertPoint());
    }
  }

  IRBuilder<> builder_;
  Function* twin_ = nullptr;
  Locations locations_;
};

}  // namespace

void add_twin(Function& step, ArrayRef<PlacedVariable> variables, std::string_view kernel) {
  TwinBuilder(step).build(variables, kernel);
  stripDebugInfo(step);
}

}  // namespace anymetal::backend::sanitize::debug
