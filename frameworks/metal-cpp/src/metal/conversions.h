#pragma once

#include <limits>
#include <utility>

#include "support.h"
#include "support/fail.h"

/// \file
/// Metal's numbers as the runtime takes them.

namespace anymetal::metal_cpp {

inline Size size_of(MTL::Size size) { return {size.width, size.height, size.depth}; }

/// Throws LimitError unless the value fits.
template <class To = std::uint32_t, class From>
To narrow(From value, std::string_view what) {
  if (!std::in_range<To>(value)) {
    fail<LimitError>("{} is {}, and must be from {} to {}", what, value,
                     std::numeric_limits<To>::min(), std::numeric_limits<To>::max());
  }
  return static_cast<To>(value);
}

/// The same value in an enumeration that runs from 0 to `kLast`. Throws BindingError past that.
template <auto kLast>
decltype(kLast) up_to(NS::UInteger value, std::string_view type) {
  if (value > static_cast<NS::UInteger>(kLast)) {
    fail<BindingError>("{} is no value of {}, whose last is {}", value, type,
                       static_cast<NS::UInteger>(kLast));
  }
  return static_cast<decltype(kLast)>(value);
}

inline Compare compare_of(MTL::CompareFunction function) {
  return up_to<Compare::Always>(function, "MTLCompareFunction");
}

inline MTL::FunctionType function_type_of(Stage stage) {
  return stage == Stage::Vertex     ? MTL::FunctionTypeVertex
         : stage == Stage::Fragment ? MTL::FunctionTypeFragment
                                    : MTL::FunctionTypeKernel;
}

inline std::string_view noun_of(MTL::FunctionType type) {
  return type == MTL::FunctionTypeVertex     ? "vertex function"
         : type == MTL::FunctionTypeFragment ? "fragment function"
         : type == MTL::FunctionTypeVisible  ? "visible function"
                                             : "kernel";
}

}  // namespace anymetal::metal_cpp
