#include "backend/host/exact_floats.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "ir/passes/bfloat_rounding.h"
#include "ir/passes/chosen_subnormals.h"

namespace anymetal::backend::host {
namespace {

using namespace llvm;

bool takes_half_to_short(const IntrinsicInst& call) {
  return call.getIntrinsicID() == Intrinsic::fptosi_sat && call.getType()->isIntOrIntVectorTy(16) &&
         call.getArgOperand(0)->getType()->getScalarType()->isHalfTy();
}

Value* convert_through_float(IntrinsicInst& call) {
  IRBuilder<> builder(&call);
  Type* floats = call.getType()->getWithNewType(builder.getFloatTy());
  return builder.CreateIntrinsic(Intrinsic::fptosi_sat, {call.getType(), floats},
                                 {builder.CreateFPExt(call.getArgOperand(0), floats)});
}

bool fuses_short_floats(const IntrinsicInst& call) {
  return call.getIntrinsicID() == Intrinsic::fmuladd &&
         call.getType()->getScalarType()->is16bitFPTy();
}

Value* fuse_in_float(IntrinsicInst& call) {
  IRBuilder<> builder(&call);
  Type* floats = call.getType()->getWithNewType(builder.getFloatTy());
  SmallVector<Value*, 3> operands;
  for (Value* operand : call.args()) {
    operands.push_back(builder.CreateFPExt(operand, floats));
  }
  return builder.CreateFPTrunc(builder.CreateIntrinsic(Intrinsic::fmuladd, {floats}, operands),
                               call.getType());
}

bool is_for_arm(const Instruction& instruction) {
  return instruction.getModule()->getTargetTriple().isAArch64();
}

bool widens_bfloat(const Instruction& instruction) {
  return isa<FPExtInst>(instruction) && instruction.getType()->getScalarType()->isFloatTy() &&
         instruction.getOperand(0)->getType()->getScalarType()->isBFloatTy();
}

Value* widen_bits(Instruction& widening) {
  IRBuilder<> builder(&widening);
  Type* shorts = widening.getType()->getWithNewType(builder.getInt16Ty());
  Value* bits = builder.CreateZExt(builder.CreateBitCast(widening.getOperand(0), shorts),
                                   shorts->getWithNewBitWidth(32));
  return builder.CreateBitCast(builder.CreateShl(bits, 16), widening.getType());
}

bool may_compare_signalling_nan(const IntrinsicInst& call) {
  return is_contained({Intrinsic::minnum, Intrinsic::maxnum}, call.getIntrinsicID()) &&
         !call.hasNoNaNs();
}

Value* compare_numbers(IntrinsicInst& call) {
  const bool is_least = call.getIntrinsicID() == Intrinsic::minnum;
  return IRBuilder<>(&call).CreateBinaryIntrinsic(
      is_least ? Intrinsic::minimumnum : Intrinsic::maximumnum, call.getArgOperand(0),
      call.getArgOperand(1), &call);
}

/// Null if the instruction may stay as it is.
Value* restated(Instruction& instruction) {
  auto* call = dyn_cast<IntrinsicInst>(&instruction);
  if (call == nullptr) {
    return is_for_arm(instruction) && widens_bfloat(instruction) ? widen_bits(instruction)
                                                                 : nullptr;
  }
  if (fuses_short_floats(*call)) {
    return fuse_in_float(*call);
  }
  if (is_for_arm(*call) && may_compare_signalling_nan(*call)) {
    return compare_numbers(*call);
  }
  return takes_half_to_short(*call) ? convert_through_float(*call) : nullptr;
}

}  // namespace

void keep_floats_exact(Module& module) {
  for (Function& function : module) {
    ir::round_integers_once(function);
    ir::keep_chosen_subnormals(function);
    for (Instruction& instruction : make_early_inc_range(instructions(function))) {
      if (Value* exact = restated(instruction)) {
        instruction.replaceAllUsesWith(exact);
        instruction.eraseFromParent();
      }
    }
  }
}

}  // namespace anymetal::backend::host
