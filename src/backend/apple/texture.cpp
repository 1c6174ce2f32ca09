#include "backend/apple/texture.h"

#include <utility>

#include "support/fail.h"
#include "support/rounding.h"

namespace anymetal::backend::apple {
namespace {

// By number, since an older metal-cpp lacks the name.
constexpr NS::UInteger kShaderAtomic = 32;

/// Metal refuses a usage that the format or the type cannot have, and ours allows all by default.
MTL::TextureUsage usage_of(const TextureDescriptor& descriptor) {
  if (descriptor.is_memoryless) {
    return MTL::TextureUsageRenderTarget;
  }
  const FormatInfo& format = info_of(descriptor.format);
  const TextureUsage& wanted = descriptor.usage;
  const bool is_packed = format.size == 2 && format.bits[2] != 0;
  const bool writes = wanted.write && format.is_color() && format.block == 1 && !is_packed &&
                      descriptor.samples == 1;
  const bool renders = wanted.render && format.block == 1 && format.order != FormatInfo::Order::A &&
                       descriptor.type >= TextureType::D2 && descriptor.type != TextureType::Buffer;
  const bool is_atomic =
      wanted.atomic && wanted.read && writes &&
      (descriptor.format == PixelFormat::R32Uint || descriptor.format == PixelFormat::R32Sint ||
       descriptor.format == PixelFormat::RG32Uint);
  const auto flag = [](bool is_set, NS::UInteger usage) { return is_set ? usage : 0; };
  return flag(wanted.read, MTL::TextureUsageShaderRead) |
         flag(writes, MTL::TextureUsageShaderWrite) | flag(renders, MTL::TextureUsageRenderTarget) |
         flag(wanted.other_formats, MTL::TextureUsagePixelFormatView) |
         flag(is_atomic, kShaderAtomic);
}

NS::SharedPtr<MTL::TextureDescriptor> describe(const TextureDescriptor& descriptor,
                                               MTL::StorageMode storage) {
  auto result = create<MTL::TextureDescriptor>();
  result->setTextureType(static_cast<MTL::TextureType>(descriptor.type));
  result->setPixelFormat(static_cast<MTL::PixelFormat>(descriptor.format));
  result->setWidth(descriptor.size.x);
  result->setHeight(descriptor.size.y);
  result->setDepth(descriptor.size.z);
  result->setArrayLength(descriptor.layers);
  result->setMipmapLevelCount(descriptor.levels);
  result->setSampleCount(descriptor.samples);
  result->setStorageMode(storage);
  result->setUsage(usage_of(descriptor));
  return result;
}

NS::SharedPtr<MTL::Texture> made(MTL::Texture* texture, const TextureDescriptor& descriptor) {
  if (texture == nullptr) {
    fail<LimitError>("Metal cannot make a texture of {}x{}x{} texels of {}, in {} layers",
                     descriptor.size.x, descriptor.size.y, descriptor.size.z,
                     info_of(descriptor.format).name, descriptor.layers);
  }
  return NS::TransferPtr(texture);
}

NS::SharedPtr<MTL::Texture> new_view(const MetalTexture::Owner& owner,
                                     const TextureDescriptor& shape) {
  const bool is_cube = shape.type == TextureType::Cube || shape.type == TextureType::CubeArray;
  const auto swizzle = [&](int i) { return static_cast<MTL::TextureSwizzle>(shape.swizzles[i]); };
  return made(owner.texture->newTextureView(
                  static_cast<MTL::PixelFormat>(shape.format),
                  static_cast<MTL::TextureType>(shape.type), NS::Range(owner.level, shape.levels),
                  NS::Range(owner.slice, NS::UInteger{shape.layers} * (is_cube ? 6 : 1)),
                  {swizzle(0), swizzle(1), swizzle(2), swizzle(3)}),
              shape);
}

/// A corner in the texture that owns it.
struct Spot {
  explicit Spot(const Corner& corner)
      : Spot(corner, static_cast<const MetalTexture*>(corner.texture)->owner()) {}

  Spot(const Corner& corner, const MetalTexture::Owner& owner)
      : texture(owner.texture.get()),
        level(owner.level + corner.level),
        slice(owner.slice + corner.slice),
        origin(corner.origin.x, corner.origin.y, corner.origin.z) {}

