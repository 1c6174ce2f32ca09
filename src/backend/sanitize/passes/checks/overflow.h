#pragma once

#include "backend/sanitize/passes/lowering.h"

namespace anymetal::backend::sanitize {

/// Notes the arithmetic whose overflow the optimiser of other devices rules out. Run it while the
/// instructions still say so.
void mark_signed_arithmetic(Lowering& lowering);

/// Runs an Op::Overflow wherever marked arithmetic wraps. It comes after `make_resumable`, so that
/// its branches are no decisions of the kernel's and put no more values in the frame.
void add_overflow_checks(Lowering& lowering);

}  // namespace anymetal::backend::sanitize
