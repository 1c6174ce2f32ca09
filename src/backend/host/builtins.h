#pragma once

#include <span>

#include "backend/host/loaded_code.h"

namespace anymetal::backend::host {

/// The routines that LLVM calls where a processor has no instruction for an operation.
std::span<const Import> builtins();

}  // namespace anymetal::backend::host
