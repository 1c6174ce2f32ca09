#include "backend/cpu/passes/all_lanes.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <map>

#include "backend/cpu/lower/memory/guess.h"
#include "ir/analysis/shapes.h"
#include "ir/calls.h"
#include "ir/intrinsics.h"
#include "ir/passes/canonicalize.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;

/// In a loop of no more blocks, a single masked access may be much of the work.
constexpr unsigned kBlocksOfTightLoop = 8;

/// The mask and the values of each way into a copy stay live past the later ways in.
constexpr std::size_t kSizeOfPassedEntry = 8;

/// Each level of divergent loops copies all those within it, so deeper nests stay masked.
constexpr unsigned kMostDivergentLevels = 4;

struct Candidate {
  BasicBlock* block;
  ir::Region region;
};

/// Whether the lanes can all agree on the condition.
bool may_agree(const Value* condition, const ir::Shapes& analysis) {
  if (analysis.shape(condition).is_constant()) {
    return false;
  }
  // `thread == 0` singles out one lane.
  const auto* comparison = dyn_cast<ICmpInst>(condition);
  if (comparison == nullptr || !comparison->isEquality()) {
    return true;
  }
  return !analysis.shape(comparison->getOperand(0)).is_affine() ||
         !analysis.shape(comparison->getOperand(1)).is_uniform();
}

/// Masks cost little in arithmetic. It is accesses to memory that they slow down.
bool gains(const BasicBlock* branch, const ir::Region& region, const ir::Shapes& analysis) {
  unsigned accesses = 0;
  const Loop* around = analysis.order().loops().getLoopFor(branch);
  bool loops = around != nullptr && around->getNumBlocks() <= kBlocksOfTightLoop;
  for (const BasicBlock* block : region.blocks) {
    loops |= analysis.order().is_latch(block);
    for (const Instruction& instruction : *block) {
      const Value* pointer = getLoadStorePointerOperand(&instruction);
      accesses += ir::callee_of(&instruction) != nullptr ? 2 : 0;
      if (pointer != nullptr && !analysis.shape(pointer).is_uniform()) {
        // No shape is guessed under a mask, so this one would be a gather.
        accesses += guess_shape(pointer, analysis, {}) ? 2 : 1;
      }
    }
  }
  return accesses >= (loops ? 1 : 2);
}

/// The depth of the deepest nest of loops in the region that lanes leave at different times.
unsigned divergent_levels(const ir::Region& region, const ir::Shapes& analysis) {
  const LoopInfo& loops = analysis.order().loops();
  SmallPtrSet<const Loop*, 8> divergent;
  for (const BasicBlock* block : region.blocks) {
    const Loop* loop = loops.getLoopFor(block);
    if (loop != nullptr && loop->isLoopExiting(block) && analysis.schedule().diverges(block)) {
      divergent.insert(loop);
    }
  }
  unsigned most = 0;
  for (const Loop* loop : divergent) {
    unsigned levels = 0;
    for (; loop != nullptr; loop = loop->getParentLoop()) {
      levels += divergent.count(loop);
    }
    most = std::max(most, levels);
  }
  return most;
}

/// Moves the end past empty blocks, so that a loop and its guard share one copy.
void extend_to_next_work(ir::Region& region, const ir::RegionTree& order) {
  for (BasicBlock* next = region.end->getSingleSuccessor();
       next != nullptr && region.end->getFirstNonPHIIt()->isTerminator() &&
       !order.loops().isLoopHeader(next);
       next = next->getSingleSuccessor()) {
    region.blocks.push_back(std::exchange(region.end, next));
  }
}

/// What the copies may add. Those in and around loops matter most, and are made even where the
/// function has used the budget up.
struct Allowance {
  std::uint64_t in_loops;
  std::uint64_t elsewhere;
};

std::vector<Candidate> choose_branches(const ir::Shapes& analysis, Allowance allowance) {
  const LoopInfo& loops = analysis.order().loops();
  const auto is_in_loop = [&](const BasicBlock* block) {
    return loops.getLoopFor(block) != nullptr;
  };
  std::vector<Candidate> chosen;
  SmallPtrSet<const BasicBlock*, 32> masked;
  DenseSet<std::tuple<const BasicBlock*, const Loop*, const BasicBlock*>> copied;
  DenseMap<const BasicBlock*, std::size_t> entries;
  for (BasicBlock* block : analysis.order().blocks()) {
    if (!analysis.schedule().diverges(block) || masked.contains(block)) {
      continue;
    }
    const ir::Region exact = analysis.order().region_after(block);
    ir::Region region = exact;
    extend_to_next_work(region, analysis.order());
    // As `Copier` has it, the rest of an iteration is a copy of its own.
    const auto copy_of = [&, around = loops.getLoopFor(block)](const BasicBlock* member) {
      const bool is_around = around != nullptr && around->contains(member);
      return std::tuple<const BasicBlock*, const Loop*, const BasicBlock*>(
          region.end, is_around ? around : nullptr, member);
    };
    std::size_t cost = kSizeOfPassedEntry * entries.lookup(region.end);
    for (const BasicBlock* member : region.blocks) {
      cost += copied.contains(copy_of(member)) ? 0 : ir::size_of(*member);
    }
    std::uint64_t& budget = loops.empty() || any_of(region.blocks, is_in_loop)
                                ? allowance.in_loops
                                : allowance.elsewhere;
    const Value* condition = cast<BranchInst>(block->getTerminator())->getCondition();
    if (cost > budget || !may_agree(condition, analysis) || !gains(block, region, analysis) ||
        divergent_levels(exact, analysis) > kMostDivergentLevels) {
      masked.insert_range(exact.blocks);
      continue;
    }
    budget -= cost;
    ++entries[region.end];
    for (const BasicBlock* member : region.blocks) {
      copied.insert(copy_of(member));
    }
    chosen.push_back({block, std::move(region)});
  }
  // Lanes that ran a copy would miss others waiting in the original, so all must be at the branch.
  erase_if(chosen, [&](const Candidate& candidate) { return masked.contains(candidate.block); });
  return chosen;
}

