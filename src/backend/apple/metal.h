#pragma once

#include <Metal/Metal.hpp>
#include <string>

#include "anymetal/size.h"

/// \file
/// This back end knows Metal only through metal-cpp: Apple's on a Mac, and our own stand-in where
/// it is tested without one.

namespace anymetal::backend::apple {

/// Metal returns autoreleased objects, and our threads have no pool of their own.
inline NS::SharedPtr<NS::AutoreleasePool> scoped_pool() {
  return NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
}

template <typename Descriptor>
NS::SharedPtr<Descriptor> create() {
  return NS::TransferPtr(Descriptor::alloc()->init());
}

inline MTL::Size to_metal(const Size& size) { return {size.x, size.y, size.z}; }

inline NS::String* to_metal(const std::string& text) {
  return NS::String::string(text.c_str(), NS::UTF8StringEncoding);
}

inline std::string message_of(const NS::Error* error) {
  return error != nullptr ? error->localizedDescription()->utf8String() : "Metal gave no reason";
}

}  // namespace anymetal::backend::apple
