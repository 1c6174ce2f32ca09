#include "backend/cuda/passes/ahead/forecast.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/Analysis/ValueTracking.h>

#include "ir/analysis/access.h"
#include "ir/kernel.h"

namespace anymetal::backend::cuda {

using llvm::BasicBlock;
using llvm::Value;

EarlierWrites::EarlierWrites(const llvm::Loop& loop, bool buffers_are_distinct) {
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

bool EarlierWrites::may_reach(llvm::LoadInst& load) const {
  const auto objects = ir::shared_accesses(load).front().objects;
  return anywhere_ || (objects.empty() && !buffers_.empty()) ||
         llvm::any_of(objects, [this](const Value* one) { return buffers_.contains(one); });
}

Forecast::Forecast(const llvm::Loop& loop, const llvm::LoopInfo& loops,
                   const llvm::DominatorTree& dominators, llvm::Instruction* place)
    : loop_(loop),
      loops_(loops),
      dominators_(dominators),
      is_within_(loop.contains(place)),
      builder_(place) {}

Value* Forecast::value(Value* original, unsigned round) {
  auto* instruction = llvm::dyn_cast<llvm::Instruction>(original);
  if (instruction == nullptr || !loop_.contains(instruction)) {
    return original;
  }
  return remembered(original, round, [&] { return compute(*instruction, round); });
}

Value* Forecast::runs(BasicBlock* block, unsigned round) {
  return remembered(block, round, [&]() -> Value* {
    if (loops_.getLoopFor(block) != &loop_) {
      return nullptr;
    }
    if (dominators_.dominates(block, loop_.getLoopLatch())) {
      return round == 0 || writes_ != nullptr
                 ? builder_.getTrue()
                 : takes(loop_.getLoopLatch(), loop_.getHeader(), round - 1);
    }
    Value* any = builder_.getFalse();
    for (BasicBlock* previous : llvm::predecessors(block)) {
      Value* edge = takes(previous, block, round);
      if (edge == nullptr) {
        return nullptr;
      }
      any = builder_.CreateLogicalOr(any, edge);
    }
    return any;
  });
}

Value* Forecast::takes(BasicBlock* from, const BasicBlock* to, unsigned round) {
  const auto* branch = llvm::dyn_cast<llvm::BranchInst>(from->getTerminator());
  Value* reached = branch != nullptr ? runs(from, round) : nullptr;
  if (reached == nullptr || from->getUniqueSuccessor() != nullptr) {
    return reached;
  }
  Value* condition = value(branch->getCondition(), round);
  if (condition == nullptr) {
    return nullptr;
  }
  return builder_.CreateLogicalAnd(
      reached, branch->getSuccessor(0) == to ? condition : builder_.CreateNot(condition));
}

Value* Forecast::remembered(const Value* key, unsigned round, llvm::function_ref<Value*()> make) {
  if (!known_.contains({key, round})) {
    Value* made = make();
    known_[{key, round}] = made;
  }
  return known_.lookup({key, round});
}

Value* Forecast::merge(llvm::PHINode& phi, unsigned round) {
  if (phi.getParent() == loop_.getHeader()) {
    if (round > 0) {
      return value(phi.getIncomingValueForBlock(loop_.getLoopLatch()), round - 1);
    }
    return is_within_ ? &phi : phi.getIncomingValueForBlock(loop_.getLoopPreheader());
  }
  Value* merged = llvm::PoisonValue::get(phi.getType());
  for (const auto& [previous, incoming] : llvm::zip(phi.blocks(), phi.incoming_values())) {
    Value* edge = takes(previous, phi.getParent(), round);
    Value* arm = edge != nullptr ? value(incoming, round) : nullptr;
    if (arm == nullptr) {
      return nullptr;
    }
    merged = builder_.CreateSelect(edge, arm, merged);
  }
  return merged;
}

bool Forecast::can_repeat(llvm::Instruction& instruction) const {
  if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
    return writes_ != nullptr && load->getPointerAddressSpace() == ir::kDeviceSpace &&
           dominators_.dominates(load->getParent(), loop_.getLoopLatch()) &&
           !writes_->may_reach(*load);
  }
  return !instruction.mayReadOrWriteMemory() && llvm::isSafeToSpeculativelyExecute(&instruction);
}

Value* Forecast::compute(llvm::Instruction& instruction, unsigned round) {
  if (loops_.getLoopFor(instruction.getParent()) != &loop_) {
    return nullptr;
  }
  if (auto* phi = llvm::dyn_cast<llvm::PHINode>(&instruction)) {
    return merge(*phi, round);
  }
  if (!can_repeat(instruction)) {
    return nullptr;
  }
  llvm::SmallVector<Value*> operands;
  for (Value* operand : instruction.operands()) {
    if (operands.emplace_back(value(operand, round)) == nullptr) {
      return nullptr;
    }
  }
  llvm::Instruction* copy = builder_.Insert(instruction.clone());
  llvm::copy(operands, copy->op_begin());
  return copy;
}

}  // namespace anymetal::backend::cuda
