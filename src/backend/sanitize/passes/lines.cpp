#include "backend/sanitize/passes/lines.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <set>

#include "ir/calls.h"

namespace anymetal::backend::sanitize {
namespace {

using namespace llvm;

constexpr StringLiteral kName = "sanitize.line";

/// Clang puts the jump that ends a body at its closing brace, and the end of a variable's life too.
bool is_code(const Instruction& instruction) {
  const DILocation* location = instruction.getDebugLoc().get();
  const auto* jump = dyn_cast<BranchInst>(&instruction);
  return location != nullptr && location->getLine() != 0 && !is_in_stdlib(instruction) &&
         !isa<PHINode, AllocaInst, LifetimeIntrinsic>(instruction) &&
         (jump == nullptr || jump->isConditional() || jump == &jump->getParent()->front());
}

}  // namespace

std::vector<SourceMark> mark_lines(Function& kernel) {
  IRBuilder<> builder(kernel.getContext());
  const FunctionCallee count =
      kernel.getParent()->getOrInsertFunction(kName, builder.getVoidTy(), builder.getInt32Ty());
  std::vector<SourceMark> marks;
  LineMark next;
  for (Function* function : ir::callees_first(kernel)) {
    // The entry only calls the user's kernel.
    if (function == &kernel) {
      continue;
    }
    for (BasicBlock& block : *function) {
      std::set<std::pair<StringRef, unsigned>> lines;
      for (const Instruction& instruction : make_filter_range(block, is_code)) {
        const DILocation* location = instruction.getDebugLoc().get();
        lines.emplace(location->getFilename(), location->getLine());
      }
      for (const auto& [file, line] : lines) {
        next.line = line;
        marks.push_back({file.str(), next});
      }
      if (!lines.empty()) {
        builder.SetInsertPoint(block.getFirstNonPHIOrDbgOrAlloca());
        builder.CreateCall(count, builder.getInt32(next.block++));
      }
    }
    ++next.function;
  }
  return marks;
}

void adopt_lines(Lowering& lowering, ArrayRef<SourceMark> marks) {
  for (const auto& [file, mark] : marks) {
    lowering.plan.marks.emplace_back(mark).file = lowering.intern(file);
  }
  std::ranges::sort(lowering.plan.marks, {}, [](const LineMark& mark) {
    return std::tuple(mark.file, mark.line, mark.function, mark.block);
  });
}

bool is_line_mark(const CallInst& call) { return call.getCalledOperand()->getName() == kName; }

}  // namespace anymetal::backend::sanitize
