#pragma once

#include "anymetal/argument.h"

namespace anymetal::runtime {

struct Submission;

namespace rules {

/// For a threadgroup of several rows. Metal's debug layer refuses one that has more axes than the
/// kernel's `[[threads_per_threadgroup]]`. Throws BindingError, unless the submission tolerates it.
void check_axes(const Submission& submission, KernelState& kernel, const Size& threadgroup);

}  // namespace rules
}  // namespace anymetal::runtime
