#pragma once

#include <llvm/IR/Function.h>

namespace anymetal::backend::cpu {

/// Replaces each variable that is still in memory with one for the whole SIMD group.
///
/// Where every use of its address is known it is laid out as [index][lane], so that an index which
/// the lanes agree on is one contiguous vector. Otherwise each lane has a copy of its own, whole.
/// Needs a scalarised kernel.
void widen_private_arrays(llvm::Function& kernel);

}  // namespace anymetal::backend::cpu
