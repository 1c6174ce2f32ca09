#include "runtime/textures/native.h"

#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/textures/kernels.h"

namespace anymetal::runtime {
namespace {

using Aspect = TexelRows::Aspect;

/// Blits work on the texture that owns the texels, whatever view they are given.
PixelFormat owners_format(const TextureState& texture) {
  return (texture.whole ? *texture.whole : texture).descriptor.format;
}

const backend::NativeTexture* use(const CommandBuffer& commands, const TextureState& texture,
                                  Effect effect) {
  Recording& recording = *encoding(commands).recording;
  for (const Buffer& part : texture.reach) {
    recording.use(part, effect);
  }
  recording.use(texture.native, Effect::Read);
  return native_of(texture.native);
}

backend::Corner corner_of(const CommandBuffer& commands, const Box& box, Effect effect) {
  return {use(commands, box.texture, effect), box.level, box.slice, box.origin};
}

Lattice dense(const Lattice& lattice) { return Lattice::dense(lattice.count, lattice.size); }

Buffer staging_for(const Box& box, const Lattice& lattice) {
  return Access::make<Device>(box.texture.device)
      .uninitialized_buffer(lattice.span(), Storage::Private);
}

/// No blit moves depth and stencil together, so each goes through a buffer of its own.
void transfer_apart(CommandBuffer& commands, const Box& box, const Buffer& buffer,
                    const Lattice& lattice, bool to_texture) {
  for (const Aspect aspect : {Aspect::Depth, Aspect::Stencil}) {
    if (aspect == Aspect::Depth && !box.texture.format.has_depth()) {
      continue;
    }
    const Lattice part = box.stored(aspect);
    const Lattice alone = dense(part);
    const Buffer staging = staging_for(box, alone);
    Lattice among = lattice;
    among.size = part.size;
    among.offset += part.offset - box.stored().offset;
    if (to_texture) {
      encode_copy(commands, buffer, among, staging, alone);
      encode_native_transfer(commands.barrier(), box, aspect, staging, alone, true);
    } else {
      encode_native_transfer(commands, box, aspect, staging, alone, false);
      encode_copy(commands.barrier(), staging, alone, buffer, among);
    }
  }
}

/// No blit fills samples from a buffer.
void clear_samples(CommandBuffer& commands, const Texture& texture) {
  const FormatInfo& format = state_of(texture).format;
  const bool is_target = texture.descriptor().usage.render &&
                         texture.descriptor().swizzles == kUnswizzled &&
                         format.order != FormatInfo::Order::A;
  for (std::uint32_t slice = 0; is_target && slice < texture.slices(); ++slice) {
    const anymetal::Attachment cleared = {.texture = texture, .slice = slice};
    RenderPass pass;
    pass.colors.assign(format.is_color() ? 1 : 0, cleared);
    pass.depth = format.has_depth() ? cleared : anymetal::Attachment();
    pass.stencil = format.has_stencil() ? cleared : anymetal::Attachment();
    commands.render(pass);
  }
}

void clear_texels(CommandBuffer& commands, const Texture& texture) {
  const Buffer zeros = texture.device().buffer(dense(Box::of(texture, {}, "clear").stored()).span(),
                                               Storage::Private);
  for (std::uint32_t level = 0; level < texture.descriptor().levels; ++level) {
    for (std::uint32_t slice = 0; slice < texture.slices(); ++slice) {
      const Box box = Box::of(texture, {level, slice}, "clear");
      const auto clear = [&](Aspect aspect) {
        encode_native_transfer(commands, box, aspect, zeros, dense(box.stored(aspect)), true);
      };
      if (box.texture.format.order == FormatInfo::Order::DepthStencil) {
        clear(Aspect::Depth);
        clear(Aspect::Stencil);
      } else {
        clear(Aspect::All);
      }
    }
  }
}

}  // namespace

backend::Graphics* graphics_of(const DeviceState& device) {
  return backend::Graphics::of(*device.backend);
}

Buffer stand_in_for(const std::shared_ptr<DeviceState>& device,
                    std::unique_ptr<backend::NativeTexture> texture, std::size_t length) {
  return Access::make_buffer(std::make_shared<Allocation>(device, std::move(texture), nullptr),
                             length);
}

backend::NativeTexture* native_of(const Buffer& buffer) {
  return buffer ? dynamic_cast<backend::NativeTexture*>(state_of(buffer).memory()) : nullptr;
}

bool may_overlap(const Buffer& a, const Buffer& b) { return native_of(a) == native_of(b); }

void clear_native(const Texture& texture) {
  if (!texture.descriptor().is_memoryless) {
    CommandBuffer commands = transfer_queue(texture.device()).commands();
    (texture.descriptor().samples == 1 ? clear_texels : clear_samples)(commands, texture);
    run_now(commands);
  }
}

void add_graphics(const CommandBuffer& commands, backend::GraphicsWork work) {
  const Submission& submission = encoding(commands);
  Recording& recording = *submission.recording;
  recording.graphics.push_back(std::make_shared<const backend::GraphicsWork>(std::move(work)));
  recording.add(backend::GraphicsCommand{recording.graphics.back().get()});
  recording.needs_barrier = submission.ordering == Ordering::Serial;
}

void encode_native_copy(CommandBuffer& commands, const Box& from, const Box& to) {
  // Metal copies between textures of one format only.
  const bool is_alike = owners_format(from.texture) == owners_format(to.texture);
  if (is_alike || from.texture.descriptor.samples != 1) {
    add_graphics(commands,
                 {backend::TextureCopy{corner_of(commands, from, Effect::Read),
                                       corner_of(commands, to, Effect::Write), from.size}});
    return;
  }
  const Lattice lattice = dense(from.stored());
  const Buffer staging = staging_for(from, lattice);
  encode_native_transfer(commands, from, Aspect::All, staging, lattice, false);
  encode_native_transfer(commands.barrier(), to, Aspect::All, staging, lattice, true);
}

void encode_native_transfer(CommandBuffer& commands, const Box& box, Aspect aspect,
                            const Buffer& buffer, const Lattice& lattice, bool to_texture) {
  const bool has_both = owners_format(box.texture) == PixelFormat::Depth32Float_Stencil8;
  if (has_both && aspect == Aspect::All) {
    transfer_apart(commands, box, buffer, lattice, to_texture);
    return;
  }
  const backend::View memory = encoding(commands).recording->use(
      buffer.view(lattice.offset, lattice.span()), to_texture ? Effect::Read : Effect::Write);
  add_graphics(commands,
               {backend::TexelTransfer{
                   .corner = corner_of(commands, box, to_texture ? Effect::Write : Effect::Read),
                   .size = box.size,
                   .memory = memory,
                   .rows = {lattice.row, lattice.image, has_both ? aspect : Aspect::All},
                   .to_texture = to_texture}});
}

void encode_native_mipmaps(CommandBuffer& commands, const TextureState& texture) {
  add_graphics(commands, {backend::MipmapGeneration{use(commands, texture, Effect::Write)}});
}

void transfer_native(const Box& box, std::span<std::byte> host, bool to_host) {
  const Device device = Access::make<Device>(box.texture.device);
  const Buffer staging = device.buffer(host.size(), Storage::Shared);
  if (!to_host) {
    staging.write(host);
  }
  CommandBuffer commands = transfer_queue(device).commands();
  encode_native_transfer(commands, box, Aspect::All, staging, dense(box.stored()), !to_host);
  run_now(commands);
  if (to_host) {
    staging.read(host);
  }
}

}  // namespace anymetal::runtime
