#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "ir/analysis/access.h"
#include "ir/calls.h"
#include "ir/convergence.h"
#include "ir/intrinsics.h"
#include "ir/kernel.h"
#include "ir/passes.h"
#include "ir/passes/arithmetic.h"
#include "ir/passes/canonicalize.h"
#include "ir/passes/choose_calls.h"
#include "ir/passes/element_alignment.h"
#include "ir/passes/inliner.h"
#include "ir/passes/late_calls.h"
#include "ir/passes/thread_atomics.h"
#include "ir/product_offer.h"
#include "support/fail.h"

namespace anymetal::ir {
namespace {

constexpr std::size_t kMostInstructions = 4'000'000;

llvm::SmallVector<llvm::CallInst*> calls_to_inline(llvm::Function& function) {
  llvm::SmallVector<llvm::CallInst*> calls = calls_in(function);
  llvm::erase_if(calls, [](const llvm::CallInst* call) {
    return stays_a_function(*callee_of(call)) || is_late(*callee_of(call));
  });
  return calls;
}

// Counted before any inlining, so that a kernel which doubles at each level is refused at once.
void check_size(const std::vector<llvm::Function*>& order) {
  llvm::DenseMap<const llvm::Function*, std::size_t> sizes;
  for (llvm::Function* function : order) {
    std::size_t size = function->getInstructionCount();
    for (const llvm::CallInst* call : calls_to_inline(*function)) {
      ensure(sizes.contains(call->getCalledFunction()), "kernel IR is recursive");
      size += sizes.lookup(call->getCalledFunction());
    }
    if (size > kMostInstructions) {
      fail<LimitError>(
          "the kernel has more than {} instructions once its calls are inlined: turn repeated "
          "calls into loops",
          kMostInstructions);
    }
    sizes[function] = size;
  }
}

void promote(llvm::Function& function,
             llvm::function_ref<bool(const llvm::AllocaInst&)> is_chosen) {
  llvm::SmallVector<llvm::AllocaInst*> slots;
  for (llvm::Instruction& instruction : function.getEntryBlock()) {
    auto* slot = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (slot != nullptr && is_chosen(*slot) && llvm::isAllocaPromotable(slot)) {
      slots.push_back(slot);
    }
  }
  if (!slots.empty()) {
    llvm::DominatorTree dominators(function);
    llvm::PromoteMemToReg(slots, dominators);
  }
}

// Promotes what is no variable of the user's, and so of no interest to the sanitizer: the slots in
// which Clang keeps parameters, and the scalars of the standard library.
void promote_slots(llvm::Function& function) {
  const llvm::DISubprogram* source = function.getSubprogram();
  const bool is_ours = source != nullptr && source->getFilename().starts_with(kStdlibDir);
  promote(function, [&](const llvm::AllocaInst& slot) {
    return is_ours || slot.getName().contains(".addr");
  });
}

// An endless loop has to hang, as it does on a GPU, not vanish as C++ would allow.
void allow_endless_loops(llvm::Function& function) {
  function.removeFnAttr(llvm::Attribute::MustProgress);
  function.removeFnAttr(llvm::Attribute::WillReturn);
  for (llvm::BasicBlock& block : function) {
    llvm::Instruction* branch = block.getTerminator();
    if (llvm::MDNode* loop = branch->getMetadata(llvm::LLVMContext::MD_loop)) {
      branch->setMetadata(llvm::LLVMContext::MD_loop,
                          llvm::makePostTransformationMetadata(function.getContext(), loop,
                                                               {"llvm.loop.mustprogress"}, {}));
    }
  }
}

// Folds constants and the branches on them. Blocks merge only with their neighbour in the layout.
void fold(llvm::Function& function) {
  const llvm::SimplifyQuery query = llvm::SimplifyQuery(function.getDataLayout()).getWithoutUndef();
  const auto is_constant = [](const llvm::Value* value) {
    return llvm::isa<llvm::Constant>(value) && !llvm::isa<llvm::UndefValue>(value);
  };
  for (llvm::BasicBlock& block : function) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(block)) {
      llvm::Value* value = nullptr;
      if (llvm::all_of(instruction.operands(), is_constant) &&
          !instruction.mayReadOrWriteMemory()) {
        value = llvm::simplifyInstruction(&instruction, query);
      }
      if (value != nullptr) {
        instruction.replaceAllUsesWith(value);
        instruction.eraseFromParent();
      }
    }
    llvm::ConstantFoldTerminator(&block);
  }
  llvm::EliminateUnreachableBlocks(function);
  for (llvm::BasicBlock& block : llvm::make_early_inc_range(llvm::drop_begin(function))) {
    if (block.getSinglePredecessor() == block.getPrevNode()) {
      llvm::MergeBlockIntoPredecessor(&block);
    }
  }
}

