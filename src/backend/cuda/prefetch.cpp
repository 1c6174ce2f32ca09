#include "backend/cuda/prefetch.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/LoopIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <array>

#include "backend/cuda/variant.h"
#include "backend/cuda/warp.h"
#include "ir/access.h"
#include "ir/kernel.h"
#include "ir/passes.h"

namespace anymetal::cuda {
namespace {

using llvm::BasicBlock;

constexpr unsigned kRegistersForWork = 40;  // Besides those that a loop carries around.
constexpr unsigned kMostPrefetchedRegisters = 48;

// Computes a loop's values out of turn, without branches, where they follow from its counters.
class Forecast {
 public:
  enum Round { First, Present, Next };

  Forecast(const llvm::Loop& loop, const llvm::LoopInfo& loops,
           const llvm::DominatorTree& dominators, llvm::Instruction* place)
      : loop_(loop), loops_(loops), dominators_(dominators), builder_(place) {}

  // Null if the value depends on more than that.
  llvm::Value* value(llvm::Value* original, Round round) {
    auto* instruction = llvm::dyn_cast<llvm::Instruction>(original);
    if (instruction == nullptr || !loop_.contains(instruction)) {
      return original;
    }
    return remembered(original, round, [&] { return compute(*instruction, round); });
  }

  // Whether the round takes place and runs the block; null if that cannot be told.
  llvm::Value* runs(BasicBlock* block, Round round) {
    return remembered(block, round, [&]() -> llvm::Value* {
      if (loops_.getLoopFor(block) != &loop_) {
        return nullptr;
      }
      if (dominators_.dominates(block, loop_.getLoopLatch())) {
        return round == Next ? takes(loop_.getLoopLatch(), loop_.getHeader(), Present)
                             : builder_.getTrue();
      }
      llvm::Value* any = builder_.getFalse();
      for (BasicBlock* previous : llvm::predecessors(block)) {
        llvm::Value* edge = takes(previous, block, round);
        if (edge == nullptr) {
          return nullptr;
        }
        any = builder_.CreateLogicalOr(any, edge);
      }
      return any;
    });
  }

 private:
  llvm::Value* remembered(const llvm::Value* key, Round round,
                          llvm::function_ref<llvm::Value*()> make) {
    if (!known_[round].contains(key)) {
      llvm::Value* made = make();
      known_[round][key] = made;
    }
    return known_[round].lookup(key);
  }

  llvm::Value* takes(BasicBlock* from, const BasicBlock* to, Round round) {
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(from->getTerminator());
    llvm::Value* reached = branch != nullptr ? runs(from, round) : nullptr;
    if (reached == nullptr || from->getUniqueSuccessor() != nullptr) {
      return reached;
    }
    llvm::Value* condition = value(branch->getCondition(), round);
    if (condition == nullptr) {
      return nullptr;
    }
    return builder_.CreateLogicalAnd(
        reached, branch->getSuccessor(0) == to ? condition : builder_.CreateNot(condition));
  }

  llvm::Value* merge(llvm::PHINode& phi, Round round) {
    if (phi.getParent() == loop_.getHeader()) {
      if (round == Next) {
        return value(phi.getIncomingValueForBlock(loop_.getLoopLatch()), Present);
      }
      return round == First ? phi.getIncomingValueForBlock(loop_.getLoopPreheader()) : &phi;
    }
    llvm::Value* merged = llvm::PoisonValue::get(phi.getType());
    for (const auto& [previous, incoming] : llvm::zip(phi.blocks(), phi.incoming_values())) {
      llvm::Value* edge = takes(previous, phi.getParent(), round);
      llvm::Value* arm = edge != nullptr ? value(incoming, round) : nullptr;
      if (arm == nullptr) {
        return nullptr;
      }
      merged = builder_.CreateSelect(edge, arm, merged);
    }
    return merged;
  }

  llvm::Value* compute(llvm::Instruction& instruction, Round round) {
    if (loops_.getLoopFor(instruction.getParent()) != &loop_) {
      return nullptr;
    }
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(&instruction)) {
      return merge(*phi, round);
    }
    if (instruction.mayReadOrWriteMemory() || !llvm::isSafeToSpeculativelyExecute(&instruction)) {
      return nullptr;
    }
    llvm::SmallVector<llvm::Value*> operands;
    for (llvm::Value* operand : instruction.operands()) {
      if (operands.emplace_back(value(operand, round)) == nullptr) {
        return nullptr;
      }
    }
    llvm::Instruction* copy = builder_.Insert(instruction.clone());
    llvm::copy(operands, copy->op_begin());
    return copy;
  }

