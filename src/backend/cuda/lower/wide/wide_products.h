#pragma once

#include <llvm/IR/Module.h>

#include <vector>

#include "anymetal/device_info.h"
#include "backend/cuda/target.h"
#include "backend/cuda/tensor_map.h"
#include "backend/cuda/variant.h"

/// \file
/// `matmul2d` on Hopper's `wgmma`, which four warps issue together on operands in shared memory.

namespace anymetal::backend::cuda {

/// The shapes that run best as wide products.
std::vector<MatmulTile> wide_tiles(const Target& target);

/// Before flattening: accepts the products of half or bfloat in device memory that a whole
/// threadgroup computes, if their stages fit in shared memory and their sums in registers.
void accept_wide_products(llvm::Module& module, const Target& target, const Signature& signature,
                          const Promises& promises);

struct WideProducts {
  std::vector<MapRecipe> maps;   ///< What they ask the launch for.
  unsigned resident_blocks = 1;  ///< A multiprocessor should have registers for so many.
};

/// Lowers the accepted products, after `reconverge`. Lanes must be in `LaneOrder::Matrix`. Their
/// stages become the last variable in shared memory, so that a launch can add to them.
WideProducts lower_wide_products(llvm::Function& entry, const Signature& signature);

}  // namespace anymetal::backend::cuda
