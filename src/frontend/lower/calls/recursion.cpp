#include "frontend/lower/calls/recursion.h"

#include <fmt/format.h>
#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CallGraph.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "frontend/limits.h"
#include "frontend/lower/failure.h"
#include "ir/module.h"

namespace anymetal::frontend {
namespace {

// Marks the failures that stand for recursive calls.
constexpr const char* kTooDeep = "am.too_deep";

using Cycle = std::vector<llvm::Function*>;

std::vector<Cycle> cycles_in(llvm::Module& module) {
  std::vector<Cycle> cycles;
  llvm::CallGraph graph(module);
  for (llvm::Function& function : module) {
    graph.getExternalCallingNode()->addCalledFunction(nullptr, graph[&function]);
  }
  for (auto component = llvm::scc_begin(&graph); !component.isAtEnd(); ++component) {
    if (component.hasCycle()) {
      Cycle& cycle = cycles.emplace_back();
      for (const llvm::CallGraphNode* node : *component) {
        cycle.push_back(node->getFunction());
      }
    }
  }
  return cycles;
}

void replace_with_failure(llvm::CallInst& call) {
  const SourceLocation place = ir::location_of(call);
  llvm::IRBuilder<> builder(&call);
  const std::string message = fmt::format("recursion is at most {} calls deep", kMaxRecursionDepth);
  emit_failure(builder, place, failure_text(builder, place, message))
      ->setMetadata(kTooDeep, llvm::MDNode::get(call.getContext(), {}));
  if (!call.use_empty()) {
    call.replaceAllUsesWith(llvm::Constant::getNullValue(call.getType()));
  }
  call.eraseFromParent();
}

// Each level is a copy of the cycle's functions that calls the next level.
void unroll(const Cycle& cycle) {
  std::vector<Cycle> levels{cycle};
  while (levels.size() <= kMaxRecursionDepth) {
    Cycle& copies = levels.emplace_back();
    for (llvm::Function* function : cycle) {
      llvm::ValueToValueMapTy values;
      copies.push_back(llvm::CloneFunction(function, values));
    }
  }
  for (std::size_t level = 0; level < levels.size(); ++level) {
    for (llvm::Function* function : levels[level]) {
      for (llvm::Instruction& step : llvm::make_early_inc_range(llvm::instructions(function))) {
        auto* call = llvm::dyn_cast<llvm::CallInst>(&step);
        const auto callee =
            llvm::find(cycle, call != nullptr ? call->getCalledFunction() : nullptr);
        if (callee != cycle.end() && level == kMaxRecursionDepth) {
          replace_with_failure(*call);
        } else if (callee != cycle.end()) {
          call->setCalledFunction(levels[level + 1][callee - cycle.begin()]);
        }
      }
    }
  }
}

}  // namespace

void unroll_recursion(llvm::Module& module) { llvm::for_each(cycles_in(module), unroll); }

void warn_of_recursion(const llvm::Module& module, Reporter& reporter) {
  const llvm::Function* failure = module.getFunction(kFailName);
  if (failure == nullptr) {
    return;
  }
  for (const llvm::User* user : failure->users()) {
    if (const auto* call = llvm::cast<llvm::Instruction>(user); call->hasMetadata(kTooDeep)) {
      reporter.report(Problem::Warning, ir::location_of(*call),
                      fmt::format("this call is recursive, and the kernel fails if more than {} "
                                  "such calls are nested; a loop has no limit",
                                  kMaxRecursionDepth));
    }
  }
}

}  // namespace anymetal::frontend
