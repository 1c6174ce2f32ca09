#include "frontend/air/clean.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "frontend/lower/neutral_ir.h"
#include "ir/contract.h"

namespace anymetal::frontend::air {
namespace {

// The optimiser may have passed the caller's own object, counting on this copy.
void copy_value_parameters(llvm::Function& function) {
  llvm::IRBuilder<> builder(&*function.getEntryBlock().getFirstInsertionPt());
  for (llvm::Argument& argument : function.args()) {
    if (argument.hasByValAttr() && argument.getType() == builder.getPtrTy()) {
      llvm::AllocaInst* copy = builder.CreateAlloca(argument.getParamByValType());
      copy->setAlignment(std::max(copy->getAlign(), argument.getParamAlign().valueOrOne()));
      argument.replaceAllUsesWith(copy);
      builder.CreateMemCpy(copy, copy->getAlign(), &argument, argument.getParamAlign(),
                           function.getDataLayout().getTypeAllocSize(copy->getAllocatedType()));
    }
  }
}

void reset_attributes(llvm::Function& function) {
  const llvm::AttributeList old = function.getAttributes();
  function.setAttributes({});
  function.setConvergent();
  function.setDoesNotThrow();
  for (const auto kind : {llvm::Attribute::NoInline, llvm::Attribute::AlwaysInline}) {
    if (old.hasFnAttr(kind)) {
      function.addFnAttr(kind);
    }
  }
}

void clean(llvm::Instruction& instruction) {
  instruction.dropUnknownNonDebugMetadata({llvm::LLVMContext::MD_loop});
  if (llvm::isa<llvm::FPMathOperator>(instruction)) {
    // A call of `air.*` keeps its flags for the body that it will get.
    llvm::FastMathFlags flags;
    if (takes_math_flags(instruction) || llvm::isa<llvm::CallInst>(instruction)) {
      flags = instruction.getFastMathFlags();
      flags.setNoNaNs(false);
      flags.setNoInfs(false);
      flags.setAllowReassoc(false);
    }
    instruction.copyFastMathFlags(flags);
  }
  if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
    call->setTailCall(false);
    if (!llvm::isa<llvm::IntrinsicInst>(call)) {
      call->setAttributes({});
    }
  }
}

bool is_hint(const llvm::Instruction& instruction) {
  return llvm::isa<llvm::AssumeInst, llvm::NoAliasScopeDeclInst>(instruction);
}

// Apple's linker numbers the variables of different files that have one name.
void drop_number(llvm::GlobalVariable& variable) {
  const auto [name, number] = variable.getName().rsplit('.');
  if (name.starts_with("_Z") && !number.empty() && llvm::all_of(number, llvm::isDigit)) {
    variable.setName(name.str());
  }
}

}  // namespace

void clean(llvm::Module& module) {
  const bool has_lines = !module.debug_compile_units().empty();
  for (llvm::NamedMDNode& list : llvm::make_early_inc_range(module.named_metadata())) {
    if (list.getName() != "llvm.dbg.cu") {
      module.eraseNamedMetadata(&list);
    }
  }
  if (has_lines) {
    module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
  }
  module.setDataLayout(ir::kDataLayout);
  for (llvm::GlobalObject& object : module.global_objects()) {
    object.setSection("");
  }
  for (llvm::GlobalVariable& variable : module.globals()) {
    drop_number(variable);
  }
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) {
      copy_value_parameters(function);
    }
    if (!function.isIntrinsic()) {
      reset_attributes(function);
    }
    for (llvm::Instruction& instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      if (is_hint(instruction)) {
        instruction.eraseFromParent();
      } else {
        clean(instruction);
      }
    }
  }
  neutralize(module);
}

}  // namespace anymetal::frontend::air
