#include "frontend/lower/neutral_ir.h"

#include <fmt/format.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/AttributeMask.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "frontend/lower/calls/link.h"
#include "frontend/lower/pointers/threadgroup_addresses.h"
#include "ir/intrinsics.h"
#include "ir/module.h"
#include "ir/stages/calls.h"
#include "ir/static_memory.h"

namespace anymetal::frontend {
namespace {

using llvm::dyn_cast;

// Clang passes a temporary of its own for every struct, so `byval` would only add a second copy.
// Others let accesses move as if no other thread existed, which is for the back ends to decide.
llvm::AttributeList plain(llvm::AttributeList list, llvm::LLVMContext& context) {
  llvm::AttributeMask unwanted;
  for (const llvm::Attribute attribute : list.getFnAttrs()) {
    if (attribute.isStringAttribute()) {
      unwanted.addAttribute(attribute);
    }
  }
  for (const auto kind :
       {llvm::Attribute::ByVal, llvm::Attribute::Dereferenceable, llvm::Attribute::NonNull,
        llvm::Attribute::NoAlias, llvm::Attribute::OptimizeNone, llvm::Attribute::NoRecurse}) {
    unwanted.addAttribute(kind);
  }
  for (const unsigned index : list.indexes()) {
    list = list.removeAttributesAtIndex(context, index, unwanted);
  }
  return list;
}

void declare_variable(llvm::CallInst& annotation, llvm::DIBuilder& debug) {
  llvm::StringRef name;
  const llvm::DILocation* place = annotation.getDebugLoc().get();
  if (place != nullptr && llvm::getConstantStringInfo(annotation.getArgOperand(1), name) &&
      name.consume_front(kVariablePrefix)) {
    llvm::DILocalVariable* variable = debug.createAutoVariable(
        place->getScope(), name, place->getFile(), place->getLine(), nullptr);
    debug.insertDeclare(annotation.getArgOperand(0), variable, debug.createExpression(), place,
                        annotation.getIterator());
  }
}

// SPIR's null pointers are casts of the one in its generic space. LLVM cannot fold such a cast, and
// NVIDIA's code generator makes an undefined value of it.
void zero_null_pointers(llvm::LLVMContext& context) {
  constexpr unsigned kSpirGenericSpace = 4;
  llvm::Constant* generic =
      llvm::ConstantPointerNull::get(llvm::PointerType::get(context, kSpirGenericSpace));
  for (unsigned space = ir::kThreadSpace; space <= ir::kThreadgroupSpace; ++space) {
    auto* type = llvm::PointerType::get(context, space);
    llvm::ConstantExpr::getAddrSpaceCast(generic, type)
        ->replaceAllUsesWith(llvm::ConstantPointerNull::get(type));
  }
}

// Without the scopes around it, such as the function of a threadgroup variable.
std::string source_name(const llvm::GlobalValue& value) {
  const std::string name = llvm::demangle(value.getName());
  const std::size_t scope = name.rfind("::");
  return scope == std::string::npos || llvm::isa<llvm::Function>(value) ? name
                                                                        : name.substr(scope + 2);
}

class CallChecker {
 public:
  explicit CallChecker(Reporter& reporter) : reporter_(reporter) {}

  // `caller` is the last place in the user's source on the way here.
  void visit(const llvm::Function& function, const llvm::Instruction* caller) {
    const llvm::DISubprogram* scope = function.getSubprogram();
    const bool is_users = scope != nullptr && !scope->getFilename().starts_with(ir::kStdlibDir);
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const llvm::Instruction* here = is_users || caller == nullptr ? &instruction : caller;
      const auto* call = dyn_cast<llvm::CallBase>(&instruction);
      const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
      if (call != nullptr && call->isInlineAsm()) {
        report(Problem::Unsupported, *here, "an 'asm' statement must be empty");
      } else if (call != nullptr && callee == nullptr) {
        report(Problem::Unsupported, *here, "calls through a function pointer are not supported");
      } else if (callee != nullptr && !callee->isDeclaration() && visited_.insert(callee).second) {
        visit(*callee, here);
      }
      for (const llvm::Value* operand : instruction.operands()) {
        const auto* global = dyn_cast<llvm::GlobalValue>(operand->stripInBoundsConstantOffsets());
        if (global != nullptr && global->isDeclaration() && !is_ours(*global)) {
          report_undefined(*global, *here);
        } else if (llvm::isa_and_nonnull<llvm::Function>(global) && global != callee) {
          report(Problem::Unsupported, *here, "function pointers are not supported");
        } else if (const auto* table = llvm::dyn_cast_if_present<llvm::GlobalVariable>(global);
                   table != nullptr && table->hasInitializer() &&
                   has_threadgroup_address(*table->getInitializer())) {
          report(Problem::Unsupported, *here,
                 "a constant cannot hold the address of a threadgroup variable; use a variable "
                 "that is not constexpr");
        }
      }
    }
  }

