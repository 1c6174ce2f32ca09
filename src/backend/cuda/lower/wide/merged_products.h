#pragma once

#include <llvm/IR/Function.h>

#include "backend/cuda/target.h"
#include "backend/cuda/variant.h"

namespace anymetal::backend::cuda {

/// In attention, each SIMD group multiplies 8x8 matrices of its own by the same tile in threadgroup
/// memory. On Hopper, four warps do that together with `wgmma`, which reads the tile once for them
/// all and needs no registers for it. This merges such products, for each variable that is read as
/// matrices by them alone, and swizzles it. It runs after `reconverge`.
bool merge_products(llvm::Function& entry, const Target& target, const Signature& signature,
                    const Promises& promises);

}  // namespace anymetal::backend::cuda
