#pragma once

#include <vector>

#include "ir/kernel.h"

namespace anymetal::ir {

/// For each parameter, whether the optimised kernel still refers to it.
std::vector<bool> used_parameters(const Kernel& kernel);

}  // namespace anymetal::ir
