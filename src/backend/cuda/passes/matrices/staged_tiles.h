#pragma once

#include <llvm/IR/Function.h>

#include "backend/cuda/target.h"
#include "backend/cuda/variant.h"

namespace anymetal::backend::cuda {

/// A tiled kernel copies from device memory to a threadgroup array, waits at a barrier and
/// computes, over and over. NVIDIA's GPUs have room for several copies of the array, and can fill
/// them in the background. This makes the array a ring of stages, filled by `cp.async` for the
/// rounds to come, and drops the barrier that kept a round from overwriting what the last one was
/// still reading.
void stage_tiles(llvm::Function& function, const Target& target, const Signature& signature,
                 const Promises& promises);

}  // namespace anymetal::backend::cuda
