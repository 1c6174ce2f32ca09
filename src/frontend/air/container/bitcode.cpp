#include "frontend/air/container/bitcode.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Verifier.h>

#include "frontend/air/container/records.h"
#include "support/text.h"

namespace anymetal::frontend::air {
namespace {

// LLVM's upgrade makes malformed calls of those that mark a variable of run-time size.
void drop_lifetime_markers(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.getName().starts_with("llvm.lifetime.")) {
      for (llvm::User* user : llvm::make_early_inc_range(function.materialized_users())) {
        if (auto* call = llvm::dyn_cast<llvm::CallInst>(user); call && call->use_empty()) {
          call->eraseFromParent();
        }
      }
    }
  }
}

}  // namespace

ir::Module read_bitcode(std::string_view bytes, std::string_view library) {
  const auto refuse = [&](llvm::StringRef reason) {
    constexpr std::size_t kLongestReason = 200;
    damaged(library, "its code cannot be read: {}",
            decode_text(reason.split('\n').first.take_front(kLongestReason)));
  };
  const auto check = [&](llvm::Error error) {
    if (error) {
      refuse(llvm::toString(std::move(error)));
    }
  };
  ir::Module result{.context = std::make_unique<llvm::LLVMContext>()};
  // Without a handler, LLVM prints its warnings and exits on its errors.
  result.context->setDiagnosticHandlerCallBack([](const llvm::DiagnosticInfo*, void*) {});
  auto lazy = llvm::getLazyBitcodeModule({bytes, library}, *result.context);
  check(lazy.takeError());
  result.module = std::move(*lazy);
  llvm::Module& module = *result.module;
  if (!llvm::StringRef(module.getTargetTriple().str()).starts_with("air64")) {
    fail<CompileError>("{} is LLVM bitcode for '{}', not Apple's 64-bit AIR", library,
                       decode_text(module.getTargetTriple().str()));
  }
  module.setTargetTriple({});

  // The last step of reading aborts the process on a malformed module, so we verify before it.
  check(module.materializeMetadata());
  for (llvm::Function& function : module) {
    check(function.materialize());
  }
  drop_lifetime_markers(module);
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  bool has_broken_lines = false;
  if (llvm::verifyModule(module, &stream, &has_broken_lines)) {
    refuse(problems);
  }
  if (has_broken_lines) {
    llvm::StripDebugInfo(module);
  }
  check(module.materializeAll());
  return result;
}

}  // namespace anymetal::frontend::air
