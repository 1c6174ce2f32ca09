#pragma once

#include <cstring>
#include <memory>
#include <span>

#include "backend/apple/memory.h"
#include "backend/apple/states.h"

namespace anymetal::backend::apple {

/// Where a device's streams find the objects that ids and plain values stand for.
struct Objects {
  std::shared_ptr<Residents> residents;
  std::shared_ptr<States> states;
};

// Metal has the same four setters under another name for each stage.
#define ANYMETAL_SLOTS(Slots, Encoder, Stage)                        \
  struct Slots {                                                     \
    MTL::Encoder& encoder;                                           \
                                                                     \
    void set(MetalMemory::Place place, NS::UInteger index) const {   \
      encoder.set##Stage##Buffer(place.buffer, place.offset, index); \
    }                                                                \
    void set(InlineBytes bytes, NS::UInteger index) const {          \
      encoder.set##Stage##Bytes(bytes.data(), bytes.size(), index);  \
    }                                                                \
    void set(MTL::Texture* texture, NS::UInteger index) const {      \
      encoder.set##Stage##Texture(texture, index);                   \
    }                                                                \
    void set(MTL::SamplerState* sampler, NS::UInteger index) const { \
      encoder.set##Stage##SamplerState(sampler, index);              \
    }                                                                \
  };

ANYMETAL_SLOTS(KernelSlots, ComputeCommandEncoder, )
ANYMETAL_SLOTS(VertexSlots, RenderCommandEncoder, Vertex)
ANYMETAL_SLOTS(FragmentSlots, RenderCommandEncoder, Fragment)
ANYMETAL_SLOTS(TileSlots, RenderCommandEncoder, Tile)
#undef ANYMETAL_SLOTS

template <typename Slots>
void set_buffer(const Slots& slots, const Argument& argument, NS::UInteger index) {
  if (const auto* view = std::get_if<View>(&argument)) {
    slots.set(MetalMemory::place_of(*view), index);
  } else {
    slots.set(std::get<InlineBytes>(argument), index);
  }
}

/// Sets all but threadgroup memory, which the two encoders take differently.
template <typename Slots>
void set_arguments(const Slots& slots, const Signature& signature,
                   std::span<const Argument> arguments, const Objects& objects) {
  for (std::size_t i = 0; i < signature.parameters.size(); ++i) {
    const Parameter& parameter = signature.parameters[i];
    const bool takes_textures = parameter.kind == Parameter::Kind::Texture;
    if (takes_textures || parameter.kind == Parameter::Kind::Sampler) {
      const auto ids = std::get<InlineBytes>(arguments[i]);
      std::uint64_t id = 0;
      for (std::size_t n = 0; n < ids.size() / sizeof id; ++n) {
        std::memcpy(&id, &ids[n * sizeof id], sizeof id);
        takes_textures ? slots.set(objects.residents->texture(id), parameter.index + n)
                       : slots.set(objects.states->sampler(id), parameter.index + n);
      }
    } else if (!std::holds_alternative<ThreadgroupLength>(arguments[i])) {
      set_buffer(slots, arguments[i], parameter.index);
    }
  }
}

}  // namespace anymetal::backend::apple
