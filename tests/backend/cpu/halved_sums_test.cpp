#include "backend/cpu/passes/halved_sums.h"

#include <gtest/gtest.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Verifier.h>

namespace anymetal::backend::cpu {
namespace {

/// The factor of each multiply-add that is left of one whose halves have these two arguments: the
/// number of its argument, or -1 for a vector that is no splat.
std::vector<int> factors_after(unsigned low, unsigned high) {
  llvm::LLVMContext context;
  llvm::Module module("", context);
  llvm::IRBuilder<> builder(context);
  llvm::Type* number = builder.getFloatTy();
  llvm::Type* vector = llvm::FixedVectorType::get(number, 32);
  llvm::Function* function =
      llvm::Function::Create(llvm::FunctionType::get(vector, {number, number, vector}, false),
                             llvm::Function::ExternalLinkage, "f", module);
  builder.SetInsertPoint(llvm::BasicBlock::Create(context, "", function));
  llvm::Value* factor =
      llvm::concatenateVectors(builder, {builder.CreateVectorSplat(16, function->getArg(low)),
                                         builder.CreateVectorSplat(16, function->getArg(high))});
  builder.CreateRet(builder.CreateFMA(factor, function->getArg(2), function->getArg(2)));
  halve_sums(module);
  EXPECT_FALSE(llvm::verifyModule(module));
  std::vector<int> factors;
  for (const llvm::Instruction& one : instructions(function)) {
    if (llvm::isa<llvm::CallInst>(one)) {
      const auto* splat =
          llvm::cast_or_null<llvm::Argument>(llvm::getSplatValue(one.getOperand(0)));
      factors.push_back(splat != nullptr ? static_cast<int>(splat->getArgNo()) : -1);
    }
  }
  return factors;
}

TEST(HalvedSums, EachHalfMeetsItsOwnNumber) { EXPECT_EQ(factors_after(1, 0), (std::vector{1, 0})); }

TEST(HalvedSums, OneNumberKeepsOneSum) { EXPECT_EQ(factors_after(1, 1).size(), 1); }

}  // namespace
}  // namespace anymetal::backend::cpu