 private:
  static bool is_ours(const llvm::GlobalValue& value) {
    return value.getName().starts_with("llvm.") || value.getName().starts_with("am.") ||
           llvm::is_contained(ir::kStageCalls, std::string_view(value.getName()));
  }

  void report_undefined(const llvm::GlobalValue& global, const llvm::Instruction& where) {
    if (llvm::StringRef name = global.getName(); name.consume_front("__am_fragment_only_")) {
      report(Problem::Invalid, where,
             fmt::format("'{}' is only for a fragment function and what it calls", name.str()));
    } else if (global.getName().starts_with("air.")) {
      report(Problem::Unsupported, where,
             fmt::format("Apple's intrinsic '{}' is not supported, or not with these types",
                         global.getName().str()));
    } else if (global.getName().starts_with(kVisiblePrefix)) {
      report(Problem::Undefined, where,
             fmt::format("the visible function '{}' is declared, but neither defined nor among "
                         "the kernel's linked functions",
                         spelling_of(global)));
    } else {
      report(Problem::Undefined, where,
             fmt::format("'{}' is declared but never defined", spelling_of(global)));
    }
  }

  void report(Problem problem, const llvm::Instruction& where, const std::string& message) {
    reporter_.report(problem, ir::location_of(where), message);
  }

  Reporter& reporter_;
  llvm::DenseSet<const llvm::Function*> visited_;
};

}  // namespace

void neutralize(llvm::Module& module) {
  module.setTargetTriple({});
  for (const char* name : {"llvm.global.annotations", "llvm.used", "llvm.compiler.used"}) {
    if (llvm::GlobalVariable* list = module.getGlobalVariable(name)) {
      list->eraseFromParent();
    }
  }
  zero_null_pointers(module.getContext());
  llvm::DIBuilder debug(module);
  for (llvm::Function& function : module) {
    if (function.isIntrinsic()) {
      continue;
    }
    function.setCallingConv(llvm::CallingConv::C);
    function.setAttributes(plain(function.getAttributes(), module.getContext()));
    for (llvm::Instruction& instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      auto* call = dyn_cast<llvm::CallInst>(&instruction);
      if (call == nullptr) {
        continue;
      }
      const llvm::Intrinsic::ID id = call->getIntrinsicID();
      const auto* assembly = dyn_cast<llvm::InlineAsm>(call->getCalledOperand());
      if (assembly != nullptr && assembly->getAsmString().trim().empty() && call->use_empty()) {
        // It only keeps Apple's optimiser from removing an endless loop, and ours removes none.
        call->eraseFromParent();
      } else if (id == llvm::Intrinsic::var_annotation) {
        declare_variable(*call, debug);
        call->eraseFromParent();
      } else if (id == llvm::Intrinsic::ptr_annotation) {
        call->replaceAllUsesWith(call->getArgOperand(0));
        call->eraseFromParent();
      } else {
        call->setCallingConv(llvm::CallingConv::C);
        call->setAttributes(plain(call->getAttributes(), module.getContext()));
      }
    }
  }
  ir::adopt_intrinsics(module);
}

void internalize(llvm::Module& module) {
  for (llvm::GlobalObject& object : module.global_objects()) {
    if (!object.isDeclaration() && !object.hasAppendingLinkage() &&
        object.getName() != ir::kEntryName) {
      object.setLinkage(llvm::GlobalValue::InternalLinkage);
      object.setComdat(nullptr);
    }
  }
  module.getComdatSymbolTable().clear();
}

void check_calls(const llvm::Module& module, Reporter& reporter) {
  CallChecker(reporter).visit(*module.getFunction(ir::kEntryName), nullptr);
}

std::size_t finish_variables(llvm::Module& module) {
  for (llvm::GlobalVariable& variable : module.globals()) {
    variable.setName(source_name(variable));
    if (variable.getAddressSpace() == ir::kThreadgroupSpace) {
      variable.setInitializer(llvm::UndefValue::get(variable.getValueType()));
      variable.setConstant(false);
    }
  }
  return ir::static_threadgroup_memory(module);
}

bool takes_math_flags(const llvm::Instruction& instruction) {
  return llvm::isa<llvm::FPMathOperator>(instruction) &&
         llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::IntrinsicInst>(instruction);
}

}  // namespace anymetal::frontend
