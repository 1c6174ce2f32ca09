#pragma once

#include <llvm/IR/Instructions.h>

#include <vector>

#include "backend/cuda/target.h"

/// \file
/// The 8x8 products of a block, arranged so that several can become one instruction.

namespace anymetal::backend::cuda {

/// Products of which each is the addend of the next, and has no other use.
using Chain = llvm::SmallVector<llvm::CallInst*>;

inline llvm::Value* left_of(const llvm::CallInst* product) { return product->getArgOperand(0); }
inline llvm::Value* right_of(const llvm::CallInst* product) { return product->getArgOperand(1); }
inline llvm::Value* addend_of(const llvm::CallInst* product) { return product->getArgOperand(2); }

bool suits_tensor_cores(const llvm::CallInst* product, const Target& target);

/// Cuts a block's products into batches of independent chains. Nothing else looks at a result
/// before its batch is over, so within one each product may be delayed.
std::vector<std::vector<Chain>> find_batches(llvm::BasicBlock& block, const Target& target);

}  // namespace anymetal::backend::cuda
