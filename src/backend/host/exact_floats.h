#pragma once

#include <llvm/IR/Module.h>

namespace anymetal::backend::host {

/// Restates what LLVM 22's code generators would change the result of:
///
/// - `a > b ? a : b` keeps a subnormal that it only copies (`ir::keep_chosen_subnormals`).
/// - A half goes to a short through float. With AVX512-FP16, a NaN would give the lowest short.
/// - `a * b + c` of halves or bfloats is formed in float, so that the product is not rounded.
/// - An integer goes to a bfloat with one rounding, not two.
/// - On AArch64, a minimum or maximum passes over a signalling NaN, as it does over a quiet one.
///   A bfloat is widened by its bits, or LLVM would take it that no signalling NaN is left.
void keep_floats_exact(llvm::Module& module);

}  // namespace anymetal::backend::host
