#pragma once

#include <vector>

#include "backend/cuda/tensor_map.h"
#include "ir/product_offer.h"

namespace anymetal::backend::cuda {

/// The threadgroup memory that the loop of a product needs.
unsigned staging_bytes(const ir::ProductOffer& offer);

/// Emits the pipelined loop of a product before its call, and adds to `recipes` the maps it reads.
/// `is_alone`: the kernel has no other.
void emit_wide_loop(const ir::ProductOffer& offer, llvm::GlobalVariable& staging, bool is_alone,
                    std::vector<MapRecipe>& recipes);

}  // namespace anymetal::backend::cuda
