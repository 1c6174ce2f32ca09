#include "ir/usage.h"

#include "ir/module.h"
#include "ir/passes.h"

namespace anymetal::ir {

std::vector<bool> used_parameters(const Kernel& kernel) {
  constexpr unsigned kApplesSimdWidth = 32;
  const Module loaded = load(kernel);
  flatten(*loaded.module, kApplesSimdWidth);
  simplify(*loaded.module);
  std::vector<bool> used;
  for (const llvm::Argument& parameter : loaded.entry().args()) {
    used.push_back(!parameter.use_empty());
  }
  return used;
}

}  // namespace anymetal::ir
