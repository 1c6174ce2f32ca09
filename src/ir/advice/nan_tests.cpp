#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "ir/advice/analyses.h"
#include "ir/module.h"

namespace anymetal::ir::advice {
namespace {

bool is_users(const llvm::Function& function) {
  const llvm::DISubprogram* source = function.getSubprogram();
  return source != nullptr && !source->getFilename().starts_with(kStdlibDir) &&
         !source->getDirectory().starts_with(kStdlibDir);
}

// Each mention of a variable is still a load of its own.
bool is_same_expression(const llvm::Value* a, const llvm::Value* b, int depth = 8) {
  const auto* first = llvm::dyn_cast<llvm::Instruction>(a);
  const auto* second = llvm::dyn_cast<llvm::Instruction>(b);
  if (a == b || first == nullptr || second == nullptr) {
    return a == b;
  }
  return depth > 0 && first->isSameOperationAs(second) && !first->mayHaveSideEffects() &&
         llvm::isa<llvm::LoadInst, llvm::GetElementPtrInst, llvm::CastInst,
                   llvm::ExtractElementInst>(first) &&
         llvm::equal(first->operands(), second->operands(),
                     [&](const llvm::Value* x, const llvm::Value* y) {
                       return is_same_expression(x, y, depth - 1);
                     });
}

// `isnan` and `isfinite` arrive inlined, as a comparison of the magnitude's bits with those of
// infinity. All of that has the location of the call, unlike a test that the author spelled out.
bool is_classification(const llvm::ICmpInst& comparison) {
  using namespace llvm::PatternMatch;
  const auto* magnitude = llvm::dyn_cast<llvm::Instruction>(comparison.getOperand(0));
  return comparison.isUnsigned() && magnitude != nullptr &&
         magnitude->getDebugLoc() == comparison.getDebugLoc() &&
         match(magnitude, m_And(m_ZExtOrSelf(m_BitCast(m_Value())), m_ConstantInt())) &&
         match(comparison.getOperand(1),
               m_CombineOr(m_SpecificInt(0x7f800000), m_SpecificInt(0x7c00)));
}

bool tests_for_nan(const llvm::Instruction& instruction) {
  if (const auto* comparison = llvm::dyn_cast<llvm::FCmpInst>(&instruction)) {
    return comparison->isEquality() && !llvm::isa<llvm::Constant>(comparison->getOperand(0)) &&
           is_same_expression(comparison->getOperand(0), comparison->getOperand(1));
  }
  const auto* comparison = llvm::dyn_cast<llvm::ICmpInst>(&instruction);
  return comparison != nullptr && is_classification(*comparison);
}

}  // namespace

void find_nan_tests(const llvm::Module& module, Notes& notes) {
  for (const llvm::Function& function : llvm::make_filter_range(module, is_users)) {
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      if (tests_for_nan(instruction)) {
        notes.add("nan-test-under-fast-math", location_of(instruction),
                  "tests for NaN under fast math, where Apple's compiler may assume that there is "
                  "none and drop the test; use -fmetal-math-mode=relaxed, or test the bits");
      }
    }
  }
}

}  // namespace anymetal::ir::advice
