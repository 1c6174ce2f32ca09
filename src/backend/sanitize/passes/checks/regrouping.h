#pragma once

#include "backend/sanitize/passes/lowering.h"

/// \file
/// Under fast math Apple's compiler may add the terms of a sum in any order, and multiply out a
/// constant factor. No device here does, so these passes let the executor try it.

namespace anymetal::backend::sanitize {

/// Notes the arithmetic that may be regrouped. Run it while the instructions still say so.
void mark_fast_arithmetic(Lowering& lowering);

/// Follows each short sum of floats with a call that holds its result and its terms:
///
///     s * k + -1e10 * (1 - k)    has the terms    s * k,  -1e10,  1e10 * k
void watch_sums(Lowering& lowering);

/// Turns those calls into an Op::Regroup that runs if the terms nearly cancel. It comes after
/// `make_resumable`, as `add_overflow_checks` does.
void add_sum_checks(Lowering& lowering);

}  // namespace anymetal::backend::sanitize
