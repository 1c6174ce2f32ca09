#pragma once

#include <llvm/IR/Function.h>

namespace anymetal::backend::cuda {

/// From sm_90 on, a kernel is launched while the one before it still runs, and must wait for that
/// one before it touches a buffer. This puts the wait on each path, as late as can be, and lets the
/// next kernel be launched there. No pass that moves loads may follow.
///
/// Prefetching the first operands before the wait made every kernel that was tried slower.
void wait_for_earlier_kernel(llvm::Function& kernel);

}  // namespace anymetal::backend::cuda
