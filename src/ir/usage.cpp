#include "ir/usage.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Module.h>

#include "ir/passes.h"

namespace anymetal::ir {
namespace {

class Simplification final : public Compilation {
 public:
  using Compilation::Compilation;

  Passes variant_passes() override {
    constexpr Budget kBudget = {.operations = 1 << 14};
    return flattening(*this, kLanes, kBudget) + Passes{promotion(*this)} +
           simplification(*this, kBudget) + Passes{local_passes("drop-arguments", "deadargelim")};
  }
};

}  // namespace

std::vector<bool> used_parameters(const Kernel& kernel) {
  SharedWork none;
  Simplification simplified(kernel, none, {}, kernel.signature.name);
  simplified.finish();
  std::vector<bool> used;
  for (const llvm::Argument& parameter : simplified.entry().args()) {
    used.push_back(!parameter.use_empty());
  }
  return used;
}

unsigned threadgroup_axes(const Kernel& kernel) {
  constexpr unsigned kAll = 3;
  llvm::LLVMContext context;
  auto module = llvm::expectedToOptional(
      llvm::getLazyBitcodeModule({kernel.bitcode, ""}, context, /*ShouldLazyLoadMetadata=*/true));
  const llvm::Function* entry = module ? (*module)->getFunction(kEntryName) : nullptr;
  return entry != nullptr ? entry->getFnAttributeAsParsedInteger(kThreadgroupAxes, kAll) : kAll;
}

}  // namespace anymetal::ir
