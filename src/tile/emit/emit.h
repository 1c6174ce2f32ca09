#pragma once

#include <string>
#include <vector>

#include "tile/ir/kernel.h"

namespace anymetal::tile::ir {

struct Msl {
  std::string standard;
  std::string header;
  std::string body;
  std::string source;        ///< The header, a signature and the body.
  std::string located;       ///< The same, with the user's `#line` before each statement.
  std::string packed_sizes;  ///< The name of their parameter, if there is one.
  std::vector<std::string> parameters;  ///< The names that the kernel's parameters got.
};

/// Prints a lowered kernel.
Msl emit(const Kernel& kernel);

}  // namespace anymetal::tile::ir
