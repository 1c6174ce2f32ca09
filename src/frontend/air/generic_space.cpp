#include "frontend/air/generic_space.h"

#include <llvm/IR/InstIterator.h>

#include "frontend/lower/pointers/generic_pointers.h"
#include "frontend/lower/pointers/pointer_spaces.h"
#include "ir/space_merger.h"

namespace anymetal::frontend::air {
namespace {

void merge_generic_space(llvm::Module& module) {
  static constexpr std::array kAirGenericSpace = {8U};
  ir::SpaceMerger merger(module, kAirGenericSpace);
  const auto changes = [&](llvm::Type* type) { return merger.remapType(type) != type; };
  const auto is_pointer = [&](const llvm::Value* value) {
    return value->getType()->isPointerTy() && changes(value->getType());
  };
  bool is_needed = false;
  for (llvm::Function* function : llvm::to_vector(llvm::make_pointer_range(module))) {
    is_needed =
        is_needed || llvm::any_of(llvm::instructions(*function), [&](llvm::Instruction& step) {
          return is_pointer(&step) || llvm::any_of(step.operands(), is_pointer);
        });
    if (!function->isIntrinsic() && changes(function->getFunctionType())) {
      merger.retype(*function)->copyMetadata(function, 0);
      is_needed = true;
    }
  }
  if (is_needed) {
    expand_constant_pointers(module, kAirGenericSpace.front());
    llvm::for_each(module, [&](llvm::Function& function) { merger.remap(function); });
    merger.finish();
  }
}

}  // namespace

void adopt_generic_pointers(llvm::Module& module) {
  merge_generic_space(module);
  for (llvm::Function& function : module) {
    const std::string name = function.getName().str();
    const llvm::FunctionType* type = function.getFunctionType();
    if (name.starts_with("air.is_") && space_asked_by("am" + name.substr(3)) &&
        function.isDeclaration() && type->getReturnType()->isIntegerTy(1) &&
        type->getNumParams() == 1 && is_generic(type->getParamType(0))) {
      function.setName("am" + name.substr(3));
    }
  }
}

}  // namespace anymetal::frontend::air
