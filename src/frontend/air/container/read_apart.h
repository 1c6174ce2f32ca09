#pragma once

#include <string>
#include <string_view>

#include "anymetal/export.h"

/// \file
/// LLVM's reader trusts its input, and some altered bytes crash it. An `.air` file has no hash, so
/// another process reads it, and this one sees only what LLVM has verified and written there.

namespace anymetal::frontend::air {

/// The module as today's LLVM writes it. Throws CompileError with the reason if it is unsound.
std::string read_apart(std::string_view bytes, const std::string& library);

/// The other process's whole work, and its exit status.
ANYMETAL_API int rewrite_standard_input(const char* library);

}  // namespace anymetal::frontend::air
