#include "frontend/lower/specialize.h"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

#include "frontend/lower/calls/link.h"
#include "frontend/lower/interpreter.h"
#include "ir/module.h"
#include "ir/passes/llvm_passes.h"
#include "support/fail.h"

namespace anymetal::frontend {
namespace {

using llvm::dyn_cast;

llvm::GlobalVariable* variable_behind(llvm::Value* pointer) {
  return pointer->getType()->isPointerTy()
             ? dyn_cast<llvm::GlobalVariable>(llvm::getUnderlyingObject(pointer))
             : nullptr;
}

// Clang lists the initialisers of templates one by one, and the others behind one function.
std::vector<llvm::Function*> take_initializers(llvm::Module& module) {
  std::vector<llvm::Function*> initializers;
  llvm::GlobalVariable* list = module.getGlobalVariable("llvm.global_ctors");
  if (list == nullptr) {
    return initializers;
  }
  for (llvm::Value* entry : list->getInitializer()->operands()) {
    auto* function = llvm::cast<llvm::Function>(llvm::cast<llvm::Constant>(entry)->getOperand(1));
    if (!function->getName().starts_with("_GLOBAL__")) {
      initializers.push_back(function);
      continue;
    }
    for (llvm::Instruction& instruction : llvm::instructions(*function)) {
      if (const auto* call = dyn_cast<llvm::CallInst>(&instruction)) {
        initializers.push_back(call->getCalledFunction());
      }
    }
  }
  list->eraseFromParent();
  return initializers;
}

void fold_constant_loads(llvm::Function& function) {
  const llvm::DataLayout& layout = function.getDataLayout();
  std::vector<llvm::WeakVH> pending;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    const auto* load = dyn_cast<llvm::LoadInst>(&instruction);
    if (load != nullptr ? llvm::isa<llvm::Constant>(load->getPointerOperand())
                        : llvm::isa<llvm::PHINode>(instruction)) {
      pending.emplace_back(&instruction);
    }
  }
  while (!pending.empty()) {
    auto* instruction = llvm::cast_or_null<llvm::Instruction>(pending.back());
    pending.pop_back();
    // LLVM would fold a division by zero or a long shift to poison, where Metal gives a value.
    llvm::Constant* value =
        instruction != nullptr ? llvm::ConstantFoldInstruction(instruction, layout) : nullptr;
    if (value != nullptr && !llvm::isa<llvm::UndefValue>(value)) {
      llvm::append_range(pending, instruction->users());
      instruction->replaceAllUsesWith(value);
      instruction->eraseFromParent();
    }
  }
}

void remove_dead_code(llvm::Function& function) {
  for (bool changed = true; changed;) {
    fold_constant_loads(function);
    changed = false;
    for (llvm::BasicBlock& block : function) {
      llvm::Instruction* end = block.getTerminator();
      if (end->getNumSuccessors() > 1 && llvm::isa<llvm::ConstantInt>(end->getOperand(0))) {
        changed |= llvm::ConstantFoldTerminator(&block);
      }
    }
    llvm::EliminateUnreachableBlocks(function);
  }
}

}  // namespace

Specializer::Specializer(llvm::Module& module, const Constants& constants,
                         const ConstantValues& values, MissingConstants missing, Reporter& reporter)
    : module_(module), missing_(missing), reporter_(reporter) {
  for (const auto& [variable, constant] : constants) {
    const auto value = values.find(constant->index);
    if (value == values.end()) {
      variable->setConstant(false);
      unset_[variable->getName().str()] = constant;
      continue;
    }
    const Type& type = constant->type;
    const std::vector<std::byte>& bytes = value->second;
    if (bytes.size() != type.size && bytes.size() != type.length * size_of(type.scalar)) {
      fail<BindingError>("the function constant '{}' is a {} of {} bytes, but {} were given",
                         constant->name, type.name, type.size, bytes.size());
    }
    set_bytes(*variable, {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()});
  }
  if (llvm::Function* is_defined = module.getFunction("__am_is_defined")) {
    for (llvm::User* user : llvm::make_early_inc_range(is_defined->users())) {
      auto* call = dyn_cast<llvm::CallInst>(user);
      if (call == nullptr) {
        continue;
      }
      llvm::GlobalVariable* variable = variable_behind(call->getArgOperand(0));
      if (!constants.contains(variable)) {
        reporter.report(Problem::Invalid, ir::location_of(*call),
                        "is_function_constant_defined takes the name of a function constant");
      }
      // An unknown value is a value, so the code that reads it is kept and checked.
      const bool defined =
          missing == MissingConstants::Unknown || (variable != nullptr && variable->isConstant());
      call->replaceAllUsesWith(llvm::ConstantInt::getBool(module.getContext(), defined));
      call->eraseFromParent();
    }
  }
  fold_initializers();
}