void lower_exits(llvm::Function& entry) {
  const llvm::SmallVector<llvm::CallInst*> exits = calls_of(entry, Intrinsic::Exit);
  for (llvm::Instruction* exit : llvm::reverse(exits)) {
    llvm::changeToUnreachable(exit);
  }
  if (!exits.empty()) {
    llvm::EliminateUnreachableBlocks(entry);
    unify_returns(entry);
  }
}

void erase_unused(llvm::Function& entry) {
  llvm::Module& module = *entry.getParent();
  const llvm::SmallPtrSet<llvm::Function*, 8> reached(llvm::from_range, callees_first(entry));
  for (llvm::Function& function : module) {
    if (!reached.contains(&function) && !function.isDeclaration()) {
      function.deleteBody();
      function.setComdat(nullptr);
    }
  }
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    if (&function != &entry && function.use_empty()) {
      function.eraseFromParent();
    }
  }
}

void normalize(llvm::Function& function, unsigned simd_width) {
  allow_endless_loops(function);
  decline_offers(function);
  lower_thread_atomics(function);
  promote_slots(function);
  define_arithmetic(function);
  for (llvm::CallInst* width : calls_of(function, Intrinsic::SimdWidth)) {
    width->replaceAllUsesWith(llvm::ConstantInt::get(width->getType(), simd_width));
    width->eraseFromParent();
  }
  fold(function);
  close_loops(function);
  unify_returns(function);
}

// Loops that share nothing lose their gates here, so that their iterations can be counted.
void expose_counters(llvm::Function& function) {
  const auto is_shared = [](llvm::Instruction& instruction) {
    return is_cross_lane(&instruction) || polls(instruction) ||
           llvm::any_of(shared_accesses(instruction),
                        [](const SharedAccess& access) { return access.writes; });
  };
  open_gates(function, [&](const llvm::Loop& loop) {
    return llvm::none_of(loop.blocks(),
                         [&](llvm::BasicBlock* block) { return llvm::any_of(*block, is_shared); });
  });
  promote(function, [](const llvm::AllocaInst& /*slot*/) { return true; });
  for (llvm::BasicBlock& block : function) {
    if (block.getSinglePredecessor() != nullptr) {
      llvm::FoldSingleEntryPHINodes(&block);
    }
  }
  summarize(function);
}

void inline_calls(llvm::Function& entry) {
  const std::vector<llvm::Function*> order = callees_first(entry);
  check_size(order);
  for (llvm::Function* function : order) {
    const llvm::SmallVector<llvm::CallInst*> calls = calls_to_inline(*function);
    for (llvm::CallInst* call : calls) {
      inline_in_place(*call);
    }
    if (!calls.empty()) {
      fold(*function);
      tidy_late_copy(*function);
    }
    if (reconsider_call(*function)) {
      check_size(callees_first(entry));
    }
  }
  lower_exits(entry);
  erase_unused(entry);
}

// The copies of late functions get a round of inlining of their own.
bool inline_late_calls(llvm::Function& entry, std::optional<Budget> budget) {
  if (!specialize_late_calls(entry)) {
    return false;
  }
  erase_unused(entry);
  if (budget) {
    for (llvm::Function* function : callees_first(entry)) {
      summarize(*function);
    }
    choose_calls(entry, *budget);
  }
  inline_calls(entry);
  return true;
}

}  // namespace

Passes flattening(Compilation& compilation, unsigned simd_width, std::optional<Budget> budget) {
  Compilation* const c = &compilation;
  const Pass normalise = c->each_function(
      "normalize", [=](llvm::Function& function) { normalize(function, simd_width); });
  const Pass inlining = c->pass("inline", [=] { inline_calls(c->entry()); });
  const Pass late = c->pass("late-calls", [=] { return inline_late_calls(c->entry(), budget); });
  if (!budget) {
    return {normalise, inlining, late};
  }
  return {c->pass("strip-locations", [=] { llvm::StripDebugInfo(c->module()); }),
          normalise,
          c->each_function("element-alignment", align_copies_by_element),
          c->each_function("expose-counters", expose_counters),
          c->pass("choose-calls", [=] { choose_calls(c->entry(), *budget); }),
          inlining,
          late};
}

void flatten(llvm::Function& entry, unsigned simd_width) {
  for (llvm::Function* function : callees_first(entry)) {
    normalize(*function, simd_width);
  }
  inline_calls(entry);
  inline_late_calls(entry, std::nullopt);
}

}  // namespace anymetal::ir
