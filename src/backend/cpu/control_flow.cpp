#include "backend/cpu/control_flow.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include <set>

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;

void unify_exits(Function& kernel) {
  SmallVector<Instruction*> exits;
  for (BasicBlock& block : kernel) {
    Instruction* end = block.getTerminator();
    if (isa<ReturnInst, UnreachableInst>(end)) {
      exits.push_back(end);
    } else if (end->getNumSuccessors() == 2 && end->getSuccessor(0) == end->getSuccessor(1)) {
      ConstantFoldTerminator(&block);
    }
  }
  if (exits.empty() || (exits.size() == 1 && isa<ReturnInst>(exits.front()))) {
    return;
  }
  BasicBlock* last = BasicBlock::Create(kernel.getContext(), "return", &kernel);
  ReturnInst::Create(kernel.getContext(), last);
  for (Instruction* exit : exits) {
    ReplaceInstWithInst(exit, BranchInst::Create(last));
  }
}

/// Unlike LLVM's own pass this never reads several back edges as nested loops, which would change
/// which lanes run together.
void close_loop(Loop& loop, DominatorTree& dominators, LoopInfo& loops) {
  if (loop.getLoopPreheader() == nullptr) {
    InsertPreheaderForLoop(&loop, &dominators, &loops, nullptr, false);
  }
  SmallVector<BasicBlock*> latches;
  loop.getLoopLatches(latches);
  if (latches.size() != 1 || latches.front()->size() != 1 ||
      latches.front()->getSingleSuccessor() == nullptr || latches.front() == loop.getHeader()) {
    SplitBlockPredecessors(loop.getHeader(), latches, ".latch", &dominators, &loops);
  }
  formDedicatedExitBlocks(&loop, &dominators, &loops, nullptr, false);
}

}  // namespace

void canonicalize(Function& kernel) {
  removeUnreachableBlocks(kernel);
  unify_exits(kernel);
  DominatorTree dominators(kernel);
  LoopInfo loops(dominators);
  const auto outer_first = loops.getLoopsInPreorder();
  for (Loop* loop : reverse(outer_first)) {
    close_loop(*loop, dominators, loops);
  }
  for (Loop* loop : loops) {
    formLCSSARecursively(*loop, dominators, &loops, nullptr);
  }
}

BlockOrder::BlockOrder(Function& kernel) : dominators_(kernel), loops_(dominators_) {
  append(&kernel.getEntryBlock(), nullptr);
  const auto last = find_if(
      blocks_, [](const BasicBlock* block) { return isa<ReturnInst>(block->getTerminator()); });
  if (last != blocks_.end()) {
    std::rotate(last, last + 1, blocks_.end());
  }
  for (const auto [position, block] : enumerate(blocks_)) {
    index_[block] = position;
  }
}

void BlockOrder::append(BasicBlock* start, Loop* loop) {
  // A depth-first search in which each inner loop is one node, named by its header.
  std::vector<BasicBlock*> postorder;
  SmallPtrSet<BasicBlock*, 32> seen{start};
  const auto targets = [&](BasicBlock* node) {
    SmallVector<BasicBlock*> result;
    if (Loop* inner = loops_.getLoopFor(node); inner != loop) {
      inner->getExitBlocks(result);
    } else {
      append_range(result, successors(node));
    }
    return result;
  };
  std::vector<std::pair<BasicBlock*, SmallVector<BasicBlock*>>> stack{{start, targets(start)}};
  while (!stack.empty()) {
    auto& [node, left] = stack.back();
    if (left.empty()) {
      postorder.push_back(node);
      stack.pop_back();
    } else if (BasicBlock* next = left.pop_back_val();
               (loop == nullptr || loop->contains(next)) && seen.insert(next).second) {
      stack.emplace_back(next, targets(next));
    }
  }
  for (BasicBlock* node : reverse(postorder)) {
    if (Loop* inner = loops_.getLoopFor(node); inner != loop) {
      append(node, inner);
    } else {
      blocks_.push_back(node);
    }
  }
}

bool BlockOrder::is_latch(const BasicBlock* block) const {
  const Loop* loop = loops_.getLoopFor(block);
  return loop != nullptr && block->getSingleSuccessor() == loop->getHeader();
}

Region region_after(BasicBlock* block, const BlockOrder& order) {
  std::set<unsigned> ahead;
  std::set<unsigned> inside;
  const auto reach = [&](auto&& blocks) {
    for (const BasicBlock* target : blocks) {
      ahead.insert(order.index(target));
    }
  };
  reach(successors(block));
  while (ahead.size() > 1) {
    const unsigned position = ahead.extract(ahead.begin()).value();
    BasicBlock* next = order.blocks()[position];
    inside.insert(position);
    if (!order.is_latch(next)) {
      reach(successors(next));
      continue;
    }
    const Loop* loop = order.loops().getLoopFor(next);
    for (const BasicBlock* member : loop->blocks()) {
      inside.insert(order.index(member));
    }
    SmallVector<BasicBlock*> exits;
    loop->getExitBlocks(exits);
    reach(exits);
  }
  Region region{.end = order.blocks()[*ahead.begin()]};
  for (const unsigned position : inside) {
    region.blocks.push_back(order.blocks()[position]);
  }
  return region;
}

}  // namespace anymetal::backend::cpu
