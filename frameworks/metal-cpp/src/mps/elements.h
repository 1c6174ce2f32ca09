#pragma once

#include <fmt/format.h>

#include <functional>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "MetalPerformanceShaders/MetalPerformanceShaders.hpp"
#include "anymetal/array.h"
#include "anymetal/array/encoding.h"
#include "foundation/helpers.h"

/// \file
/// MPS's types, shapes and command buffers as those of arrays.

/// A strided view of a buffer. Strides and offset count elements.
struct MPS::detail::Elements {
  anymetal::Buffer buffer;
  anymetal::DType type;
  anymetal::Shape shape;
  anymetal::Shape strides;
  std::int64_t offset = 0;

  anymetal::Array in(anymetal::Encoding& encoding) const {
    return encoding.wrap(buffer, type, shape, strides, offset);
  }

  /// The elements from the first to the last. No stride may be negative.
  std::int64_t span() const;
  bool is_contiguous() const;
};

namespace anymetal::mps {

using metal_cpp::initialize;
using metal_cpp::keep;
using metal_cpp::pooled;
using metal_cpp::required;
using MPS::detail::Elements;
using Integers = std::vector<std::int64_t>;

template <typename... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw std::invalid_argument(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Runs the work, and puts `what` before the message of a mistake that it finds.
void named(std::string_view what, const std::function<void()>& work);

/// Refuses a type that arrays lack.
DType dtype_for(MPS::DataType type);
MPS::DataType data_type_for(DType type);

/// Refuses a number that no buffer could hold so many of.
std::int64_t extent_of(NS::UInteger number, std::string_view what);

/// Of an array of numbers, or none for null.
Integers integers_in(const NS::Array* numbers);
/// Refuses null, a negative extent and too many elements.
Shape shape_in(const NS::Array* numbers);
Shape checked(const Shape& shape);
NS::Array* numbers_of(const Shape& shape);

/// Row-major. With `row`, that many elements lie between the starts of two rows.
Shape strides_for(const Shape& shape, std::int64_t row = 0);

/// The objects of an array, which may be null. Refuses one of another class.
template <class Class>
std::vector<Class*> items_of(const NS::Array* array, std::string_view what) {
  std::vector<Class*> items;
  for (NS::UInteger i = 0; i < array->count(); ++i) {
    items.push_back(dynamic_cast<Class*>(array->object(i)));
    if (items.back() == nullptr) {
      refuse("item {} of the array is not {}", i, what);
    }
  }
  return items;
}

const Device& device_of(const MTL::Device* device);

/// `bytes` as a number of elements. Refuses a remainder.
std::int64_t in_elements(NS::UInteger bytes, DType type, std::string_view what);

/// Refuses a view that does not fit in the buffer.
Elements elements_in(const MTL::Buffer* buffer, NS::UInteger offset, DType type, const Shape& shape,
                     const Shape& strides);

/// Private memory, with these bytes or with zeros.
Elements new_elements(const Device& device, DType type, const Shape& shape,
                      const void* bytes = nullptr);

/// A copy of an array of this thread's `Encoding`, which outlasts it.
Elements elements_of(const Array& x);

MTL::CommandBuffer* root_of(MPS::Commands commands);

/// Has the arrays of `work` encode into the command buffer, after its other commands.
void encode(MPS::Commands commands, std::string_view what,
            const std::function<void(Encoding&)>& work);

/// Brings the host's copy of a managed buffer up to date.
void synchronize(MPS::Commands commands, const Buffer& buffer);

}  // namespace anymetal::mps