// An initialiser that reads a variable still unset waits for the others, so their order is free.
void Specializer::fold_initializers() {
  std::vector<llvm::Function*> pending = take_initializers(module_);
  llvm::DenseMap<llvm::Function*, Obstacle> obstacles;
  for (std::size_t before = pending.size() + 1; pending.size() < before;) {
    before = pending.size();
    std::erase_if(pending, [&](llvm::Function* initializer) {
      const std::optional<Obstacle> obstacle = fold_initializer(*initializer);
      obstacles[initializer] = obstacle.value_or(Obstacle());
      return !obstacle;
    });
  }
  for (llvm::Function* initializer : pending) {
    const Obstacle& obstacle = obstacles[initializer];
    const auto cause = obstacle.unset ? unset_.find(obstacle.unset->getName().str()) : unset_.end();
    if (cause == unset_.end() && obstacle.unset != nullptr && is_import(*obstacle.unset)) {
      reporter_.report(
          Problem::Undefined, ir::location_of(*obstacle.instruction),
          fmt::format("'{}' is declared but never defined", spelling_of(*obstacle.unset)));
      continue;
    }
    if (cause == unset_.end()) {
      reporter_.report(
          Problem::Invalid,
          ir::location_of(obstacle.instruction ? *obstacle.instruction
                                               : initializer->front().back()),
          "a program-scope initializer must be computable from constants and function constants");
      continue;
    }
    for (llvm::Instruction& instruction : llvm::instructions(*initializer)) {
      for (llvm::Value* operand : instruction.operands()) {
        const llvm::GlobalVariable* variable = variable_behind(operand);
        if (variable != nullptr && !variable->isConstant()) {
          unset_.emplace(variable->getName().str(), cause->second);
        }
      }
    }
  }
}

void Specializer::report_unset(const llvm::GlobalVariable& variable, const SourceLocation& use) {
  const auto cause = unset_.find(variable.getName().str());
  if (cause != unset_.end() && missing_ == MissingConstants::Undefined) {
    reporter_.report(
        Problem::Invalid, use,
        fmt::format("this needs the function constant '{}' (index {}, {}), which was "
                    "given no value; set it, or test is_function_constant_defined",
                    cause->second->name, cause->second->index, cause->second->type.name));
  }
}

std::optional<std::uint64_t> Specializer::value_of(llvm::GlobalVariable& variable,
                                                   const SourceLocation& use) {
  if (variable.isConstant() && variable.hasInitializer()) {
    if (const auto* value = dyn_cast<llvm::ConstantInt>(variable.getInitializer())) {
      return value->getZExtValue();
    }
  }
  report_unset(variable, use);
  return std::nullopt;
}

bool Specializer::enables(const llvm::GlobalVariable& condition) const {
  return condition.isConstant() && condition.hasInitializer()
             ? !condition.getInitializer()->isNullValue()
             : missing_ == MissingConstants::Unknown;
}

// A guard may pass through variables and calls, so the last word goes to an optimised copy.
void Specializer::report_reads_of_unset() {
  const auto each_read = [&](llvm::Module& module, const auto& visit) {
    for (llvm::Function& function : module) {
      for (llvm::Instruction& instruction : llvm::instructions(function)) {
        for (llvm::Value* operand : instruction.operands()) {
          const llvm::GlobalVariable* variable = variable_behind(operand);
          if (variable != nullptr && unset_.contains(variable->getName().str())) {
            visit(*variable, instruction);
          }
        }
      }
    }
  };
  bool is_suspect = false;
  each_read(module_, [&](const auto&, const auto&) { is_suspect = true; });
  if (is_suspect) {
    const std::unique_ptr<llvm::Module> copy = llvm::CloneModule(module_);
    ir::run_llvm(*copy, "function(sroa),ipsccp,function(simplifycfg,adce),globaldce");
    std::set<const FunctionConstant*> reported;
    each_read(*copy, [&](const llvm::GlobalVariable& variable, const llvm::Instruction& read) {
      if (reported.insert(unset_[variable.getName().str()]).second) {
        report_unset(variable, ir::location_of(read));
      }
    });
  }
}

void Specializer::finish() {
  for (const auto& [name, cause] : unset_) {
    if (llvm::GlobalVariable* variable = module_.getGlobalVariable(name, true)) {
      variable->setInitializer(llvm::Constant::getNullValue(variable->getValueType()));
      variable->setLinkage(llvm::GlobalValue::InternalLinkage);
      variable->setExternallyInitialized(true);
    }
  }
  for (llvm::Function& function : module_) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (auto* load = dyn_cast<llvm::LoadInst>(&instruction)) {
        keep_division_by_zero(*load);
      }
    }
    if (!function.isDeclaration()) {
      remove_dead_code(function);
    }
  }
  ir::run_llvm(module_, "globaldce");
  if (missing_ == MissingConstants::Undefined && !unset_.empty()) {
    report_reads_of_unset();
    for (llvm::GlobalVariable& variable : module_.globals()) {
      variable.setConstant(variable.isConstant() || variable.isExternallyInitialized());
      variable.setExternallyInitialized(false);
    }
  }
}

}  // namespace anymetal::frontend
