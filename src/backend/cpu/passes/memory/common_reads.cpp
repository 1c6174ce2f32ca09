#include "backend/cpu/passes/memory/common_reads.h"

#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/InstIterator.h>

#include "backend/cpu/lower/widen.h"
#include "ir/analysis/access.h"
#include "ir/analysis/evolution.h"
#include "ir/calls.h"
#include "ir/intrinsics.h"
#include "ir/kernel.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;

bool is_barrier(const Instruction& instruction) {
  return ir::intrinsic_of(&instruction) == ir::Intrinsic::Barrier;
}

class CommonReads {
 public:
  explicit CommonReads(Function& kernel) : evolution_(kernel), post_dominators_(kernel) {}

  /// Whether every SIMD group comes here from a barrier, and reads the same bytes.
  bool is_common(const LoadInst& load) {
    const BasicBlock* block = load.getParent();
    if (!is_same_in_groups(load.getPointerOperand()) ||
        !evolution_.dominators.isReachableFromEntry(block)) {
      return false;
    }
    bool follows_barrier = std::any_of(block->begin(), load.getIterator(), is_barrier);
    while (!follows_barrier && !block->isEntryBlock()) {
      const BasicBlock* above = evolution_.dominators[block]->getIDom()->getBlock();
      if (!post_dominators_.dominates(block, above) && !is_same_in_groups(above->getTerminator())) {
        return false;
      }
      block = above;
      follows_barrier = any_of(*block, is_barrier);
    }
    return follows_barrier;
  }

  /// Yields on each path from the load to a store that may overwrite it before the next barrier.
  void protect(LoadInst& load) {
    const ir::SharedAccess read = ir::shared_accesses(load).front();
    SmallPtrSet<const BasicBlock*, 16> seen;
    SmallVector<Instruction*> starts = {load.getNextNode()};
    while (!starts.empty()) {
      for (Instruction* at = starts.pop_back_val(); at != nullptr && !is_barrier(*at);
           at = at->getNextNode()) {
        if (overwrites(*at, read)) {
          IRBuilder<> builder(outside_loops(at, load));
          ir::call(builder, ir::Intrinsic::Barrier, builder.getVoidTy(),
                   builder.getInt32(SimdGroup::kYielding));
          break;
        }
        if (at->isTerminator()) {
          for (BasicBlock* next : successors(at)) {
            if (seen.insert(next).second) {
              starts.push_back(&next->front());
            }
          }
        }
      }
    }
  }

 private:
  /// Whether a lane gets the same value whichever SIMD group it is in.
  bool is_same_in_groups(const Value* value) {
    SmallPtrSet<const Value*, 16> seen;
    SmallVector<const Value*> work = {value};
    while (!work.empty()) {
      const auto* instruction = dyn_cast<Instruction>(work.pop_back_val());
      if (instruction == nullptr || !seen.insert(instruction).second) {
        continue;
      }
      const auto* load = dyn_cast<LoadInst>(instruction);
      if (isa<PHINode>(instruction) || ir::callee_of(instruction) != nullptr ||
          ir::intrinsic_of(instruction) == ir::Intrinsic::SimdGroup ||
          (load != nullptr && load->getPointerAddressSpace() != ir::kConstantSpace)) {
        return false;
      }
      append_range(work, instruction->operand_values());
    }
    return true;
  }

  bool overwrites(Instruction& instruction, const ir::SharedAccess& read) {
    if (const Function* callee = ir::callee_of(&instruction)) {
      return ir::may_access(*callee, ir::kThreadgroupSpace, /*writes=*/true);
    }
    auto* store = dyn_cast<StoreInst>(&instruction);
    if (store == nullptr || store->getPointerAddressSpace() != ir::kThreadgroupSpace) {
      return false;
    }
    const ir::SharedAccess write = ir::shared_accesses(*store).front();
    return ir::may_overlap(read, write) &&
           (read.objects != write.objects ||
            !bytes_of(read).intersectWith(bytes_of(write)).isEmptySet());
  }

  /// The offsets in its variable that any thread's access may cover.
  ConstantRange bytes_of(const ir::SharedAccess& access) {
    const SCEV* pointer = evolution_.values.getSCEV(getLoadStorePointerOperand(access.instruction));
    const ConstantRange start =
        evolution_.values.getUnsignedRange(evolution_.values.removePointerBase(pointer));
    const unsigned bits = start.getBitWidth();
    return start.add(ConstantRange(APInt(bits, 0), APInt(bits, access.size)));
  }

  /// One turn serves all iterations of a loop that the load is not in.
  Instruction* outside_loops(Instruction* store, const LoadInst& load) const {
    Instruction* place = store;
    for (const Loop* loop = evolution_.loops.getLoopFor(store->getParent());
         loop != nullptr && !loop->contains(&load); loop = loop->getParentLoop()) {
      place = evolution_.dominators[loop->getHeader()]->getIDom()->getBlock()->getTerminator();
    }
    return place;
  }

  ir::Evolution evolution_;
  PostDominatorTree post_dominators_;
};

}  // namespace

void yield_after_common_reads(Function& kernel) {
  SmallVector<LoadInst*> loads;
  for (Instruction& instruction : instructions(kernel)) {
    auto* load = dyn_cast<LoadInst>(&instruction);
    if (load != nullptr && load->getPointerAddressSpace() == ir::kThreadgroupSpace) {
      loads.push_back(load);
    }
  }
  if (loads.empty()) {
    return;
  }
  CommonReads reads(kernel);
  erase_if(loads, [&](const LoadInst* load) { return !reads.is_common(*load); });
  for (LoadInst* load : loads) {
    reads.protect(*load);
  }
}

}  // namespace anymetal::backend::cpu
