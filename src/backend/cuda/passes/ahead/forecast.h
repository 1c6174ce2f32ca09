#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>

/// \file
/// What the passes that load ahead of a loop's rounds need to know about later ones.

namespace anymetal::backend::cuda {

/// The writes to device memory that come before some round of a loop. A barrier in the loop may be
/// what makes them visible, so a load that could see one has to stay where it is.
class EarlierWrites {
 public:
  EarlierWrites(const llvm::Loop& loop, bool buffers_are_distinct);

  bool may_reach(llvm::LoadInst& load) const;

 private:
  bool anywhere_ = false;
  llvm::SmallPtrSet<const llvm::Value*, 4> buffers_;
};

/// Computes a loop's values out of turn, before `place` and without branches, where they follow
/// from its counters. Round 0 is the present one if `place` is in the loop, and else the first.
class Forecast {
 public:
  static bool suits(const llvm::Loop& loop) {
    return loop.isLoopSimplifyForm() && loop.getExitingBlock() == loop.getLoopLatch();
  }

  Forecast(const llvm::Loop& loop, const llvm::LoopInfo& loops,
           const llvm::DominatorTree& dominators, llvm::Instruction* place);

  /// Lets values depend on the device loads that every round makes and none of `writes` can reach.
  /// Every round that is asked about must then be one that takes place.
  void repeat_loads(const EarlierWrites& writes) { writes_ = &writes; }

  /// Null if the value depends on more than that.
  llvm::Value* value(llvm::Value* original, unsigned round);

  /// Whether the round takes place and runs the block; null if that cannot be told.
  llvm::Value* runs(llvm::BasicBlock* block, unsigned round);

  /// Whether the round takes place and goes along the edge; null if that cannot be told.
  llvm::Value* takes(llvm::BasicBlock* from, const llvm::BasicBlock* to, unsigned round);

 private:
  llvm::Value* remembered(const llvm::Value* key, unsigned round,
                          llvm::function_ref<llvm::Value*()> make);
  llvm::Value* merge(llvm::PHINode& phi, unsigned round);
  llvm::Value* compute(llvm::Instruction& instruction, unsigned round);
  bool can_repeat(llvm::Instruction& instruction) const;

  const llvm::Loop& loop_;
  const llvm::LoopInfo& loops_;
  const llvm::DominatorTree& dominators_;
  const EarlierWrites* writes_ = nullptr;
  bool is_within_;
  llvm::IRBuilder<> builder_;
  llvm::DenseMap<std::pair<const llvm::Value*, unsigned>, llvm::Value*> known_;
};

}  // namespace anymetal::backend::cuda
