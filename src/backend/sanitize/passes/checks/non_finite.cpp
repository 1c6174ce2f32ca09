#include "backend/sanitize/passes/checks/non_finite.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "backend/sanitize/passes/lowering.h"
#include "ir/intrinsics.h"

namespace anymetal::backend::sanitize {
namespace {

using namespace llvm;

constexpr StringLiteral kCheckName = "sanitize.check_finite";

bool is_real(const Value* value) { return value->getType()->isFloatingPointTy(); }

Function* callee_of(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call != nullptr ? call->getCalledFunction() : nullptr;
}

bool crosses_lanes(const Function& function) {
  return any_of(instructions(function), [](const Instruction& instruction) {
    const Function* callee = callee_of(instruction);
    const auto intrinsic = ir::intrinsic_of(&instruction);
    return (intrinsic && ir::is_cross_lane(*intrinsic)) ||
           (callee != nullptr && crosses_lanes(*callee));
  });
}

/// The codecs of pixel formats pass through infinities on their way to a clamped value.
bool converts_texels(const Function& function) {
  return function.getName().starts_with("_ZN4__am6texels");
}

/// Whether the instruction computes a number from the numbers that it is given.
bool is_operation(const Instruction& instruction) {
  if (!is_real(&instruction)) {
    return false;
  }
  if (isa<BinaryOperator, FPTruncInst, SIToFPInst, UIToFPInst, IntrinsicInst>(instruction)) {
    return true;
  }
  const Function* callee = callee_of(instruction);
  return callee != nullptr && is_in_stdlib(callee->getSubprogram()) &&
         any_of(instruction.operands(), is_real) &&
         none_of(callee->args(), [](const Argument& a) { return a.getType()->isPointerTy(); }) &&
         !crosses_lanes(*callee);
}

}  // namespace

void add_finite_checks(Function& kernel) {
  const FunctionCallee check = kernel.getParent()->getOrInsertFunction(
      kCheckName, FunctionType::get(llvm::Type::getVoidTy(kernel.getContext()), true));
  SetVector<Function*> reached;
  reached.insert(&kernel);
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (Instruction& instruction : make_early_inc_range(instructions(*reached[i]))) {
      if (is_operation(instruction)) {
        SmallVector<Value*> values = {&instruction};
        append_range(values, make_filter_range(instruction.operand_values(), is_real));
        IRBuilder<>(instruction.getNextNode())
            .CreateCall(check, values)
            ->setDebugLoc(instruction.getDebugLoc());
      } else if (Function* callee = callee_of(instruction);
                 callee != nullptr && !converts_texels(*callee)) {
        reached.insert(callee);
      }
    }
  }
}

bool is_finite_check(const CallInst& call) {
  return call.getCalledOperand()->getName() == kCheckName;
}

}  // namespace anymetal::backend::sanitize
