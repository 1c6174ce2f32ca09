#pragma once

#include <span>
#include <string>
#include <string_view>

#include "Metal/Metal.hpp"
#include "anymetal/anymetal.h"
#include "anymetal/validation.h"
#include "foundation/helpers.h"

namespace NS::detail {

/// The one friend of the classes whose properties programs can only read.
struct Builder {
  template <class Class>
  static Class* of_device(Class* object, const MTL::Device* device) {
    object->device_ = const_cast<MTL::Device*>(device);
    return object;
  }

  static void describe(MTL::Allocation& allocation, UInteger size, MTL::ResourceOptions options) {
    allocation.allocatedSize_ = size;
    allocation.resourceOptions_ = options;
  }

  static void relate(MTL::Texture& view, const MTL::Texture* parent, UInteger level,
                     UInteger slice) {
    view.parentTexture_ = keep(parent);
    view.parentRelativeLevel_ = level;
    view.parentRelativeSlice_ = slice;
  }

  /// Null unless the program has touched it.
  template <class Element, UInteger kCount>
  static const Element* peek(const MTL::detail::DescriptorArray<Element, kCount>* array,
                             UInteger index) {
    return array != nullptr && index < kCount ? array->elements_[index].peek() : nullptr;
  }

  static SharedPtr<MTL::VertexAttribute> reflect(const anymetal::StageVariable& attribute);
  /// The state keeps it too.
  static SharedPtr<MTL::RenderPipelineReflection> reflect(
      MTL::RenderPipelineState& state, const anymetal::RenderPipelineDescriptor& pipeline);
  static SharedPtr<MTL::FunctionConstant> reflect(const anymetal::FunctionConstant& constant);
  static SharedPtr<MTL::ComputePipelineReflection> reflect(const anymetal::Kernel& kernel);
  static SharedPtr<MTL::LogContainer> logs(std::span<const anymetal::Finding> findings);
  static SharedPtr<MTL::CommandBufferEncoderInfo> encoder_info(const String* label,
                                                               const Array* signposts,
                                                               MTL::CommandEncoderErrorState state);

  static SharedPtr<MTL::Architecture> architecture(const SharedPtr<String>& name) {
    auto result = TransferPtr(new MTL::Architecture);
    result->name_ = name;
    return result;
  }

  /// Those that the program has touched. None for null.
  template <class Attachments>
  static std::vector<const MTL::detail::SampleAttachment*> attachments(
      const MTL::detail::PassDescriptor<Attachments>* pass) {
    std::vector<const MTL::detail::SampleAttachment*> found;
    if (const Attachments* all = pass != nullptr ? pass->attachments_.peek() : nullptr) {
      for (const auto& element : all->elements_) {
        if (element.peek() != nullptr) {
          found.push_back(element.peek());
        }
      }
    }
    return found;
  }

 private:
  static SharedPtr<MTL::Binding> binding(const anymetal::Parameter& parameter, bool used);
  static SharedPtr<MTL::PointerType> pointer_type(const anymetal::Parameter& parameter);
  static SharedPtr<MTL::TextureReferenceType> texture_type(const anymetal::Type& type);
  static SharedPtr<MTL::StructType> struct_type(const anymetal::Type& type);
  static SharedPtr<MTL::ArrayType> array_type(const anymetal::Type& type);
};

}  // namespace NS::detail

namespace anymetal::metal_cpp {

using NS::detail::Builder;

/// The public classes show no state. Each object is really an `Impl` of its class, which has it.
template <class Class>
struct Impl;

template <class Class>
Impl<Class>& impl(const Class* object) {
  check_count(object->retainCount(), "is used");
  return *static_cast<Impl<Class>*>(const_cast<Class*>(object));
}

/// A new object of a device, which the caller owns.
template <class Class, class... Arguments>
Impl<Class>* make(const MTL::Device* device, Arguments&&... arguments) {
  return Builder::of_device(new Impl<Class>(std::forward<Arguments>(arguments)...), device);
}

/// What `make` returns or, if it throws, null and an error for the caller who asked for one.
template <class Make>
auto or_error(NS::Error** error, NS::ErrorDomain domain, NS::Integer code, Make make)
    -> decltype(make()) {
  try {
    if (error != nullptr) {
      *error = nullptr;
    }
    return make();
  } catch (const Error& failure) {
    if (error != nullptr) {
      *error = pooled(error_of(domain, code, failure.what()));
    } else {
      complain(failure.what());
    }
    return {};
  }
}

template <class Make>
auto or_error(NS::Error** error, Make make,
              MTL::LibraryError code = MTL::LibraryErrorCompileFailure) {
  return or_error(error, MTL::LibraryErrorDomain, code, make);
}

/// Empty for null.
inline std::string path_of(const NS::URL* url) {
  const char* path = url->fileSystemRepresentation();
  return path != nullptr ? path : "";
}

inline bool lies_within(NS::Range range, std::size_t count) {
  return range.location <= count && range.length <= count - range.location;
}

}  // namespace anymetal::metal_cpp
