#include "frontend/lower/pointers/generic_pointers.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <map>

#include "frontend/lower/pointers/pointer_spaces.h"
#include "frontend/lower/pointers/retyping.h"
#include "ir/calls.h"
#include "ir/kernel.h"

namespace anymetal::frontend {
namespace {

// The instructions that copies of functions may add. Past that, pointers stay tagged.
constexpr std::size_t kCopyBudget = 200'000;

bool is_space_query(const llvm::Function& function) {
  return space_asked_by(function.getName()).has_value();
}

enum class Split {
  BySpaces,  ///< A copy for each combination of the arguments' spaces.
  ByCall,    ///< A copy for each call, where calls may mix up the pointers in each other's memory.
};

bool split_callees(llvm::Function& entry, const PointerSpaces& spaces, Split how,
                   std::size_t& budget) {
  const auto is_affected = [&](const llvm::Argument& parameter) {
    return is_generic(parameter.getType()) &&
           (how == Split::BySpaces ? is_mixed(spaces.of(&parameter))
                                   : spaces.leads_to_mixed(&parameter));
  };
  const std::size_t before = budget;
  // A copy's own calls are new to the analysis, so callees go first.
  for (llvm::Function* function : ir::callees_first(entry)) {
    if (llvm::none_of(function->args(), is_affected)) {
      continue;
    }
    const std::size_t size = function->getInstructionCount();
    std::map<std::vector<Spaces>, llvm::Function*> copies;
    for (llvm::CallInst* call : ir::calls_of(*function)) {
      std::vector<Spaces> key(how == Split::ByCall ? 1 : 0, copies.size());
      for (const llvm::Value* argument : call->args()) {
        key.push_back(spaces.of(argument));
      }
      llvm::Function*& copy = copies.try_emplace(key, nullptr).first->second;
      if (copy == nullptr && copies.size() > 1 && size <= budget) {
        budget -= size;
        llvm::ValueToValueMapTy values;
        copy = llvm::CloneFunction(function, values);
      }
      if (copy != nullptr) {
        call->setCalledFunction(copy);
      }
    }
  }
  return budget != before;
}

}  // namespace

void expand_constant_pointers(llvm::Module& module, unsigned space) {
  llvm::SmallSetVector<llvm::Constant*, 8> found;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      for (llvm::Value* operand : instruction.operands()) {
        for (auto* step = llvm::dyn_cast<llvm::ConstantExpr>(operand); step != nullptr;
             step = llvm::dyn_cast<llvm::ConstantExpr>(step->getOperand(0))) {
          if (step->getType() == llvm::PointerType::get(module.getContext(), space)) {
            found.insert(step);
          }
        }
      }
    }
  }
  llvm::convertUsersOfConstantsToInstructions(found.getArrayRef(), nullptr, false,
                                              /*IncludeSelf=*/true);
}

void resolve_generic_pointers(llvm::Module& module) {
  expand_constant_pointers(module, ir::kThreadSpace);
  llvm::Function& entry = *module.getFunction(ir::kEntryName);
  std::optional<PointerSpaces> spaces(std::in_place, module);
  if (spaces->is_all_thread() && llvm::none_of(module, is_space_query)) {
    return;
  }
  std::size_t budget = kCopyBudget;
  while (split_callees(entry, *spaces, Split::BySpaces, budget) ||
         split_callees(entry, *spaces, Split::ByCall, budget)) {
    spaces.emplace(module);
  }
  retype_pointers(module, *spaces);
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    if (is_space_query(function)) {
      function.eraseFromParent();
    }
  }
}

}  // namespace anymetal::frontend
