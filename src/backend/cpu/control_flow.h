#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Function.h>

#include <vector>

namespace anymetal::backend::cpu {

/// Leaves only two-way branches, at most one return, and natural loops in LCSSA form, each with a
/// preheader, exits of its own and one latch that does nothing but go back to the header.
void canonicalize(llvm::Function& kernel);

/// The blocks of a canonical function in the order in which a SIMD group visits them: only back
/// edges lead backwards, each loop is contiguous and ends with its latch, and the return is last.
class BlockOrder {
 public:
  explicit BlockOrder(llvm::Function& kernel);

  const std::vector<llvm::BasicBlock*>& blocks() const { return blocks_; }
  unsigned index(const llvm::BasicBlock* block) const { return index_.at(block); }
  const llvm::LoopInfo& loops() const { return loops_; }
  bool is_latch(const llvm::BasicBlock* block) const;

 private:
  void append(llvm::BasicBlock* start, llvm::Loop* loop);

  llvm::DominatorTree dominators_;
  llvm::LoopInfo loops_;
  std::vector<llvm::BasicBlock*> blocks_;
  llvm::DenseMap<const llvm::BasicBlock*, unsigned> index_;
};

/// Where lanes that part at a branch may be before they are all together again.
struct Region {
  std::vector<llvm::BasicBlock*> blocks;
  llvm::BasicBlock* end = nullptr;
};

/// The region of the branch that ends `block`. It holds all of each loop that lanes can then leave
/// in different iterations.
Region region_after(llvm::BasicBlock* block, const BlockOrder& order);

}  // namespace anymetal::backend::cpu
