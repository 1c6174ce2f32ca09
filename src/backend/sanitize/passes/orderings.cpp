#include "backend/sanitize/passes/orderings.h"

#include <llvm/IR/Module.h>

namespace anymetal::backend::sanitize {
namespace {

constexpr llvm::StringLiteral kName = "__am_order";
constexpr llvm::StringLiteral kInvokeName = "__am_invoke";
constexpr llvm::StringLiteral kDutyName = "__am_take_duty";
constexpr llvm::StringLiteral kRemarkName = "__am_remark";
constexpr llvm::StringLiteral kUniformName = "__am_uniform";

}  // namespace

void expose_orderings(llvm::Module& module) {
  for (const llvm::StringRef name : {kName, kInvokeName, kDutyName, kRemarkName, kUniformName}) {
    if (llvm::Function* function = module.getFunction(name)) {
      function->deleteBody();
      function->setComdat(nullptr);
    }
  }
}

bool is_ordering(const llvm::CallInst& call) { return call.getCalledOperand()->getName() == kName; }

bool is_invocation(const llvm::CallInst& call) {
  return call.getCalledOperand()->getName() == kInvokeName;
}

bool is_change_of_duty(const llvm::CallInst& call) {
  return call.getCalledOperand()->getName() == kDutyName;
}

bool is_demand_for_agreement(const llvm::CallInst& call) {
  return call.getCalledOperand()->getName() == kUniformName;
}

bool is_remark(const llvm::CallInst& call) {
  return call.getCalledOperand()->getName() == kRemarkName;
}

}  // namespace anymetal::backend::sanitize
