#include "backend/cpu/schedule.h"

#include <llvm/IR/Instructions.h>

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;

bool insert_sorted(SmallVectorImpl<unsigned>& set, unsigned value) {
  auto* const place = lower_bound(set, value);
  if (place != set.end() && *place == value) {
    return false;
  }
  set.insert(place, value);
  return true;
}

}  // namespace

Schedule::Schedule(const BlockOrder& order) : order_(order), steps_(order.blocks().size()) {}

bool Schedule::add_divergence(const BasicBlock* block) {
  return !std::exchange(steps_[order_.index(block)].diverges, true);
}

void Schedule::update() {
  for (Step& step : steps_) {
    step = {.diverges = step.diverges};
  }
  for (bool changed = true; changed;) {
    changed = false;
    for (BasicBlock* block : order_.blocks()) {
      if (may_be_empty(block)) {
        changed |= leave(block, {});
      }
      const SmallVector<BasicBlock*, 2> targets(successors(block));
      if (diverges(block)) {
        changed |= leave(block, targets);
        for (const BasicBlock* target : targets) {
          steps_[order_.index(target)].is_awaited = true;
        }
        continue;
      }
      for (BasicBlock* target : targets) {
        changed |= leave(block, target);
      }
    }
  }
}

bool Schedule::is_complete(const BasicBlock* block) const {
  return all_of(step(block).waiting, [&](unsigned position) {
    return isa<ReturnInst>(order_.blocks()[position]->front());
  });
}

bool Schedule::joins(const BasicBlock* from, const BasicBlock* to) const {
  return binary_search(step(from).waiting, order_.index(to));
}

BasicBlock* Schedule::next(const BasicBlock* block, ArrayRef<BasicBlock*> targets) const {
  return order_.blocks()[ahead(block, targets).front()];
}

Schedule::Positions Schedule::ahead(const BasicBlock* block, ArrayRef<BasicBlock*> targets) const {
  Positions positions = step(block).waiting;
  for (const BasicBlock* target : targets) {
    insert_sorted(positions, order_.index(target));
  }
  return positions;
}

bool Schedule::leave(const BasicBlock* block, ArrayRef<BasicBlock*> targets) {
  const Positions positions = ahead(block, targets);
  bool changed = false;
  for (const unsigned later : drop_begin(positions)) {
    changed |= insert_sorted(steps_[positions.front()].waiting, later);
    steps_[later].is_awaited = true;
  }
  return changed;
}

}  // namespace anymetal::backend::cpu
