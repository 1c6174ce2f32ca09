#include "backend/sanitize/passes/checks/divisions.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include "ir/marks.h"

namespace anymetal::backend::sanitize {
namespace {

using namespace llvm;
using namespace PatternMatch;

constexpr StringLiteral kName = "sanitize.quotient";

/// As the source has it; null if that is lost.
Value* divisor_of(Instruction& division) {
  Value* divisor = division.getOperand(1);
  if (!division.hasMetadata(ir::kGuardedMark)) {
    return divisor;
  }
  Value* given = nullptr;
  const bool is_guard = match(divisor, m_Intrinsic<Intrinsic::umax>(m_Value(given), m_One())) ||
                        match(divisor, m_Select(m_Value(), m_One(), m_Value(given)));
  return is_guard ? given : nullptr;
}

}  // namespace

void doubt_quotients(Function& function) {
  for (Instruction& division : make_early_inc_range(instructions(function))) {
    Value* divisor = division.isIntDivRem() ? divisor_of(division) : nullptr;
    if (divisor == nullptr || is_in_stdlib(division) ||
        (isa<ConstantInt>(divisor) && !match(divisor, m_Zero()))) {
      continue;
    }
    const SmallVector<Use*> uses(make_pointer_range(division.uses()));
    IRBuilder<> builder(division.getNextNode());
    builder.SetCurrentDebugLocation(division.getDebugLoc());
    llvm::Type* type = division.getType();
    Value* zero = builder.CreateZExtOrTrunc(
        builder.CreateCall(function.getParent()->getOrInsertFunction(kName, builder.getInt64Ty())),
        type->getScalarType());
    if (auto* vector = dyn_cast<FixedVectorType>(type)) {
      zero = builder.CreateVectorSplat(vector->getNumElements(), zero);
    }
    Value* same = builder.CreateXor(
        &division,
        builder.CreateSelect(builder.CreateIsNull(divisor), zero, Constant::getNullValue(type)));
    for (Use* use : uses) {
      use->set(same);
    }
  }
}

void adopt_quotients(Lowering& lowering) {
  Function* stand_in = lowering.function.getParent()->getFunction(kName);
  if (stand_in == nullptr) {
    return;
  }
  for (User* user : make_early_inc_range(stand_in->users())) {
    auto* call = cast<CallInst>(user);
    IRBuilder<> builder(call);
    call->replaceAllUsesWith(builder.CreateCall(lowering.undefined_marker(call->getType()),
                                                builder.getInt32(kQuotient)));
    call->eraseFromParent();
  }
}

}  // namespace anymetal::backend::sanitize
