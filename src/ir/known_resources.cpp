#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>

#include "ir/module.h"
#include "ir/passes/late_calls.h"
#include "ir/stage.h"
#include "support/fail.h"

namespace anymetal::ir {
namespace {

constexpr std::uint64_t kIdSize = 8;

/// The loads of the id that the parameter points to. A copy of it becomes a load and a store.
llvm::SmallVector<llvm::LoadInst*> loads_of(llvm::Argument& parameter, llvm::Type* type) {
  llvm::SmallVector<llvm::LoadInst*> loads;
  for (llvm::User* user : llvm::to_vector(parameter.users())) {
    auto* copy = llvm::dyn_cast<llvm::MemCpyInst>(user);
    if (copy != nullptr && copy->getLengthInBytes() == llvm::APInt(64, kIdSize)) {
      llvm::IRBuilder<> builder(copy);
      loads.push_back(builder.CreateAlignedLoad(type, &parameter, copy->getSourceAlign()));
      builder.CreateAlignedStore(loads.back(), copy->getRawDest(), copy->getDestAlign());
      copy->eraseFromParent();
    } else if (auto* load = llvm::dyn_cast<llvm::LoadInst>(user);
               load && load->getType()->isIntOrPtrTy()) {
      loads.push_back(load);
    }
  }
  return loads;
}

}  // namespace

Kernel with_known_resources(const Kernel& kernel, KnownResources known) {
  ensure(known.size() <= kernel.signature.parameters.size(), "more resources than parameters");
  const Module code = load(kernel);
  llvm::Type* word = llvm::Type::getInt64Ty(*code.context);
  llvm::Type* record = llvm::PointerType::get(*code.context, kConstantSpace);
  for (auto [value, parameter, argument] :
       llvm::zip(known, kernel.signature.parameters, code.entry().args())) {
    if (!value) {
      continue;
    }
    const bool is_sampler = parameter.kind == Parameter::Kind::Sampler;
    for (llvm::LoadInst* id : loads_of(argument, is_sampler ? word : record)) {
      if (is_sampler) {
        id->replaceAllUsesWith(
            llvm::Constant::getIntegerValue(id->getType(), llvm::APInt(64, *value)));
        id->eraseFromParent();
      } else {
        note_traits(*id, *value);
      }
    }
  }
  return {kernel.signature, to_bitcode(*code.module)};
}

}  // namespace anymetal::ir
