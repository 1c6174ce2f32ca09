#include "backend/cpu/lower/arithmetic.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include <cmath>

#include "ir/passes/bfloat_rounding.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;
using llvm::Type;

bool is_short_float(const Type* type) { return type->getScalarType()->is16bitFPTy(); }

Type* with_length(Type* type, unsigned length) {
  return length == 0 ? type : FixedVectorType::get(type, length);
}

/// As `lowered_type`, with `substitute` in place of half and bfloat.
Type* map_type(Type* type, unsigned length, Type* substitute) {
  if (type->isStructTy()) {
    return StructType::get(type->getContext(), map_to_vector(type->subtypes(), [&](Type* field) {
                             return map_type(field, length, substitute);
                           }));
  }
  if (type->isVoidTy()) {
    return type;
  }
  return with_length(is_short_float(type) ? substitute : type->getScalarType(), length);
}

/// LLVM would convert the lanes one by one.
Value* emit_saturating_conversion(IRBuilderBase& builder, Value* value, Type* type,
                                  bool is_signed) {
  const int bits = static_cast<int>(type->getScalarSizeInBits());
  const auto number = [&](double x) { return ConstantFP::get(value->getType(), x); };
  const double limit = std::ldexp(1.0, is_signed ? bits - 1 : bits);
  Value* lowest = number(is_signed ? -limit : 0);
  FastMathFlags any_zero;
  any_zero.setNoSignedZeros();
  Value* clamped = builder.CreateBinaryIntrinsic(Intrinsic::maximumnum, value, lowest, any_zero);
  Value* result = nullptr;
  if (bits <= 16) {
    clamped =
        builder.CreateBinaryIntrinsic(Intrinsic::minimumnum, clamped, number(limit - 1), any_zero);
    result = builder.CreateTrunc(builder.CreateFPToSI(clamped, type->getWithNewBitWidth(32)), type);
  } else {
    result = builder.CreateSelect(
        builder.CreateFCmpOGE(value, number(limit)),
        ConstantInt::get(type,
                         is_signed ? APInt::getSignedMaxValue(bits) : APInt::getMaxValue(bits)),
        is_signed ? builder.CreateFPToSI(clamped, type) : builder.CreateFPToUI(clamped, type));
  }
  return is_signed ? builder.CreateSelect(builder.CreateFCmpUNO(value, value),
                                          Constant::getNullValue(type), result)
                   : result;
}

Value* emit_call(IRBuilderBase& builder, const CallInst& call, ArrayRef<Value*> operands,
                 Type* type) {
  const Intrinsic::ID id = call.getIntrinsicID();
  if ((id == Intrinsic::fptosi_sat || id == Intrinsic::fptoui_sat) && type->isVectorTy()) {
    return emit_saturating_conversion(builder, operands[0], type, id == Intrinsic::fptosi_sat);
  }
  SmallVector<Value*> arguments(operands);
  if (id == Intrinsic::abs || id == Intrinsic::ctlz || id == Intrinsic::cttz) {
    arguments[1] = builder.getFalse();
  }
  return builder.CreateIntrinsic(
      type, id, arguments,
      isa<FPMathOperator>(call) ? FMFSource(call.getFastMathFlags()) : FMFSource());
}

Value* emit_plain(IRBuilderBase& builder, const Instruction& instruction, ArrayRef<Value*> operands,
                  Type* type) {
  if (const auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
    return emit_call(builder, *call, operands, type);
  }
  if (isa<CastInst>(instruction) && operands[0]->getType() == type) {
    return operands[0];
  }
  if (isa<SIToFPInst, UIToFPInst>(instruction) && instruction.getType()->isBFloatTy() &&
      operands[0]->getType()->getScalarSizeInBits() > 24) {
    return ir::to_float_rounding_to_odd(builder, operands[0], type, isa<SIToFPInst>(instruction));
  }
  if (instruction.isIntDivRem() && type->isVectorTy() &&
      !isa<Constant>(instruction.getOperand(1))) {
    return emit_division(builder, instruction.getOpcode(), operands[0], operands[1]);
  }
  // The shape analysis reads it as a sum, which it must then be in inactive lanes too.
  if (const auto* sum = dyn_cast<PossiblyDisjointInst>(&instruction); sum && sum->isDisjoint()) {
    return builder.CreateAdd(operands[0], operands[1]);
  }
  Instruction* copy = instruction.clone();
  copy->mutateType(type);
  copy->dropPoisonGeneratingAnnotations();
  copy->dropUnknownNonDebugMetadata(LLVMContext::MD_invariant_load);
  if (isa<SelectInst>(copy) && is_short_float(instruction.getType())) {
    copy->clearSubclassOptionalData();
  }
  for (const auto [index, operand] : enumerate(operands)) {
    copy->setOperand(index, operand);
  }
  return builder.Insert(copy);
}

}  // namespace

Type* lowered_type(Type* type, unsigned length) {
  return map_type(type, length, Type::getInt16Ty(type->getContext()));
}

Value* to_float(IRBuilderBase& builder, Value* value, const Type* type) {
  Type* floats = value->getType()->getWithNewType(builder.getFloatTy());
  if (type->getScalarType()->isHalfTy()) {
    return builder.CreateFPExt(
        builder.CreateBitCast(value, floats->getWithNewType(builder.getHalfTy())), floats);
  }
  if (type->getScalarType()->isBFloatTy()) {
    Value* bits = builder.CreateZExt(value, value->getType()->getWithNewBitWidth(32));
    return builder.CreateBitCast(builder.CreateShl(bits, 16), floats);
  }
  return value;
}

