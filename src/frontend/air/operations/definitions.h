#pragma once

#include <llvm/IR/Module.h>

#include <string>
#include <vector>

namespace anymetal::frontend::air {

/// MSL for an `extern "C"` function. It may use <detail/air.h> and the rest of our library. One
/// symbol always has the same text.
struct Definition {
  std::string symbol;
  std::string text;
};

/// Gives the module's declarations of these functions their bodies, and returns for each that does
/// not compile the symbol and the error. Each is compiled once in a process.
std::vector<std::pair<std::string, std::string>> link_definitions(
    llvm::Module& module, llvm::ArrayRef<Definition> definitions);

}  // namespace anymetal::frontend::air
