#include "backend/cuda/passes/ahead/prefetch.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/LoopIterator.h>
#include <llvm/IR/Dominators.h>

#include "backend/cuda/lower/warp.h"
#include "backend/cuda/passes/ahead/early_loader.h"
#include "backend/cuda/passes/ahead/forecast.h"
#include "backend/cuda/passes/registers.h"
#include "backend/cuda/variant.h"
#include "ir/kernel.h"
#include "ir/passes/llvm_passes.h"

namespace anymetal::backend::cuda {
namespace {

using llvm::BasicBlock;

constexpr int kMostPrefetchedRegisters = 48;

struct Prefetch {
  llvm::LoadInst* load;
  BasicBlock* header;
  EarlyLoad first;
  EarlyLoad next;
};

// The device loads of a loop, grouped by the next barrier that every round passes.
llvm::MapVector<llvm::Instruction*, llvm::SmallVector<llvm::LoadInst*>> find_stages(
    llvm::Loop& loop, const llvm::LoopInfo& loops, const llvm::DominatorTree& dominators) {
  llvm::MapVector<llvm::Instruction*, llvm::SmallVector<llvm::LoadInst*>> stages;
  llvm::SmallVector<llvm::LoadInst*> loads;
  llvm::LoopBlocksRPO order(&loop);
  order.perform(&loops);
  for (BasicBlock* block : order) {
    for (llvm::Instruction& instruction : *block) {
      auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
      if (load != nullptr && load->getPointerAddressSpace() == ir::kDeviceSpace) {
        loads.push_back(load);
      } else if (ir::intrinsic_of(&instruction) == ir::Intrinsic::Barrier && !loads.empty() &&
                 loops.getLoopFor(block) == &loop &&
                 dominators.dominates(block, loop.getLoopLatch())) {
        stages[&instruction] = std::exchange(loads, {});
      }
    }
  }
  return stages;
}

void plan(llvm::Loop& loop, const llvm::LoopInfo& loops, const llvm::DominatorTree& dominators,
          unsigned threads, bool buffers_are_distinct, std::vector<Prefetch>& prefetches) {
  int spare =
      std::min<int>(registers_of_thread(threads) - registers_in(loop), kMostPrefetchedRegisters);

  llvm::Instruction* start = loop.getLoopPreheader()->getTerminator();
  Forecast before(loop, loops, dominators, start);
  for (const auto& [barrier, loads] : find_stages(loop, loops, dominators)) {
    const EarlierWrites writes(loop, buffers_are_distinct);
    Forecast within(loop, loops, dominators, barrier);
    std::vector<Prefetch> stage;
    int needed = 0;
    for (llvm::LoadInst* load : loads) {
      // A narrow load under a condition is the slow path of some edge.
      if ((load->getAlign() < 4 && !dominators.dominates(load, barrier)) ||
          writes.may_reach(*load)) {
        continue;
      }
      const auto early = [&](Forecast& forecast, llvm::Instruction* place, unsigned round) {
        return EarlyLoad{place, forecast.runs(load->getParent(), round),
                         forecast.value(load->getPointerOperand(), round)};
      };
      const EarlyLoad next = early(within, barrier, 1);
      if (next.condition != nullptr && next.pointer != nullptr) {
        stage.push_back({load, loop.getHeader(), early(before, start, 0), next});
        needed += registers_of(*load);
      }
    }
    if (needed <= spare) {
      spare -= needed;
      llvm::append_range(prefetches, stage);
    }
  }
}

}  // namespace

void prefetch_tiles(llvm::Function& function, unsigned threads, bool buffers_are_distinct) {
  if (calls_of(function, ir::Intrinsic::Barrier).empty()) {
    return;
  }
  ir::run_passes(*function.getParent(), "function(loop-simplify)");
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  std::vector<Prefetch> prefetches;
  for (llvm::Loop* loop : loops.getLoopsInPreorder()) {
    if (Forecast::suits(*loop)) {
      plan(*loop, loops, dominators, threads, buffers_are_distinct, prefetches);
    }
  }

  EarlyLoader loader;
  for (const auto& [load, header, first, next] : prefetches) {
    llvm::Value* initial = loader.load(*load, first);
    llvm::Value* following = loader.load(*load, next);
    auto* carried = llvm::PHINode::Create(load->getType(), 2, "prefetched", header->begin());
    for (BasicBlock* previous : llvm::predecessors(header)) {
      carried->addIncoming(previous == first.place->getParent() ? initial : following, previous);
    }
    load->replaceAllUsesWith(carried);
  }
  ir::run_passes(*function.getParent(), "function(adce,early-cse,simplifycfg)");
}

}  // namespace anymetal::backend::cuda