Value* from_float(IRBuilderBase& builder, Value* value, const Type* type) {
  Type* shorts = value->getType()->getWithNewType(builder.getInt16Ty());
  if (type->getScalarType()->isHalfTy()) {
    return builder.CreateBitCast(
        builder.CreateFPTrunc(value, shorts->getWithNewType(builder.getHalfTy())), shorts);
  }
  if (type->getScalarType()->isBFloatTy()) {
    Value* bits = builder.CreateBitCast(value, shorts->getWithNewBitWidth(32));
    const auto number = [&](unsigned x) { return ConstantInt::get(bits->getType(), x); };
    Value* bias =
        builder.CreateAdd(builder.CreateAnd(builder.CreateLShr(bits, 16), 1), number(0x7fff));
    Value* rounded =
        builder.CreateSelect(builder.CreateFCmpUNO(value, value), builder.CreateOr(bits, 0x400000),
                             builder.CreateAdd(bits, bias));
    return builder.CreateTrunc(builder.CreateLShr(rounded, 16), shorts);
  }
  return value;
}

bool is_long_division(const Instruction& instruction) {
  using namespace PatternMatch;
  return instruction.isIntDivRem() && instruction.getType()->getIntegerBitWidth() > 32 &&
         !match(instruction.getOperand(1), m_Power2());
}

bool is_elementwise(const Instruction& instruction) {
  if (const auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
    const auto is_scalar_input = [&](const Use& input) {
      return takes_scalar(instruction, input.getOperandNo()) && !isa<Constant>(input);
    };
    return (isTriviallyVectorizable(call->getIntrinsicID()) || isa<WithOverflowInst>(call)) &&
           none_of(call->args(), is_scalar_input);
  }
  return isa<BinaryOperator, UnaryOperator, CastInst, CmpInst, SelectInst, GetElementPtrInst,
             FreezeInst, ExtractValueInst>(instruction) &&
         !is_long_division(instruction);
}

bool takes_scalar(const Instruction& instruction, unsigned operand) {
  if (const auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
    return isVectorIntrinsicWithScalarOpAtArg(call->getIntrinsicID(), operand, nullptr);
  }
  return isa<GetElementPtrInst>(instruction) || (isa<SelectInst>(instruction) && operand == 0);
}

iterator_range<const Use*> inputs_of(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call != nullptr ? call->args() : instruction.operands();
}

Value* emit_operation(IRBuilderBase& builder, const Instruction& instruction,
                      ArrayRef<Value*> operands, unsigned length) {
  Type* type = instruction.getType();
  const bool moves_bits =
      isa<BitCastInst, SelectInst, FreezeInst, ExtractValueInst, LoadInst, StoreInst>(instruction);
  if (moves_bits) {
    return emit_plain(builder, instruction, operands, lowered_type(type, length));
  }
  const auto* call = dyn_cast<IntrinsicInst>(&instruction);
  const bool is_abs = call != nullptr && call->getIntrinsicID() == Intrinsic::fabs;
  if (is_short_float(type) && (is_abs || isa<UnaryOperator>(instruction))) {
    return is_abs ? builder.CreateAnd(operands[0], 0x7fff) : builder.CreateXor(operands[0], 0x8000);
  }
  // A subnormal half would be a normal float.
  if (call != nullptr && call->getIntrinsicID() == Intrinsic::is_fpclass &&
      call->getArgOperand(0)->getType()->isHalfTy()) {
    Value* half = builder.CreateBitCast(operands[0], with_length(builder.getHalfTy(), length));
    return emit_plain(builder, instruction, {half, operands[1]}, lowered_type(type, length));
  }
  SmallVector<Value*> floats;
  for (const auto [input, operand] : zip(inputs_of(instruction), operands)) {
    floats.push_back(to_float(builder, operand, input->getType()));
  }
  Value* result =
      emit_plain(builder, instruction, floats, map_type(type, length, builder.getFloatTy()));
  if (!type->isStructTy()) {
    return from_float(builder, result, type);
  }
  Value* fields = PoisonValue::get(lowered_type(type, length));
  for (const auto [index, field] : enumerate(type->subtypes())) {
    fields = builder.CreateInsertValue(
        fields, from_float(builder, builder.CreateExtractValue(result, index), field), index);
  }
  return fields;
}

Value* emit_division(IRBuilderBase& builder, unsigned opcode, Value* dividend, Value* divisor) {
  Type* type = dividend->getType();
  const bool is_signed = opcode == Instruction::SDiv || opcode == Instruction::SRem;
  // With the dividend exact and bits to spare, rounding never reaches the next integer.
  Type* real = type->getWithNewType(type->getScalarSizeInBits() <= 16 ? builder.getFloatTy()
                                                                      : builder.getDoubleTy());
  const auto convert = [&](Value* x) {
    return is_signed ? builder.CreateSIToFP(x, real) : builder.CreateUIToFP(x, real);
  };
  Value* ratio = builder.CreateFDiv(convert(dividend), convert(divisor));
  Value* quotient = builder.CreateFreeze(is_signed ? builder.CreateFPToSI(ratio, type)
                                                   : builder.CreateFPToUI(ratio, type));
  const bool is_remainder = opcode == Instruction::SRem || opcode == Instruction::URem;
  return is_remainder ? builder.CreateSub(dividend, builder.CreateMul(quotient, divisor))
                      : quotient;
}

}  // namespace anymetal::backend::cpu
