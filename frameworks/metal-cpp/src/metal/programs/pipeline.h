#pragma once

#include "metal/objects.h"

namespace anymetal::metal_cpp {

std::vector<Linked> linked_by(const MTL::LinkedFunctions* lists);

/// The function, compiled. Throws Error if it is null or of another type.
Kernel kernel_of(const MTL::Function* function, std::span<const Linked> linked = {},
                 MTL::FunctionType type = MTL::FunctionTypeKernel);

inline bool wants_reflection(MTL::PipelineOption options) {
  return (options & (MTL::PipelineOptionBindingInfo | MTL::PipelineOptionBufferTypeInfo)) != 0;
}

/// metal-cpp declares this result const.
template <class Reflection>
void give_reflection(const NS::SharedPtr<Reflection>& reflection, Reflection* const* result) {
  if (result != nullptr && reflection) {
    *const_cast<Reflection**>(result) = pooled(reflection);
  }
}

}  // namespace anymetal::metal_cpp