/// Makes the blocks communicate through memory, so that they can be copied one by one.
std::vector<AllocaInst*> demote(ArrayRef<Candidate> candidates) {
  SetVector<BasicBlock*> blocks;
  for (const Candidate& candidate : candidates) {
    blocks.insert_range(candidate.region.blocks);
  }
  std::vector<Instruction*> values;
  for (BasicBlock* block : blocks) {
    for (Instruction& instruction : *block) {
      const auto is_far = [&](const User* user) {
        return cast<Instruction>(user)->getParent() != block || isa<PHINode>(user);
      };
      if (any_of(instruction.users(), is_far)) {
        values.push_back(&instruction);
      }
    }
  }
  std::vector<AllocaInst*> slots;
  slots.reserve(values.size());
  for (Instruction* value : values) {
    slots.push_back(DemoteRegToStack(*value));
  }
  for (const Candidate& candidate : candidates) {
    blocks.insert(candidate.region.end);
  }
  for (BasicBlock* block : blocks) {
    while (auto* phi = dyn_cast<PHINode>(&block->front())) {
      if (AllocaInst* slot = DemotePHIToStack(phi)) {
        slots.push_back(slot);
      }
    }
  }
  return slots;
}

/// Copies what is reachable from a branch. Lanes that part in the middle of an iteration finish it
/// in a copy of its own and then enter a whole copy of the loop, which so keeps its one entry.
class Copier {
 public:
  explicit Copier(const LoopInfo& loops) : loops_(loops) {}

  /// The copy of `block`, as reached within the unfinished iteration of `context`.
  BasicBlock* copy(BasicBlock* block, const Loop* context, BasicBlock* end) {
    BasicBlock* result = find(block, context, end);
    while (!unfinished_.empty()) {
      const auto [clone, inner] = unfinished_.pop_back_val();
      Instruction* branch = clone->getTerminator();
      for (unsigned index = 0; index < branch->getNumSuccessors(); ++index) {
        branch->setSuccessor(index, find(branch->getSuccessor(index), inner, end));
      }
    }
    return result;
  }

  const Loop* context_of(const BasicBlock* block) const { return loops_.getLoopFor(block); }

 private:
  BasicBlock* find(BasicBlock* block, const Loop* context, BasicBlock* end) {
    if (block == end) {
      return end;
    }
    while (context != nullptr && (!context->contains(block) || context->getHeader() == block)) {
      context = context->getParentLoop();
    }
    BasicBlock*& clone = copies_[{block, context, end}];
    if (clone == nullptr) {
      ValueToValueMapTy values;
      clone = CloneBasicBlock(block, values, ".masked", block->getParent());
      remapInstructionsInBlocks({clone}, values);
      unfinished_.emplace_back(clone, context);
    }
    return clone;
  }

  const LoopInfo& loops_;
  std::map<std::tuple<BasicBlock*, const Loop*, BasicBlock*>, BasicBlock*> copies_;
  SmallVector<std::pair<BasicBlock*, const Loop*>> unfinished_;
};

void test_before(BranchInst& branch, const std::array<BasicBlock*, 2>& masked, bool false_first) {
  IRBuilder<> builder(&branch);
  Function* kernel = branch.getFunction();
  Value* condition = branch.getCondition();
  for (const bool is_second : {false, true}) {
    const unsigned side = is_second != false_first ? 1 : 0;
    BasicBlock* otherwise = BasicBlock::Create(kernel->getContext(), "parted", kernel);
    Value* agreed = ir::call(builder, ir::Intrinsic::AllLanes, builder.getInt1Ty(),
                             side == 0 ? condition : builder.CreateNot(condition));
    builder.CreateCondBr(agreed, branch.getSuccessor(side), otherwise,
                         MDBuilder(kernel->getContext()).createBranchWeights(15, 1));
    builder.SetInsertPoint(otherwise);
  }
  builder.CreateCondBr(condition, masked[0], masked[1]);
  branch.eraseFromParent();
}

}  // namespace

bool add_all_lanes_paths(Function& kernel, Lowering& lowering) {
  const ir::Shapes& analysis = lowering.shapes(kernel);
  const std::uint64_t size = ir::size_of(kernel);
  const std::uint64_t budget = lowering.budget().operations;
  const std::vector<Candidate> candidates = choose_branches(
      analysis, {.in_loops = size + budget, .elsewhere = budget - std::min(size, budget)});
  if (candidates.empty()) {
    return false;
  }
  const std::vector<AllocaInst*> slots = demote(candidates);
  Copier copier(analysis.order().loops());
  std::vector<std::array<BasicBlock*, 2>> masked;
  for (const auto& [block, region] : candidates) {
    const auto copy = [&](unsigned side) {
      return copier.copy(block->getTerminator()->getSuccessor(side), copier.context_of(block),
                         region.end);
    };
    masked.push_back({copy(0), copy(1)});
  }
  for (const auto [candidate, targets] : zip(candidates, masked)) {
    auto* branch = cast<BranchInst>(candidate.block->getTerminator());
    // The side that comes first in the order has the work, or stays in the loop.
    const auto position = [&](unsigned side) {
      return analysis.order().index(branch->getSuccessor(side));
    };
    test_before(*branch, targets, position(1) < position(0));
  }
  DominatorTree dominators(kernel);
  PromoteMemToReg(slots, dominators);
  ir::canonicalize(kernel);
  return true;
}

}  // namespace anymetal::backend::cpu
