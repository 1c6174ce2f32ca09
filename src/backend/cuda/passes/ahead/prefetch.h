#pragma once

#include <llvm/IR/Function.h>

namespace anymetal::backend::cuda {

/// Tiled kernels read device memory, wait at a barrier and compute, over and over, so each round
/// starts by waiting for memory. This issues the loads of the next round just before that barrier,
/// and keeps their results in registers while the present round computes. A load runs early only
/// if it would have run later.
void prefetch_tiles(llvm::Function& function, unsigned threads, bool buffers_are_distinct);

}  // namespace anymetal::backend::cuda
