#include "backend/cpu/passes/memory/stray_stores.h"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/NoFolder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "ir/analysis/evolution.h"
#include "ir/calls.h"
#include "ir/passes/canonicalize.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;

bool is_private(const Value* value) {
  return value->getType()->isPointerTy() &&
         value->getType()->getPointerAddressSpace() == ir::kThreadSpace;
}

bool has_known_array(const Value* pointer) {
  while (const auto* step = dyn_cast<GetElementPtrInst>(pointer)) {
    pointer = step->getPointerOperand();
  }
  return isa<AllocaInst>(pointer);
}

class Prover {
 public:
  /// The stores that may stray. Its callers must have been seen.
  SmallVector<StoreInst*> suspects_in(Function& function) {
    std::optional<ir::Evolution> evolution;
    const auto room = [&](Value* pointer) {
      return room_at(pointer, (evolution ? *evolution : evolution.emplace(function)).values);
    };
    SmallVector<StoreInst*> suspects;
    for (Instruction& instruction : instructions(function)) {
      if (const Function* callee = ir::callee_of(&instruction)) {
        for (const llvm::Argument& parameter : make_filter_range(
                 callee->args(), [](const llvm::Argument& one) { return is_private(&one); })) {
          std::uint64_t& least = rooms_.try_emplace(&parameter, UINT64_MAX).first->second;
          least = std::min(least, room(instruction.getOperand(parameter.getArgNo())));
        }
      }
      auto* store = dyn_cast<StoreInst>(&instruction);
      if (store != nullptr && is_private(store->getPointerOperand()) &&
          !has_known_array(store->getPointerOperand()) &&
          room(store->getPointerOperand()) <
              function.getDataLayout().getTypeStoreSize(store->getAccessType())) {
        suspects.push_back(store);
      }
    }
    return suspects;
  }

 private:
  /// The bytes of its variable that are sure to follow a pointer.
  std::uint64_t room_at(Value* pointer, ScalarEvolution& evolution) const {
    const SCEV* address = evolution.getSCEV(pointer);
    const auto* base = dyn_cast<SCEVUnknown>(evolution.getPointerBase(address));
    if (base == nullptr) {
      return 0;
    }
    const auto* variable = dyn_cast<AllocaInst>(base->getValue());
    const std::uint64_t size =
        variable != nullptr
            ? variable->getAllocationSize(variable->getDataLayout())->getFixedValue()
            : rooms_.lookup(base->getValue());
    return size - evolution.getUnsignedRangeMax(evolution.removePointerBase(address))
                      .getLimitedValue(size);
  }

  DenseMap<const Value*, std::uint64_t> rooms_;  ///< Of arguments, in the worst call.
};

void confine(StoreInst& store) {
  Module& module = *store.getModule();
  IRBuilder<NoFolder> builder(&store);
  const auto number = [&](Value* pointer) {
    return builder.CreatePtrToInt(pointer, builder.getInt64Ty());
  };
  Value* begin = number(module.getOrInsertGlobal(kVariablesBegin, builder.getInt8Ty()));
  Value* length = builder.CreateSub(
      number(module.getOrInsertGlobal(kVariablesEnd, builder.getInt8Ty())), begin);
  Value* offset = builder.CreateSub(number(store.getPointerOperand()), begin);
  store.moveBefore(
      SplitBlockAndInsertIfThen(builder.CreateICmpULT(offset, length), store.getIterator(), false)
          ->getIterator());
}

}  // namespace

bool confine_private_stores(ir::Compilation& compilation) {
  Prover prover;
  bool changed = false;
  const std::vector<Function*> functions = compilation.functions();
  for (Function* function : reverse(functions)) {
    if (const SmallVector<StoreInst*> suspects = prover.suspects_in(*function); !suspects.empty()) {
      for_each(suspects, [](StoreInst* store) { confine(*store); });
      ir::canonicalize(*function);
      changed = true;
    }
  }
  return changed;
}

}  // namespace anymetal::backend::cpu
