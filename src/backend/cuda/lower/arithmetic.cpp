#include "backend/cuda/lower/arithmetic.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

#include "ir/intrinsics.h"

namespace anymetal::backend::cuda {
namespace {

namespace id = llvm::Intrinsic;
using namespace llvm::PatternMatch;

constexpr std::array kApproximations = {id::nvvm_ex2_approx_ftz,     id::nvvm_lg2_approx_ftz_f,
                                        id::nvvm_sin_approx_ftz_f,   id::nvvm_cos_approx_ftz_f,
                                        id::nvvm_rsqrt_approx_ftz_f, id::nvvm_sqrt_approx_ftz_f};
static_assert(kApproximations.size() == ir::kReplaceableMath.size());

llvm::Value* divide_roughly(llvm::IRBuilderBase& builder, llvm::Instruction& division) {
  builder.setFastMathFlags(division.getFastMathFlags());
  return builder.CreateFMul(
      division.getOperand(0),
      builder.CreateIntrinsic(id::nvvm_rcp_approx_ftz_f, {division.getOperand(1)}));
}

// In float the reciprocal of any half is in range, and one correction settles the ties. The
// remainder is NaN where an operand is zero or infinite, and the estimate is then exact.
llvm::Value* divide_halves(llvm::IRBuilderBase& builder, llvm::Value* left, llvm::Value* right) {
  if (const auto* type = llvm::dyn_cast<llvm::FixedVectorType>(left->getType())) {
    llvm::Value* result = left;
    for (unsigned i = 0; i < type->getNumElements(); ++i) {
      llvm::Value* element = builder.CreateExtractElement(left, i);
      result = builder.CreateInsertElement(
          result, divide_halves(builder, element, builder.CreateExtractElement(right, i)), i);
    }
    return result;
  }
  llvm::Value* dividend = builder.CreateFPExt(left, builder.getFloatTy());
  llvm::Value* divisor = builder.CreateFPExt(right, builder.getFloatTy());
  llvm::Value* reciprocal = builder.CreateIntrinsic(id::nvvm_rcp_approx_ftz_f, {divisor});
  llvm::Value* estimate = builder.CreateFMul(dividend, reciprocal);
  llvm::Value* remainder = builder.CreateFMA(builder.CreateFNeg(estimate), divisor, dividend);
  llvm::Value* is_off =
      builder.CreateFCmpONE(remainder, llvm::ConstantFP::getZero(builder.getFloatTy()));
  return builder.CreateFPTrunc(
      builder.CreateSelect(is_off, builder.CreateFMA(remainder, reciprocal, estimate), estimate),
      left->getType());
}

bool is_bfloat(const llvm::Value* value) { return value->getType()->getScalarType()->isBFloatTy(); }

// Whether the instruction reads its operands as bfloat numbers, and does not just move their bits.
bool computes_on_bfloat(const llvm::Instruction& instruction) {
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) {
    return is_bfloat(call) && llvm::all_of(call->args(), is_bfloat) &&
           llvm::isTriviallyVectorizable(call->getIntrinsicID()) &&
           call->getIntrinsicID() != id::fabs && call->getIntrinsicID() != id::copysign;
  }
  return llvm::isa<llvm::BinaryOperator, llvm::FCmpInst>(instruction) &&
         is_bfloat(instruction.getOperand(0));
}

// The instructions for bfloat cannot flush subnormals; those for float do.
llvm::Value* compute_in_float(llvm::IRBuilderBase& builder, llvm::Instruction& instruction) {
  llvm::Type* floats = instruction.getType()->getWithNewType(builder.getFloatTy());
  llvm::SmallVector<llvm::Value*, 3> operands;
  for (llvm::Value* operand : llvm::make_filter_range(instruction.operand_values(), is_bfloat)) {
    operands.push_back(builder.CreateFPExt(operand, floats));
  }
  if (const auto* comparison = llvm::dyn_cast<llvm::FCmpInst>(&instruction)) {
    return builder.CreateFCmp(comparison->getPredicate(), operands[0], operands[1]);
  }
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  return builder.CreateFPTrunc(
      call != nullptr ? builder.CreateIntrinsic(floats, call->getIntrinsicID(), operands)
                      : builder.CreateNAryOp(instruction.getOpcode(), operands),
      instruction.getType());
}

// The hardware saturates and turns NaN into 0 when it converts to 32 bits.
llvm::Value* convert(llvm::IRBuilderBase& builder, llvm::IntrinsicInst& conversion) {
  const bool is_signed = conversion.getIntrinsicID() == id::fptosi_sat;
  const unsigned bits = conversion.getType()->getIntegerBitWidth();
  llvm::Value* value = builder.CreateIntrinsic(
      is_signed ? id::nvvm_f2i_rz_ftz : id::nvvm_f2ui_rz_ftz,
      {builder.CreateFPExt(conversion.getArgOperand(0), builder.getFloatTy())});
  if (bits < 32 && is_signed) {
    value = builder.CreateBinaryIntrinsic(id::smax, value, builder.getInt32(llvm::minIntN(bits)));
    value = builder.CreateBinaryIntrinsic(id::smin, value, builder.getInt32(llvm::maxIntN(bits)));
  } else if (bits < 32) {
    value = builder.CreateBinaryIntrinsic(id::umin, value, builder.getInt32(llvm::maxUIntN(bits)));
  }
  return builder.CreateTrunc(value, conversion.getType());
}

// Widening a half loses the sign of a NaN.
llvm::Value* copy_sign_of_half(llvm::IRBuilderBase& builder, llvm::Value* magnitude,
                               llvm::Value* half) {
  llvm::Value* bits =
      builder.CreateSExt(builder.CreateBitCast(half, builder.getInt16Ty()), builder.getInt32Ty());
  return builder.CreateCopySign(magnitude, builder.CreateBitCast(bits, builder.getFloatTy()));
}

// Quantised weights are unpacked by `word & mask | exponent`. An instruction holds one constant, so
// the assembler makes two of that, unless `lop3` has it keep the other in a register.
llvm::Value* mask_and_set(llvm::IRBuilderBase& builder, llvm::Value* word, llvm::Value* mask,
                          llvm::Value* bits) {
  llvm::Type* type = builder.getInt32Ty();
  auto* lop3 = llvm::InlineAsm::get(llvm::FunctionType::get(type, {type, type, type}, false),
                                    "lop3.b32 $0, $1, $2, $3, 0xea;", "=r,r,r,r", false);
  llvm::CallInst* call = builder.CreateCall(lop3, {word, mask, bits});
  call->setDoesNotAccessMemory();
  call->setDoesNotThrow();
  return call;
}

llvm::Value* select(llvm::IRBuilderBase& builder, llvm::Instruction& instruction) {
  llvm::Type* type = instruction.getType();
  if (computes_on_bfloat(instruction)) {
    return compute_in_float(builder, instruction);
  }
  const bool is_division = instruction.getOpcode() == llvm::Instruction::FDiv;
  if (is_division && type->getScalarType()->isHalfTy()) {
    return divide_halves(builder, instruction.getOperand(0), instruction.getOperand(1));
  }
  if (is_division && type->isFloatTy() &&
      (instruction.hasAllowReciprocal() || instruction.hasApproxFunc())) {
    return divide_roughly(builder, instruction);
  }
  auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  if (call != nullptr && type->isIntegerTy() && type->getIntegerBitWidth() <= 32 &&
      (call->getIntrinsicID() == id::fptosi_sat || call->getIntrinsicID() == id::fptoui_sat)) {
    return convert(builder, *call);
  }
  llvm::Value* word = nullptr;
  llvm::ConstantInt* mask = nullptr;
  llvm::ConstantInt* bits = nullptr;
  // An index is left alone, since its constant can become the offset of an access.
  if (type->isIntegerTy(32) &&
      llvm::all_of(instruction.users(), llvm::IsaPred<llvm::BitCastInst>) &&
      match(&instruction, m_Or(m_And(m_Value(word), m_ConstantInt(mask)), m_ConstantInt(bits)))) {
    return mask_and_set(builder, word, mask, bits);
  }
  llvm::Value* magnitude = nullptr;
  llvm::Value* sign = nullptr;
  if (type->isFloatTy() &&
      match(&instruction, m_CopySign(m_Value(magnitude), m_FPExt(m_Value(sign))))) {
    return copy_sign_of_half(builder, magnitude, sign);
  }
  return nullptr;
}

// LLVM 22 drops the test in `n < 64 ? x << n : 0`, since PTX's shifts give zero for long counts.
// But they see only the low 32 bits of `n`.
void keep_guard_of_shift(llvm::IRBuilderBase& builder, llvm::Instruction& shift) {
  if (shift.isLogicalShift() && llvm::any_of(shift.users(), llvm::IsaPred<llvm::SelectInst>) &&
      llvm::isPowerOf2_32(shift.getType()->getScalarSizeInBits())) {
    shift.setOperand(
        1, builder.CreateAnd(shift.getOperand(1), shift.getType()->getScalarSizeInBits() - 1));
  }
}

bool are_twins(const llvm::Value* low, const llvm::Value* high, const llvm::BasicBlock* block) {
  const auto suits = [&](const llvm::Value* value) {
    const auto* one = llvm::dyn_cast<llvm::Instruction>(value);
    return one != nullptr && one->hasOneUse() && one->getParent() == block &&
           (match(one, m_Intrinsic<id::fmuladd>()) || llvm::isa<llvm::UnaryOperator>(one) ||
            llvm::is_contained(
                {llvm::Instruction::FAdd, llvm::Instruction::FSub, llvm::Instruction::FMul},
                one->getOpcode()));
  };
  return suits(low) && suits(high) &&
         llvm::cast<llvm::Instruction>(low)->isSameOperationAs(llvm::cast<llvm::Instruction>(high));
}

// The word with these two halves, if they come from words by the same bitwise operations. LLVM
// moves those of `as_type<half2>(bits | exponents)` into each half.
llvm::Value* word_of(llvm::IRBuilderBase& builder, llvm::Value* low, llvm::Value* high) {
  llvm::Value* word = nullptr;
  if (match(low, m_Trunc(m_Value(word))) && word->getType()->isIntegerTy(32) &&
      match(high, m_Trunc(m_LShr(m_Specific(word), m_SpecificInt(16))))) {
    return word;
  }
  const auto* first = llvm::dyn_cast<llvm::BinaryOperator>(low);
  const auto* second = llvm::dyn_cast<llvm::BinaryOperator>(high);
  const llvm::APInt* lower = nullptr;
  const llvm::APInt* upper = nullptr;
  if (first == nullptr || second == nullptr || !first->isBitwiseLogicOp() ||
      first->getOpcode() != second->getOpcode() || !match(first->getOperand(1), m_APInt(lower)) ||
      !match(second->getOperand(1), m_APInt(upper))) {
    return nullptr;
  }
  word = word_of(builder, first->getOperand(0), second->getOperand(0));
  return word != nullptr
             ? builder.CreateBinOp(first->getOpcode(), word, builder.getInt(upper->concat(*lower)))
             : nullptr;
}

// Two halves as a vector, with the last `depth` operations that they have in common done on that.
llvm::Value* paired(llvm::IRBuilderBase& builder, llvm::Value* low, llvm::Value* high, int depth) {
  auto* type = llvm::FixedVectorType::get(low->getType(), 2);
  llvm::Value* lower = nullptr;
  llvm::Value* upper = nullptr;
  if (match(low, m_BitCast(m_Value(lower))) && match(high, m_BitCast(m_Value(upper)))) {
    if (llvm::Value* word = word_of(builder, lower, upper)) {
      return builder.CreateBitCast(word, type);
    }
  }
  if (depth == 0 || !are_twins(low, high, builder.GetInsertBlock())) {
    return builder.CreateInsertElement(builder.CreateInsertElement(type, low, std::uint64_t{0}),
                                       high, 1);
  }
  auto* first = llvm::cast<llvm::Instruction>(low);
  auto* second = llvm::cast<llvm::Instruction>(high);
  const bool is_fused = llvm::isa<llvm::CallInst>(first);
  llvm::SmallVector<llvm::Value*, 3> operands;
  for (unsigned i = 0; i < (is_fused ? 3 : first->getNumOperands()); ++i) {
    operands.push_back(paired(builder, first->getOperand(i), second->getOperand(i), depth - 1));
  }
  builder.setFastMathFlags(first->getFastMathFlags() & second->getFastMathFlags());
  return is_fused ? builder.CreateIntrinsic(type, id::fmuladd, operands)
                  : builder.CreateNAryOp(first->getOpcode(), operands);
}

// The front end computes a `half2` element by element. The assembler joins such instructions again,
// but spends one more on each pair that goes in or out.
void pair_halves(llvm::Function& kernel) {
  constexpr int kMostDepth = 16;
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(kernel))) {
    llvm::Value* low = nullptr;
    llvm::Value* high = nullptr;
    if (match(&instruction, m_InsertElt(m_InsertElt(m_Undef(), m_Value(low), m_Zero()),
                                        m_Value(high), m_One())) &&
        instruction.getType() == llvm::FixedVectorType::get(low->getType(), 2) &&
        low->getType()->isHalfTy() && are_twins(low, high, instruction.getParent())) {
      llvm::IRBuilder<> builder(&instruction);
      instruction.replaceAllUsesWith(paired(builder, low, high, kMostDepth));
      llvm::RecursivelyDeleteTriviallyDeadInstructions(&instruction);
    }
  }
}

}  // namespace

void use_hardware_math(llvm::Module& module) {
  for (const auto& [name, approximation] : llvm::zip(ir::kReplaceableMath, kApproximations)) {
    llvm::Function* function = module.getFunction(name);
    if (function == nullptr) {
      continue;
    }
    function->deleteBody();
    function->setLinkage(llvm::Function::InternalLinkage);
    llvm::IRBuilder<> builder(llvm::BasicBlock::Create(module.getContext(), "", function));
    builder.CreateRet(
        builder.CreateIntrinsic(builder.getFloatTy(), approximation, {function->getArg(0)}));
  }
}

void select_arithmetic(llvm::Function& kernel) {
  pair_halves(kernel);
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(kernel))) {
    llvm::IRBuilder<> builder(&instruction);
    keep_guard_of_shift(builder, instruction);
    if (llvm::Value* value = select(builder, instruction)) {
      instruction.replaceAllUsesWith(value);
      instruction.eraseFromParent();
    }
  }
}

}  // namespace anymetal::backend::cuda
