#pragma once

#include <memory>

#include "anymetal/queue.h"
#include "backend/graphics.h"
#include "runtime/textures/region.h"

/// \file
/// Textures on a device that has its own. Such a texture keeps its levels' layout, in a buffer that
/// stands for it and has no bytes, so that the checks are the same as elsewhere.

namespace anymetal::runtime {

/// Null unless the device takes textures and passes whole.
backend::Graphics* graphics_of(const DeviceState& device);

/// The buffer that stands for the texture, and owns it.
Buffer stand_in_for(const std::shared_ptr<DeviceState>& device,
                    std::unique_ptr<backend::NativeTexture> texture, std::size_t length = 0);

/// Null unless the buffer stands for a texture.
backend::NativeTexture* native_of(const Buffer& buffer);

/// False if their addresses cannot be compared, since one is an id.
bool may_overlap(const Buffer& a, const Buffer& b);

/// Gives a new texture its zeros.
void clear_native(const Texture& texture);

/// Adds the work to the recording, and keeps it there.
void add_graphics(const CommandBuffer& commands, backend::GraphicsWork work);

void encode_native_copy(CommandBuffer& commands, const Box& from, const Box& to);

/// `lattice` is where that aspect of the box lies in the buffer.
void encode_native_transfer(CommandBuffer& commands, const Box& box, TexelRows::Aspect aspect,
                            const Buffer& buffer, const Lattice& lattice, bool to_texture);

void encode_native_mipmaps(CommandBuffer& commands, const TextureState& texture);

/// Moves whole texels between the box and memory without gaps.
void transfer_native(const Box& box, std::span<std::byte> host, bool to_host);

}  // namespace anymetal::runtime
