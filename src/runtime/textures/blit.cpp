#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/submission/same_device.h"
#include "runtime/textures/kernels.h"
#include "runtime/textures/native.h"
#include "runtime/textures/view.h"

namespace anymetal {
namespace runtime {
namespace {

Box box_of(const CommandBuffer& commands, const Texture& texture, const TextureRegion& region,
           std::string_view verb) {
  check_device(state_of(commands), *state_of(texture).device, "texture");
  return Box::of(texture, region, verb);
}

Lattice in_buffer(const CommandBuffer& commands, const Buffer& buffer, const TexelRows& rows,
                  const Box& box) {
  check_device(state_of(commands), state_of(buffer.device()), "buffer");
  const Lattice lattice = box.in_memory(rows, buffer.length());
  if (buffer.offset() % lattice.size != 0) {
    fail<BindingError>("a copy of {} needs an offset that is a multiple of {} bytes, not {}",
                       box.texture.describe(), lattice.size, buffer.offset());
  }
  return lattice;
}

/// Whether a row of one meets a row of the other. Both are in the order of their addresses.
bool overlap(const Buffer& from, const Lattice& source, const Buffer& to, const Lattice& target) {
  const auto row_of = [](std::uint64_t base, const Lattice& lattice, std::size_t index) {
    const std::uint64_t begin = base + lattice.at(index % lattice.count.y, index / lattice.count.y);
    return std::pair(begin, begin + (lattice.count.x - 1) * lattice.step + lattice.size);
  };
  const std::uint64_t first = from.address();
  const std::uint64_t second = to.address();
  const std::size_t rows = source.count.y * source.count.z;
  for (std::size_t i = 0, j = 0; i < rows && j < rows;) {
    const auto [begin, end] = row_of(first, source, i);
    const auto [other_begin, other_end] = row_of(second, target, j);
    if (begin < other_end && other_begin < end) {
      return true;
    }
    ++(end <= other_begin ? i : j);
  }
  return false;
}

/// Returns whether there is anything to copy.
bool check_blit(const Buffer& from, const Lattice& source, const Buffer& to,
                const Lattice& target) {
  if (!to.is_writable()) {
    fail<BindingError>("a blit cannot write to a read-only buffer");
  }
  if (source.count.volume() == 0) {
    return false;
  }
  if (may_overlap(from, to) && overlap(from, source, to, target)) {
    fail<BindingError>("the two regions of a copy of texels overlap, which Metal leaves undefined");
  }
  return true;
}

void blit(CommandBuffer& commands, const Box& from, const Box& to) {
  const Buffer& source = from.texture.stored.buffer;
  const Buffer& target = to.texture.stored.buffer;
  if (!check_blit(source, from.stored(), target, to.stored())) {
    return;
  }
  if (to.texture.native) {
    encode_native_copy(commands, from, to);
  } else {
    encode_copy(commands, source, from.stored(), target, to.stored());
    encode_decompression(commands, to);
  }
}

void blit(CommandBuffer& commands, const Box& box, const Buffer& buffer, const TexelRows& rows,
          bool to_texture) {
  const Lattice plain = in_buffer(commands, buffer, rows, box);
  const Buffer& texels = box.texture.stored.buffer;
  const Lattice stored = box.stored(rows.aspect);
  if (!(to_texture ? check_blit(buffer, plain, texels, stored)
                   : check_blit(texels, stored, buffer, plain))) {
    return;
  }
  if (box.texture.native) {
    encode_native_transfer(commands, box, rows.aspect, buffer, plain, to_texture);
  } else if (to_texture) {
    encode_copy(commands, buffer, plain, texels, stored);
    encode_decompression(commands, box);
  } else {
    encode_copy(commands, texels, stored, buffer, plain);
  }
}

}  // namespace
}  // namespace runtime

using runtime::Box;
using runtime::state_of;

CommandBuffer& CommandBuffer::copy(const Texture& from, const TextureRegion& source,
                                   const Texture& to, const TextureRegion& target) {
  const Box read = runtime::box_of(*this, from, source, "copy from");
  const runtime::TextureState& destination = state_of(to);
  if (!runtime::are_interchangeable(read.texture.format, destination.format)) {
    fail<BindingError>(
        "cannot copy from {} to {}: a blit converts nothing, so their formats must "
        "be such that one can view the other",
        read.texture.describe(), destination.describe());
  }
  if (from.descriptor().samples != to.descriptor().samples) {
    fail<BindingError>("cannot copy from {} to {}: they have {} and {} samples",
                       read.texture.describe(), destination.describe(), from.descriptor().samples,
                       to.descriptor().samples);
  }
  const Box written =
      runtime::box_of(*this, to, {target.level, target.slice, target.origin, read.size}, "copy to");
  runtime::blit(*this, read, written);
  return *this;
}

CommandBuffer& CommandBuffer::copy(const Buffer& from, const TexelRows& rows, const Texture& to,
                                   const TextureRegion& target) {
  runtime::blit(*this, runtime::box_of(*this, to, target, "copy to"), from, rows, true);
  return *this;
}

CommandBuffer& CommandBuffer::copy(const Texture& from, const TextureRegion& source,
                                   const Buffer& to, const TexelRows& rows) {
  runtime::blit(*this, runtime::box_of(*this, from, source, "copy from"), to, rows, false);
  return *this;
}

CommandBuffer& CommandBuffer::generate_mipmaps(const Texture& texture) {
  const runtime::TextureState& state =
      runtime::box_of(*this, texture, {}, "generate mipmaps for").texture;
  if (!state.format.is_color() || state.format.is_integer() || state.format.block != 1) {
    fail<BindingError>(
        "cannot generate mipmaps for {}: that takes a colour format that can be "
        "filtered and rendered to; write its levels yourself",
        state.describe());
  }
  if (state.descriptor.levels == 1) {
    fail<BindingError>("cannot generate mipmaps for {}: it has only 1 level", state.describe());
  }
  if (state.native) {
    runtime::encode_native_mipmaps(*this, state);
    return *this;
  }
  for (std::uint32_t level = 1; level < state.descriptor.levels; ++level) {
    runtime::encode_reduction(level == 1 ? *this : barrier(), state, level);
  }
  return *this;
}

CommandBuffer& CommandBuffer::use(const Texture& texture) {
  const runtime::TextureState& state = runtime::box_of(*this, texture, {}, "use").texture;
  for (const Buffer& part : state.reach) {
    use(part);
  }
  return use(state.record);
}

}  // namespace anymetal
