#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backend/cuda/variant.h"

namespace anymetal::backend::cuda {

/// Tells the optimiser how the launcher aligns each argument, and aligns variables likewise.
void align_objects(llvm::Function& entry, const Signature& signature, const Promises& promises);

/// The most threads that a block of the variant has, in whole warps.
unsigned block_size(const Signature& signature, const Promises& promises);

/// Emits the address of the `TensorMaps`, which `build_kernel` then makes a parameter.
llvm::Value* tensor_maps(llvm::IRBuilderBase& builder);

/// Emits the load of a word of the kernel's `LaunchHeader`.
llvm::LoadInst* header_field(llvm::IRBuilderBase& builder, std::size_t offset);

/// Whether the pointer is into one of the kernel's own parameters, not into a buffer.
bool is_in_parameters(const llvm::Value* pointer);

struct KernelEntry {
  llvm::Function* function;
  std::uint64_t reserved_shared_memory;  ///< See `Image`.
};

/// Moves the entry's body into a PTX kernel with the parameters that variant.h describes.
KernelEntry build_kernel(llvm::Function& entry, const Signature& signature,
                         const Promises& promises);

}  // namespace anymetal::backend::cuda
