#include "ir/stages/calls.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "support/fail.h"

namespace anymetal::ir {

void require_kernel(const Signature& signature) {
  if (signature.stage != Stage::Kernel) {
    fail<BindingError>(
        "'{}' is a {} function and cannot be dispatched; put it in a render pipeline, and draw",
        signature.name, signature.stage == Stage::Vertex ? "vertex" : "fragment");
  }
  if (signature.takes_imageblock) {
    fail<BindingError>(
        "kernel '{}' works on a tile, which is not supported outside a render pass; put it in a "
        "tile pipeline",
        signature.name);
  }
}

void require_linked(const Kernel& kernel) {
  // Names stand in bitcode as text, so nearly all kernels are spared the reading.
  if (std::ranges::none_of(kStageCalls, [&](std::string_view name) {
        return kernel.bitcode.find(name) != std::string::npos;
      })) {
    return;
  }
  llvm::LLVMContext context;
  const auto module = llvm::cantFail(llvm::getLazyBitcodeModule({kernel.bitcode, ""}, context));
  for (const std::string_view name : kStageCalls) {
    if (module->getFunction(name) != nullptr) {
      fail<CompileError>("kernel '{}' calls '{}', which is only for the renderer's own kernels",
                         kernel.signature.name, name);
    }
  }
}

}  // namespace anymetal::ir
