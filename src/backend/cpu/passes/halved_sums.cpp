#include "backend/cpu/passes/halved_sums.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "backend/cpu/launch.h"
#include "backend/cpu/lower/memory/permute.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;

constexpr unsigned kHalf = kLanes / 2;

/// The scalar that fills this half of a vector, if there is one.
Value* number_in(Value* vector, unsigned side) {
  const auto* shuffle = dyn_cast<ShuffleVectorInst>(vector);
  if (shuffle == nullptr) {
    return nullptr;
  }
  Value* number = findScalarElement(vector, side * kHalf);
  const auto has_it = [&](unsigned lane) {
    return findScalarElement(vector, side * kHalf + lane) == number;
  };
  return all_of(seq(kHalf), has_it) ? number : nullptr;
}

bool has_two_numbers(Value* vector) {
  const Value* low = number_in(vector, 0);
  const Value* high = low != nullptr ? number_in(vector, 1) : nullptr;
  return high != nullptr && high != low && vector->hasOneUse();
}

void halve(IntrinsicInst& sum) {
  IRBuilder<> builder(&sum);
  SmallVector<Value*, 2> halves;
  for (const unsigned side : {0, 1}) {
    const auto operands = map_to_vector(sum.args(), [&](Value* operand) {
      return has_two_numbers(operand) ? builder.CreateVectorSplat(kHalf, number_in(operand, side))
                                      : slice(builder, operand, side * kHalf, kHalf);
    });
    halves.push_back(
        builder.CreateIntrinsic(sum.getIntrinsicID(), {operands[0]->getType()}, operands, &sum));
  }
  sum.replaceAllUsesWith(concatenateVectors(builder, halves));
  sum.eraseFromParent();
}

}  // namespace

void halve_sums(Module& module) {
  const llvm::Type* floats =
      FixedVectorType::get(llvm::Type::getFloatTy(module.getContext()), kLanes);
  for (Function& function : module) {
    for (Instruction& instruction : make_early_inc_range(instructions(function))) {
      auto* sum = dyn_cast<IntrinsicInst>(&instruction);
      if (sum != nullptr && sum->getType() == floats &&
          is_contained({Intrinsic::fma, Intrinsic::fmuladd}, sum->getIntrinsicID()) &&
          any_of(sum->args(), has_two_numbers)) {
        halve(*sum);
      }
    }
  }
}

}  // namespace anymetal::backend::cpu
