#pragma once

#include "runtime/programs/module.h"

namespace anymetal::runtime {

/// The stage function in a kernel that only hands it words from memory. That kernel is never run:
/// it lets a back end show that it can compile the function before there is a pipeline.
Specialization in_trial_driver(const Specialization& function);

}  // namespace anymetal::runtime
