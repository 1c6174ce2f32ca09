#pragma once

#include "backend/sanitize/passes/lowering.h"

namespace anymetal::backend::sanitize {

/// Turns every access to memory and every cross-lane operation into a site, and thread inputs into
/// loads from the frame. Throws CompileError for a matrix operation at another width than 32.
void lower_sites(Lowering& lowering, unsigned simd_width, const Signature& signature);

}  // namespace anymetal::backend::sanitize
