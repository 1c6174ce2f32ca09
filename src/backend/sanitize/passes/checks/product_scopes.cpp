#include "backend/sanitize/passes/checks/product_scopes.h"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "ir/intrinsics.h"
#include "ir/product_offer.h"

namespace anymetal::backend::sanitize {
namespace {

constexpr llvm::StringLiteral kFailureName = "sanitize.partial_scope";

}  // namespace

void add_scope_checks(llvm::Module& module) {
  using enum ir::Intrinsic;
  for (const ir::ProductOffer& offer : ir::ProductOffer::all_in(module)) {
    llvm::IRBuilder<> builder(&offer.call());
    llvm::Type* word = builder.getInt32Ty();
    llvm::Value* threads = builder.getInt32(1);
    for (unsigned axis = 0; axis < 3; ++axis) {
      threads = builder.CreateMul(
          threads, ir::call(builder, ThreadgroupSize, word, {builder.getInt32(axis)}));
    }
    llvm::Value* scope = builder.getInt32(offer.simdgroups());
    llvm::Value* whole_scopes =
        builder.CreateUDiv(threads, builder.CreateMul(scope, ir::call(builder, SimdWidth, word)));
    llvm::Value* own_scope = builder.CreateUDiv(ir::call(builder, SimdGroup, word), scope);
    builder.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(
        builder.CreateICmpUGE(own_scope, whole_scopes), &offer.call(), false));
    builder.CreateCall(module.getOrInsertFunction(kFailureName, builder.getVoidTy()))
        ->setDebugLoc(offer.call().getDebugLoc());
  }
}

bool is_failed_scope_check(const llvm::CallInst& call) {
  return call.getCalledOperand()->getName() == kFailureName;
}

}  // namespace anymetal::backend::sanitize