  MTL::Texture* texture;
  NS::UInteger level;
  NS::UInteger slice;
  MTL::Origin origin;
};

MTL::BlitOption option_for(TexelRows::Aspect aspect) {
  switch (aspect) {
    case TexelRows::Aspect::Depth:
      return MTL::BlitOptionDepthFromDepthStencil;
    case TexelRows::Aspect::Stencil:
      return MTL::BlitOptionStencilFromDepthStencil;
    case TexelRows::Aspect::All:
      break;
  }
  return MTL::BlitOptionNone;
}

}  // namespace

MetalTexture::MetalTexture(std::shared_ptr<Residents> residents, Owner owner,
                           const TextureDescriptor& shape, bool is_view)
    : residents_(std::move(residents)),
      owner_(std::move(owner)),
      texture_(is_view || shape.swizzles != kUnswizzled ? new_view(owner_, shape)
                                                        : owner_.texture) {
  if (!shape.is_memoryless) {
    id_ = texture_->gpuResourceID()._impl;
    residents_->add(
        id_, texture_.get(),
        shape.swizzles == kUnswizzled && (texture_->usage() & MTL::TextureUsageShaderWrite) != 0);
  }
}

MetalTexture::~MetalTexture() { residents_->remove(id_, texture_.get()); }

std::unique_ptr<NativeTexture> MetalTexture::view(const TextureDescriptor& shape,
                                                  std::uint32_t first_level,
                                                  std::uint32_t first_slice) const {
  const auto pool = scoped_pool();
  return std::make_unique<MetalTexture>(
      residents_, Owner{owner_.texture, owner_.level + first_level, owner_.slice + first_slice},
      shape, true);
}

void MetalTexture::set_label(const std::string& label) {
  const auto pool = scoped_pool();
  texture_->setLabel(to_metal(label));
}

// Private storage suits every format on every Mac.
NS::SharedPtr<MTL::Texture> new_texture(MTL::Device& gpu, const TextureDescriptor& descriptor) {
  const MTL::StorageMode storage =
      descriptor.is_memoryless ? MTL::StorageModeMemoryless : MTL::StorageModePrivate;
  return made(gpu.newTexture(describe(descriptor, storage).get()), descriptor);
}

NS::SharedPtr<MTL::Texture> new_texture(MTL::Device& gpu, const TextureDescriptor& descriptor,
                                        const View& texels, std::size_t row) {
  const auto [buffer, offset] = MetalMemory::place_of(texels);
  const auto format = static_cast<MTL::PixelFormat>(descriptor.format);
  const bool is_2d = descriptor.type == TextureType::D2;
  const std::size_t alignment = is_2d ? gpu.minimumLinearTextureAlignmentForPixelFormat(format)
                                      : gpu.minimumTextureBufferAlignmentForPixelFormat(format);
  if (!is_2d) {
    // Its one row may end in the buffer's padding.
    row = round_up(descriptor.size.x * info_of(descriptor.format).size, alignment);
  }
  if (offset % alignment != 0 || row % alignment != 0) {
    fail<BindingError>(
        "a texture of {} starts at offset {} of its buffer, with rows of {} bytes; this GPU needs "
        "both to be multiples of {}",
        info_of(descriptor.format).name, offset, row, alignment);
  }
  return made(buffer->newTexture(describe(descriptor, buffer->storageMode()).get(), offset, row),
              descriptor);
}

void encode(MTL::BlitCommandEncoder& encoder, const TextureCopy& copy) {
  const Spot from(copy.from);
  const Spot to(copy.to);
  encoder.copyFromTexture(from.texture, from.slice, from.level, from.origin, to_metal(copy.size),
                          to.texture, to.slice, to.level, to.origin);
}

void encode(MTL::BlitCommandEncoder& encoder, const TexelTransfer& transfer) {
  const Spot spot(transfer.corner);
  const auto [buffer, offset] = MetalMemory::place_of(transfer.memory);
  const MTL::Size size = to_metal(transfer.size);
  const NS::UInteger row = transfer.rows.row;
  const NS::UInteger image = size.depth > 1 ? transfer.rows.image : 0;
  const MTL::BlitOption option = option_for(transfer.rows.aspect);
  if (transfer.to_texture) {
    encoder.copyFromBuffer(buffer, offset, row, image, size, spot.texture, spot.slice, spot.level,
                           spot.origin, option);
  } else {
    encoder.copyFromTexture(spot.texture, spot.slice, spot.level, spot.origin, size, buffer, offset,
                            row, image, option);
  }
}

void encode(MTL::BlitCommandEncoder& encoder, const MipmapGeneration& generation) {
  encoder.generateMipmaps(MetalTexture::of(generation.texture));
}

}  // namespace anymetal::backend::apple
