#pragma once

#include "backend/sanitize/passes/lowering.h"

namespace anymetal::backend::sanitize {

/// Makes the result of an integer division by zero undefined, and leaves its bits as they are:
///
///     q = a / b    =>    q = a / b ^ (b == 0 ? an undefined zero : 0)
///
/// It runs before flattening, which replaces the divisor. A divisor that turns out constant folds
/// all of this away again.
void doubt_quotients(llvm::Function& function);

/// Turns those undefined zeros into the markers that `track_definedness` knows.
void adopt_quotients(Lowering& lowering);

}  // namespace anymetal::backend::sanitize
