#include "backend/sanitize/passes/checks/regrouping.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace anymetal::backend::sanitize {
namespace {

using namespace llvm;
using namespace PatternMatch;

constexpr StringLiteral kMark = "sanitize.fast";
constexpr StringLiteral kName = "sanitize.sum";

/// A sum that keeps more than this share of its terms' size loses little in any order.
constexpr double kCancelled = 1.0 / 4096;

Instruction* as_fast(Value* value) {
  auto* instruction = dyn_cast<Instruction>(value);
  return instruction != nullptr && instruction->hasMetadata(kMark) ? instruction : nullptr;
}

bool is_sum(Value* value) {
  const Instruction* instruction = as_fast(value);
  return instruction != nullptr &&
         (instruction->getOpcode() == Instruction::FAdd ||
          instruction->getOpcode() == Instruction::FSub || isa<CallInst>(instruction));
}

/// Stands for `scale * value * factor`.
struct Term {
  float scale = 1;
  Value* value = nullptr;
  Value* factor = nullptr;
};

class Terms {
 public:
  /// `is_deep` also opens the sums whose results have other uses.
  Terms(Instruction& sum, bool is_deep) : is_deep_(is_deep) { open(sum, 1); }

  /// Longer sums, and those of many products, are the inner loops of ordinary kernels.
  bool is_short() const {
    return all_.size() <= kMostTerms && visits_ <= kMostVisits &&
           count_if(all_, [](const Term& term) { return term.factor != nullptr; }) <= 2;
  }
  ArrayRef<Term> all() const { return all_; }

 private:
  static constexpr unsigned kMostVisits = 4 * kMostTerms;

  void open(Instruction& sum, float scale) {
    if (isa<CallInst>(sum)) {
      add_product(sum.getOperand(0), sum.getOperand(1), scale);
      add(sum.getOperand(2), scale);
    } else {
      add(sum.getOperand(0), scale);
      add(sum.getOperand(1), sum.getOpcode() == Instruction::FSub ? -scale : scale);
    }
  }

  void add(Value* value, float scale) {
    Instruction* fast = ++visits_ <= kMostVisits ? as_fast(value) : nullptr;
    if (fast != nullptr && fast->getOpcode() == Instruction::FNeg) {
      add(fast->getOperand(0), -scale);
    } else if (fast != nullptr && fast->getOpcode() == Instruction::FMul) {
      add_product(fast->getOperand(0), fast->getOperand(1), scale);
    } else if (fast != nullptr && (is_deep_ || fast->hasOneUse())) {
      open(*fast, scale);
    } else {
      all_.push_back({scale, value});
    }
  }

  void add_product(Value* a, Value* b, float scale) {
    if (isa<ConstantFP>(b)) {
      std::swap(a, b);
    }
    const auto* constant = dyn_cast<ConstantFP>(a);
    if (constant == nullptr) {
      all_.push_back({scale, a, b});
      return;
    }
    scale *= constant->getValue().convertToFloat();
    // Multiplying out pays only where it leaves a constant to fold.
    if (is_sum(b) && isa<BinaryOperator>(b) &&
        any_of(cast<Instruction>(b)->operands(), IsaPred<ConstantFP>)) {
      open(*cast<Instruction>(b), scale);
    } else {
      all_.push_back({scale, b});
    }
  }

  bool is_deep_;
  unsigned visits_ = 0;
  SmallVector<Term> all_;
};

}  // namespace

void mark_fast_arithmetic(Lowering& lowering) {
  lowering.reserve_slots(1 + kMostTerms);
  for (Instruction& instruction : instructions(lowering.function)) {
    const bool is_regrouped =
        is_contained({Instruction::FAdd, Instruction::FSub, Instruction::FMul},
                     instruction.getOpcode()) ||
        instruction.getOpcode() == Instruction::FNeg ||
        match(&instruction, m_Intrinsic<Intrinsic::fmuladd>());
    // Each mode that allows reciprocals allows regrouping, for which kernel IR has no flag.
    if (is_regrouped && instruction.getType()->isFloatTy() && instruction.hasAllowReciprocal()) {
      instruction.setMetadata(kMark, MDNode::get(instruction.getContext(), {}));
    }
  }
}

void watch_sums(Lowering& lowering) {
  Function& function = lowering.function;
  SmallVector<std::pair<Instruction*, Terms>, 0> sums;
  for (Instruction& sum : instructions(function)) {
    if (is_sum(&sum) && !all_of(sum.users(), is_sum)) {
      Terms terms(sum, true);
      terms = terms.is_short() ? terms : Terms(sum, false);
      if (terms.is_short() && terms.all().size() > 2) {
        sums.emplace_back(&sum, std::move(terms));
      }
    }
  }
  for (const auto& [sum, terms] : sums) {
    IRBuilder<> builder(sum->getNextNode());
    builder.SetCurrentDebugLocation(sum->getDebugLoc());
    SmallVector<Value*> values = {sum};
    for (const auto& [scale, value, factor] : terms.all()) {
      Value* term = factor != nullptr ? builder.CreateFMul(value, factor) : value;
      values.push_back(
          scale == 1 ? term : builder.CreateFMul(term, ConstantFP::get(sum->getType(), scale)));
    }
    builder.CreateCall(function.getParent()->getOrInsertFunction(
                           kName, FunctionType::get(builder.getVoidTy(), true)),
                       values);
  }
}

void add_sum_checks(Lowering& lowering) {
  SmallVector<CallInst*> calls;
  for (Instruction& instruction : instructions(lowering.function)) {
    auto* call = dyn_cast<CallInst>(&instruction);
    if (call != nullptr && call->getCalledOperand()->getName() == kName) {
      calls.push_back(call);
    }
  }
  for (CallInst* call : reverse(calls)) {
    IRBuilder<> builder(call);
    const SmallVector<Value*> values(call->args());
    const auto size_of = [&](Value* value) {
      return builder.CreateUnaryIntrinsic(Intrinsic::fabs, value);
    };
    Value* total = size_of(values[1]);
    for (Value* term : drop_begin(values, 2)) {
      total = builder.CreateFAdd(total, size_of(term));
    }
    Value* cancels = builder.CreateFCmpOLT(
        size_of(values[0]),
        builder.CreateFMul(total, ConstantFP::get(total->getType(), kCancelled)));
    builder.SetInsertPoint(SplitBlockAndInsertIfThen(cancels, call, false));
    lowering.operate(builder, {.op = Op::Regroup}, values);
    call->eraseFromParent();
  }
}

}  // namespace anymetal::backend::sanitize
