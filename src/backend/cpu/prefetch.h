#pragma once

#include "backend/cpu/widen.h"

namespace anymetal::backend::cpu {

/// Barriers make all SIMD groups read, then all compute, then all write, which leaves memory idle
/// while they compute. This prefetches during the longest computation what each read and write will
/// touch next, taking it to move on as it last did. Needs a group that has been made to suspend.
void prefetch_while_computing(SimdGroup& group);

}  // namespace anymetal::backend::cpu