  const llvm::Loop& loop_;
  const llvm::LoopInfo& loops_;
  const llvm::DominatorTree& dominators_;
  llvm::IRBuilder<> builder_;
  std::array<llvm::DenseMap<const llvm::Value*, llvm::Value*>, 3> known_;
};

// A copy of a load, to be made before `place` if `condition` holds.
struct EarlyLoad {
  llvm::Instruction* place;
  llvm::Value* condition;
  llvm::Value* pointer;
};

struct Prefetch {
  llvm::LoadInst* load;
  BasicBlock* header;
  EarlyLoad first;
  EarlyLoad next;
};

unsigned registers_of(const llvm::Instruction& value) {
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(&value);
  return llvm::divideCeil(
      value.getDataLayout().getTypeStoreSize(value.getType()).getFixedValue(),
      load != nullptr ? std::min<std::uint64_t>(load->getAlign().value(), 4) : 4);
}

// The writes to device memory that come before some round of a loop. A barrier in the loop may be
// what makes them visible, so a load that could see one has to stay where it is.
class EarlierWrites {
 public:
  EarlierWrites(const llvm::Loop& loop, bool buffers_are_distinct) {
    for (BasicBlock* block : llvm::inverse_depth_first(loop.getHeader())) {
      for (llvm::Instruction& instruction : *block) {
        anywhere_ = anywhere_ || llvm::isa<llvm::FenceInst>(instruction);
        for (const ir::SharedAccess& access : ir::shared_accesses(instruction)) {
          if (access.pointer->getType()->getPointerAddressSpace() != ir::kDeviceSpace) {
            continue;
          }
          // These may be waiting for the writes of another threadgroup.
          anywhere_ = anywhere_ || instruction.isAtomic() || instruction.isVolatile();
          if (access.writes) {
            anywhere_ = anywhere_ || !buffers_are_distinct || access.objects.empty();
            buffers_.insert_range(access.objects);
          }
        }
      }
    }
  }

  bool may_reach(llvm::LoadInst& load) const {
    const auto objects = ir::shared_accesses(load).front().objects;
    return anywhere_ || (objects.empty() && !buffers_.empty()) ||
           llvm::any_of(objects, [this](const llvm::Value* one) { return buffers_.contains(one); });
  }

 private:
  bool anywhere_ = false;
  llvm::SmallPtrSet<const llvm::Value*, 4> buffers_;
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
  int spare = registers_of_thread(threads) - kRegistersForWork;
  for (const llvm::PHINode& carried : loop.getHeader()->phis()) {
    spare -= registers_of(carried);
  }
  spare = std::min<int>(spare, kMostPrefetchedRegisters);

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
      const auto early = [&](Forecast& forecast, llvm::Instruction* place, Forecast::Round round) {
        return EarlyLoad{place, forecast.runs(load->getParent(), round),
                         forecast.value(load->getPointerOperand(), round)};
      };
      const EarlyLoad next = early(within, barrier, Forecast::Next);
      if (next.condition != nullptr && next.pointer != nullptr) {
        stage.push_back({load, loop.getHeader(), early(before, start, Forecast::First), next});
        needed += registers_of(*load);
      }
    }
    if (needed <= spare) {
      spare -= needed;
      llvm::append_range(prefetches, stage);
    }
  }
}

// Makes early loads; those with one place and condition share a branch.
class Loader {
 public:
  llvm::Value* load(const llvm::LoadInst& original, const EarlyLoad& early) {
    llvm::Instruction*& end = branches_[{early.place, early.condition}];
    if (end == nullptr) {
      end = llvm::SplitBlockAndInsertIfThen(early.condition, early.place, false);
    }
    llvm::Instruction* copy = llvm::IRBuilder<>(end).Insert(original.clone());
    copy->setOperand(0, early.pointer);
    copy->setMetadata(kEarlyLoad, llvm::MDNode::get(copy->getContext(), {}));
    BasicBlock* join = end->getSuccessor(0);
    auto* result = llvm::PHINode::Create(copy->getType(), 2, "", join->begin());
    result->addIncoming(copy, end->getParent());
    result->addIncoming(llvm::UndefValue::get(copy->getType()),
                        end->getParent()->getSinglePredecessor());
    return result;
  }

 private:
  llvm::DenseMap<std::pair<llvm::Instruction*, llvm::Value*>, llvm::Instruction*> branches_;
};

}  // namespace

void prefetch_tiles(llvm::Function& function, unsigned threads, bool buffers_are_distinct) {
  if (calls_of(function, ir::Intrinsic::Barrier).empty()) {
    return;
  }
  ir::run_passes(*function.getParent(), "function(fix-irreducible,loop-simplify)");
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  std::vector<Prefetch> prefetches;
  for (llvm::Loop* loop : loops.getLoopsInPreorder()) {
    if (loop->isLoopSimplifyForm() && loop->getExitingBlock() == loop->getLoopLatch()) {
      plan(*loop, loops, dominators, threads, buffers_are_distinct, prefetches);
    }
  }

  Loader loader;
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

}  // namespace anymetal::cuda
