#pragma once

#include <vector>

#include "ir/kernel.h"

namespace anymetal::ir {

/// For each parameter, whether the optimised kernel still refers to it.
std::vector<bool> used_parameters(const Kernel& kernel);

/// The entry's attribute that has the result of the next.
inline constexpr const char* kThreadgroupAxes = "am.threadgroup_axes";

/// The components of the kernel's `[[threads_per_threadgroup]]`; 3 if it does not take that.
unsigned threadgroup_axes(const Kernel& kernel);

}  // namespace anymetal::ir
