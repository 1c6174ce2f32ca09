#pragma once

#include <string_view>

#include "ir/module.h"

namespace anymetal::frontend::air {

/// A module of AIR, upgraded to today's LLVM and verified. Throws CompileError for other bytes.
ir::Module read_bitcode(std::string_view bytes, std::string_view library);

}  // namespace anymetal::frontend::air
