#pragma once

#include <llvm/IR/Function.h>

#include "backend/cuda/target.h"
#include "backend/cuda/warp.h"
#include "ir/uniformity.h"

namespace anymetal::cuda {

/// Lowers barriers, ballots, shuffles, reductions and scans, after `reconverge`. A partial block is
/// then one that some lanes never reach because they have exited.
void lower_simd_operations(llvm::Function& function, const ir::Uniformity& uniformity,
                           const Target& target, LaneOrder order);

}  // namespace anymetal::cuda
