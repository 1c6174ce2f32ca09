#include "backend/cpu/passes/memory/temporaries.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

#include <map>

#include "ir/calls.h"
#include "ir/passes/choose_calls.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;

/// What may be done through a pointer, in rising order.
enum class Usage { Read, Written, Escapes };

class Usages {
 public:
  Usage of(const Value& pointer) {
    if (const auto known = usages_.find(&pointer); known != usages_.end()) {
      return known->second;
    }
    Usage usage = Usage::Read;
    for (const Use& use : pointer.uses()) {
      usage = std::max(usage, of(use));
    }
    return usages_[&pointer] = usage;
  }

  Usage of(const Use& use) {
    const User* user = use.getUser();
    if (const Function* callee = ir::callee_of(user)) {
      return of(*callee->getArg(use.getOperandNo()));
    }
    if (isa<GetElementPtrInst>(user)) {
      return of(*user);
    }
    if (isa<MemIntrinsic>(user)) {
      return use.getOperandNo() == 0 ? Usage::Written : Usage::Read;
    }
    if (isa<StoreInst>(user) && use.getOperandNo() == 1) {
      return Usage::Written;
    }
    return isa<LoadInst, LifetimeIntrinsic>(user) ? Usage::Read : Usage::Escapes;
  }

 private:
  DenseMap<const Value*, Usage> usages_;
};

/// The copy that fills an argument's variable or empties a result's, if that and the call are all
/// that is done with it, and only other copies stand between them.
MemCpyInst* copy_beside(const Use& argument) {
  auto* call = cast<CallInst>(argument.getUser());
  auto* variable = cast<AllocaInst>(argument.get());
  MemCpyInst* copy = nullptr;
  for (const Use& use : variable->uses()) {
    if (&use != &argument && !isa<LifetimeIntrinsic>(use.getUser()) &&
        (!isa<MemCpyInst>(use.getUser()) ||
         std::exchange(copy, cast<MemCpyInst>(use.getUser())) != nullptr)) {
      return nullptr;
    }
  }
  if (copy == nullptr || copy->getParent() != call->getParent() || !copy->getLengthInBytes() ||
      *copy->getLengthInBytes() !=
          variable->getAllocationSize(call->getDataLayout())->getFixedValue()) {
    return nullptr;
  }
  const bool is_result =
      argument.getOperandNo() == 0 && ir::returns_in_memory(*ir::callee_of(call));
  const auto [first, last] = is_result ? std::pair<Instruction*, Instruction*>(call, copy)
                                       : std::pair<Instruction*, Instruction*>(copy, call);
  const bool is_beside =
      first->comesBefore(last) &&
      std::all_of(std::next(first->getIterator()), last->getIterator(), [](const Instruction& one) {
        return isa<MemCpyInst>(one) || !one.mayWriteToMemory();
      });
  return is_beside && (is_result ? copy->getRawSource() : copy->getRawDest()) == variable ? copy
                                                                                          : nullptr;
}

/// Whether what a copy reads stays as it is until the end of the call.
bool source_lasts(MemCpyInst& copy, CallInst& call, Usages& usages) {
  const Value* source = getUnderlyingObject(copy.getRawSource());
  if (!isa<AllocaInst>(source) || usages.of(*source) == Usage::Escapes ||
      copy.getSourceAlign().valueOrOne() < copy.getDestAlign().valueOrOne()) {
    return false;
  }
  const auto overwrites = [&](const Use& use) {
    return getUnderlyingObject(use.get(), 0) == source && usages.of(use) != Usage::Read;
  };
  return std::none_of(copy.getIterator(), std::next(call.getIterator()),
                      [&](const Instruction& one) { return any_of(one.operands(), overwrites); });
}

void replace(AllocaInst& variable, Value& other) {
  for (User* user : make_early_inc_range(variable.users())) {
    if (isa<LifetimeIntrinsic>(user)) {
      cast<Instruction>(user)->eraseFromParent();
    }
  }
  if (&variable != &other) {
    variable.replaceAllUsesWith(&other);
  }
}

void share_in(Function& function) {
  Usages usages;
  std::map<std::tuple<const Function*, unsigned, const llvm::Type*>, AllocaInst*> shared;
  for (CallInst* call : ir::calls_in(function)) {
    for (Use& argument : call->args()) {
      MemCpyInst* copy = isa<AllocaInst>(argument) ? copy_beside(argument) : nullptr;
      if (copy == nullptr || usages.of(argument) == Usage::Escapes) {
        continue;
      }
      auto& variable = *cast<AllocaInst>(argument);
      if (copy->getRawDest() == &variable && usages.of(argument) == Usage::Read &&
          source_lasts(*copy, *call, usages)) {
        replace(variable, *copy->getRawSource());
        copy->eraseFromParent();
        continue;
      }
      const auto key =
          std::tuple(ir::callee_of(call), argument.getOperandNo(), variable.getAllocatedType());
      AllocaInst& first = *shared.try_emplace(key, &variable).first->second;
      first.setAlignment(std::max(first.getAlign(), variable.getAlign()));
      replace(variable, first);
    }
  }
}

}  // namespace

void share_temporaries(Function& entry) {
  for (Function* function : ir::callees_first(entry)) {
    share_in(*function);
  }
}

}  // namespace anymetal::backend::cpu
