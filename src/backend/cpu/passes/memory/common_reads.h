#pragma once

#include <llvm/IR/Function.h>

/// \file
/// Shipped reductions reuse threadgroup memory without a barrier after the last read:
///
///     threadgroup_barrier(...);
///     top = simd_max(scratch[lane]);
///     sum = simd_sum(exp(x - top));
///     if (lane == 0) scratch[simd_group] = sum;
///
/// That is a race, and `sanitize` reports it. A GPU's SIMD groups leave a barrier together, so
/// there all have read before one writes. Ours run one after the other, and would always lose it.

namespace anymetal::backend::cpu {

/// Lets the other SIMD groups have a turn before a store to threadgroup memory that all of them
/// read after the last barrier. The turn is a barrier with `SimdGroup::kYielding`.
void yield_after_common_reads(llvm::Function& kernel);

}  // namespace anymetal::backend::cpu
