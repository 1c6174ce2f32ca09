#include <fmt/format.h>
#include <llvm/IR/IntrinsicInst.h>

#include "ir/advice/analyses.h"
#include "ir/intrinsics.h"
#include "ir/module.h"

namespace anymetal::ir::advice {
namespace {

bool is_short(const llvm::Loop& loop) {
  constexpr std::uint64_t kFewTerms = 16;
  const auto* branch = llvm::dyn_cast<llvm::BranchInst>(loop.getHeader()->getTerminator());
  const auto* test = branch != nullptr && branch->isConditional()
                         ? llvm::dyn_cast<llvm::ICmpInst>(branch->getCondition())
                         : nullptr;
  const auto* bound =
      test != nullptr ? llvm::dyn_cast<llvm::ConstantInt>(test->getOperand(1)) : nullptr;
  const auto* counter =
      bound != nullptr ? llvm::dyn_cast<llvm::PHINode>(test->getOperand(0)) : nullptr;
  // Both ends are small constants, whichever way it counts.
  return counter != nullptr && bound->getValue().ule(kFewTerms) &&
         llvm::any_of(counter->operands(), [](const llvm::Value* value) {
           const auto* start = llvm::dyn_cast<llvm::ConstantInt>(value);
           return start != nullptr && start->getValue().ule(kFewTerms);
         });
}

// The operand by which the instruction adds to a running total, if it does.
bool adds_to(const llvm::Use& use) {
  const auto* user = llvm::cast<llvm::Instruction>(use.getUser());
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(user);
  const bool is_fused = intrinsic_of(user) == Intrinsic::MatrixMultiply ||
                        (call != nullptr && (call->getIntrinsicID() == llvm::Intrinsic::fma ||
                                             call->getIntrinsicID() == llvm::Intrinsic::fmuladd));
  return user->getOpcode() == llvm::Instruction::FAdd ||
         (user->getOpcode() == llvm::Instruction::FSub && use.getOperandNo() == 0) ||
         (is_fused && use.getOperandNo() == 2);
}

// The first addition on a path of additions that leads from the variable back to itself.
const llvm::Instruction* accumulation_of(const llvm::PHINode& total, const llvm::Loop& loop) {
  using State = std::pair<const llvm::Instruction*, const llvm::Instruction*>;
  llvm::SmallVector<State> work = {{&total, nullptr}};
  llvm::DenseSet<std::pair<const llvm::Instruction*, unsigned>> seen;
  while (!work.empty()) {
    const auto [value, addition] = work.pop_back_val();
    for (const llvm::Use& use : value->uses()) {
      const auto* user = llvm::cast<llvm::Instruction>(use.getUser());
      if (user == &total && addition != nullptr) {
        return addition;
      }
      const bool adds = adds_to(use);
      const llvm::Instruction* first = addition == nullptr && adds ? user : addition;
      if ((adds ||
           llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::FPExtInst, llvm::FPTruncInst>(user)) &&
          loop.contains(user) && seen.insert({user, first != nullptr}).second) {
        work.emplace_back(user, first);
      }
    }
  }
  return nullptr;
}

}  // namespace

void find_half_accumulation(const Subject& subject, Notes& notes) {
  for (const llvm::Loop* loop : subject.loops.getLoopsInPreorder()) {
    for (const llvm::PHINode& total : loop->getHeader()->phis()) {
      const llvm::Type* type = total.getType()->getScalarType();
      if (!type->is16bitFPTy() || is_short(*loop)) {
        continue;
      }
      if (const llvm::Instruction* addition = accumulation_of(total, *loop)) {
        notes.add("half-accumulation", location_of(*addition),
                  fmt::format("keeps a loop's sum in {}, where adding 1 to {} changes nothing; "
                              "accumulate in float and convert at the end",
                              type->isHalfTy() ? "half" : "bfloat", type->isHalfTy() ? 2048 : 256));
      }
    }
  }
}

}  // namespace anymetal::ir::advice
