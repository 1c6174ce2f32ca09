#include "metal/encoding/pass.h"
#include "texture.h"

namespace MTL {
namespace {

using namespace anymetal::metal_cpp;
using anymetal::TexelRows;
using Batch = anymetal::CommandBuffer;

TexelRows rows_of(NS::UInteger row, NS::UInteger image, BlitOption options) {
  return {row, image, up_to<TexelRows::Aspect::Stencil>(options, "MTLBlitOption")};
}

void copy_surfaces(Batch& batch, const anymetal::Texture& from, anymetal::TextureRegion source,
                   const anymetal::Texture& to, anymetal::TextureRegion target, std::size_t slices,
                   std::size_t levels) {
  for (std::size_t level = 0; level < levels; ++level, ++source.level, ++target.level) {
    if (from.size(source.level) != to.size(target.level)) {
      anymetal::fail(
          "copyFromTexture copies whole levels, and level {} has not the size of level {}",
          source.level, target.level);
    }
    for (std::uint32_t slice = 0; slice < slices; ++slice) {
      batch.copy(from, {source.level, source.slice + slice}, to,
                 {target.level, target.slice + slice});
    }
  }
}

std::optional<std::uint32_t> level_of_size(const anymetal::Texture& texture, anymetal::Size size) {
  for (std::uint32_t level = 0; level < texture.descriptor().levels; ++level) {
    if (texture.size(level) == size) {
      return level;
    }
  }
  return std::nullopt;
}

}  // namespace

void BlitCommandEncoder::copyFromBuffer(const Buffer* from, NS::UInteger offset,
                                        NS::UInteger bytesPerRow, NS::UInteger bytesPerImage,
                                        Size size, const Texture* to, NS::UInteger slice,
                                        NS::UInteger level, Origin origin, BlitOption options) {
  encode(this, {from, to}, [&](Batch& batch) {
    batch.copy(view_of(from, offset), rows_of(bytesPerRow, bytesPerImage, options), texture_of(to),
               region_of(slice, level, origin, size));
  });
}

void BlitCommandEncoder::copyFromTexture(const Texture* from, NS::UInteger slice,
                                         NS::UInteger level, Origin origin, Size size,
                                         const Buffer* to, NS::UInteger offset,
                                         NS::UInteger bytesPerRow, NS::UInteger bytesPerImage,
                                         BlitOption options) {
  encode(this, {from, to}, [&](Batch& batch) {
    batch.copy(texture_of(from), region_of(slice, level, origin, size), view_of(to, offset),
               rows_of(bytesPerRow, bytesPerImage, options));
  });
}

void BlitCommandEncoder::copyFromTexture(const Texture* from, NS::UInteger fromSlice,
                                         NS::UInteger fromLevel, Origin fromOrigin, Size size,
                                         const Texture* to, NS::UInteger toSlice,
                                         NS::UInteger toLevel, Origin toOrigin) {
  encode(this, {from, to}, [&](Batch& batch) {
    batch.copy(texture_of(from), region_of(fromSlice, fromLevel, fromOrigin, size), texture_of(to),
               region_of(toSlice, toLevel, toOrigin, size));
  });
}

void BlitCommandEncoder::copyFromTexture(const Texture* from, NS::UInteger fromSlice,
                                         NS::UInteger fromLevel, const Texture* to,
                                         NS::UInteger toSlice, NS::UInteger toLevel,
                                         NS::UInteger sliceCount, NS::UInteger levelCount) {
  encode(this, {from, to}, [&](Batch& batch) {
    copy_surfaces(batch, texture_of(from), region_of(fromSlice, fromLevel, {}, {}), texture_of(to),
                  region_of(toSlice, toLevel, {}, {}), sliceCount, levelCount);
  });
}

void BlitCommandEncoder::copyFromTexture(const Texture* from, const Texture* to) {
  encode(this, {from, to}, [&](Batch& batch) {
    const anymetal::Texture& source = texture_of(from);
    const anymetal::Texture& target = texture_of(to);
    const std::optional<std::uint32_t> in_source = level_of_size(source, target.size());
    const std::optional<std::uint32_t> in_target =
        in_source ? 0 : level_of_size(target, source.size());
    if (!in_target) {
      anymetal::fail(
          "copyFromTexture is given textures of {}x{} and {}x{}, with no level of one size",
          from->width(), from->height(), to->width(), to->height());
    }
    copy_surfaces(batch, source, {in_source.value_or(0)}, target, {*in_target},
                  std::min(source.slices(), target.slices()),
                  std::min(source.descriptor().levels - in_source.value_or(0),
                           target.descriptor().levels - *in_target));
  });
}

void BlitCommandEncoder::generateMipmaps(const Texture* texture) {
  encode(this, {texture}, [&](Batch& batch) { batch.generate_mipmaps(texture_of(texture)); });
}

// `getBytes` always gives the device's texels, so only a buffer under them has a copy to update.
void BlitCommandEncoder::synchronizeTexture(const Texture* texture, NS::UInteger /*slice*/,
                                            NS::UInteger /*level*/) {
  encode(this, [&](Batch& batch) {
    texture_of(texture);
    if (const Buffer* backing = impl(texture).backing.get()) {
      batch.synchronize(impl(backing).held);
    }
  });
}

}  // namespace MTL
