#pragma once

#include <string_view>
#include <vector>

#include "anymetal/kernel.h"
#include "anymetal/program.h"

/// \file
/// Warnings about code that is correct here but slow or fragile on a Mac. Each call analyses the
/// kernel anew; docs/profiler.md lists the kinds.

namespace anymetal {

/// From the source alone. Function constants that are not given stay unknown values.
ANYMETAL_API std::vector<Finding> advise(const Program& program, std::string_view kernel,
                                         const Constants& constants = {});

/// For this dispatch. Of the arguments, only the lengths of threadgroup memory count.
ANYMETAL_API std::vector<Finding> advise(const Kernel& kernel, const Launch& launch,
                                         Arguments arguments = {});

}  // namespace anymetal
