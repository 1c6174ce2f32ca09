#include "backend/cpu/passes/memory/opaque_clamps.h"

#include <gtest/gtest.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/SourceMgr.h>

namespace anymetal::backend::cpu {
namespace {

TEST(OpaqueClamps, OnlyAFreezeSeesAScalarClamp) {
  llvm::LLVMContext context;
  llvm::SMDiagnostic error;
  const auto module = llvm::parseAssemblyString(R"(
    define i32 @f(i32 %row, <4 x i32> %rows) {
      %scalar = call i32 @llvm.smin.i32(i32 %row, i32 7)
      %vector = call <4 x i32> @llvm.umax.v4i32(<4 x i32> %rows, <4 x i32> splat (i32 7))
      %first = extractelement <4 x i32> %vector, i32 %scalar
      %sum = add i32 %scalar, %first
      ret i32 %sum
    })",
                                                error, context);
  ASSERT_NE(module, nullptr) << error.getMessage().str();
  make_clamps_opaque(*module);
  EXPECT_FALSE(llvm::verifyModule(*module));
  for (const llvm::Instruction& one : instructions(module->getFunction("f"))) {
    if (llvm::isa<llvm::CallInst>(one)) {
      ASSERT_TRUE(one.hasOneUse());
      EXPECT_EQ(llvm::isa<llvm::FreezeInst>(one.user_back()), one.getName() == "scalar");
    }
  }
}

}  // namespace
}  // namespace anymetal::backend::cpu
