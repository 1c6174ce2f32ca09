#pragma once

#include "metal/objects.h"

namespace anymetal::metal_cpp {

template <>
struct Impl<MTL::Texture> final : MTL::Texture {
  explicit Impl(anymetal::Texture texture) : held(std::move(texture)) {}

  anymetal::Texture held;
  NS::SharedPtr<MTL::TextureDescriptor> described;  ///< What its properties answer from.
  NS::SharedPtr<MTL::Buffer> backing;               ///< The program's buffer, or a part of a heap.
  bool is_framebuffer_only = false;
  std::optional<Charge> charge;  ///< None unless it has memory of its own.
};

template <>
struct Impl<MTL::SamplerState> final : MTL::SamplerState {
  explicit Impl(const Sampler& sampler) : held(sampler), id(sampler.id()) {}

  Sampler held;
  std::uint64_t id;
};

inline Impl<MTL::Texture>* as_texture(const MTL::Resource* resource) {
  return dynamic_cast<Impl<MTL::Texture>*>(const_cast<MTL::Resource*>(resource));
}

inline Texture texture_or_none(const MTL::Texture* texture) {
  return texture != nullptr ? impl(texture).held : Texture();
}

/// Throws BindingError for null.
const Texture& texture_of(const MTL::Texture* texture);

/// Throws BindingError, with its name, for a format that is not supported.
PixelFormat format_of(MTL::PixelFormat format);

TextureRegion region_of(NS::UInteger slice, NS::UInteger level, MTL::Origin origin, MTL::Size size);

}  // namespace anymetal::metal_cpp
