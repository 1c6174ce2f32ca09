#include "frontend/lower/log_buffer.h"

#include <llvm/IR/Instructions.h>

#include "ir/log_parameter.h"
#include "ir/module.h"
#include "ir/stages/hand_down.h"

namespace anymetal::frontend {
namespace {

void fill_in_places(llvm::Module& module, const char* name, std::uint32_t SourceLocation::* part) {
  if (llvm::Function* function = module.getFunction(name)) {
    for (llvm::CallInst* call : ir::direct_calls_of(*function)) {
      call->replaceAllUsesWith(
          llvm::ConstantInt::get(call->getType(), ir::location_of(*call).*part));
      call->eraseFromParent();
    }
    function->eraseFromParent();
  }
}

}  // namespace

void add_log_buffer(llvm::Module& module, Signature& signature) {
  llvm::Function* source = module.getFunction("__am_log_buffer");
  if (source == nullptr || source->use_empty()) {
    return;
  }
  fill_in_places(module, "__am_line", &SourceLocation::line);
  fill_in_places(module, "__am_column", &SourceLocation::column);
  ir::hand_down(*source, signature.parameters.size());
  signature.parameters.push_back({.name = "log buffer",
                                  .index = ir::kLogBufferIndex,
                                  .type = {.name = "void"},
                                  .is_writable = true,
                                  .location = signature.location});
}

}  // namespace anymetal::frontend
