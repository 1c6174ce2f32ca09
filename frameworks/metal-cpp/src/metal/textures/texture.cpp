#include "texture.h"

#include <bit>

#include "metal/residency.h"

namespace anymetal::metal_cpp {

const Texture& texture_of(const MTL::Texture* texture) {
  if (texture == nullptr) {
    fail<BindingError>("a texture is null; did its allocation fail?");
  }
  return impl(texture).held;
}

PixelFormat format_of(MTL::PixelFormat format) {
  static constexpr std::pair<NS::UInteger, std::string_view> kRefused[] = {
#define ANYMETAL_REFUSED(name, value) {value, #name},
#include "refused_formats.def"
  };
  for (const auto& [value, name] : kRefused) {
    if (value == format) {
      fail<BindingError>(
          "MTLPixelFormat{} is not supported; use a plain format, BC, or Depth32Float_Stencil8",
          name);
    }
  }
  const auto plain = static_cast<PixelFormat>(narrow<int>(NS::UInteger{format}, "a pixel format"));
  return plain == PixelFormat::Invalid ? plain : info_of(plain).format;
}

TextureRegion region_of(NS::UInteger slice, NS::UInteger level, MTL::Origin origin,
                        MTL::Size size) {
  return {.level = narrow(level, "a texture's level"),
          .slice = narrow(slice, "a texture's slice"),
          .origin = {origin.x, origin.y, origin.z},
          .size = size_of(size)};
}

}  // namespace anymetal::metal_cpp

namespace MTL {
namespace {

using namespace anymetal::metal_cpp;
using anymetal::Storage;

anymetal::TextureType type_of(TextureType type) {
  return up_to<anymetal::TextureType::Buffer>(type, "MTLTextureType");
}

anymetal::Swizzles swizzles_of(TextureSwizzleChannels channels) {
  const auto one = [](TextureSwizzle swizzle) {
    return up_to<anymetal::Swizzle::Alpha>(swizzle, "MTLTextureSwizzle");
  };
  return {one(channels.red), one(channels.green), one(channels.blue), one(channels.alpha)};
}

anymetal::TextureDescriptor descriptor_of(const TextureDescriptor* given) {
  if (given == nullptr) {
    anymetal::fail("a texture needs a descriptor, and this one is null");
  }
  const auto allows = [&](TextureUsage usage) {
    return given->usage() == TextureUsageUnknown || (given->usage() & usage) != 0;
  };
  const StorageMode mode = up_to<StorageModeMemoryless>(given->storageMode(), "MTLStorageMode");
  return {.type = type_of(given->textureType()),
          .format = format_of(given->pixelFormat()),
          .size = {given->width(), given->height(), given->depth()},
          .layers = narrow(given->arrayLength(), "arrayLength"),
          .levels = narrow(given->mipmapLevelCount(), "mipmapLevelCount"),
          .samples = narrow(given->sampleCount(), "sampleCount"),
          .storage = mode == StorageModeShared    ? Storage::Shared
                     : mode == StorageModeManaged ? Storage::Managed
                                                  : Storage::Private,
          .is_memoryless = mode == StorageModeMemoryless,
          .usage = {.read = allows(TextureUsageShaderRead | TextureUsageShaderAtomic),
                    .write = allows(TextureUsageShaderWrite | TextureUsageShaderAtomic),
                    .render = allows(TextureUsageRenderTarget),
                    .other_formats = allows(TextureUsagePixelFormatView),
                    .atomic = allows(TextureUsageShaderAtomic)},
          .swizzles = swizzles_of(given->swizzle())};
}

Impl<Texture>* adopt(const Device* device, const anymetal::Texture& held,
                     const TextureDescriptor* descriptor, ResourceOptions options,
                     std::size_t bytes) {
  Impl<Texture>* texture = make<Texture>(device, held);
  texture->described = NS::TransferPtr(descriptor->copy());
  Builder::describe(*texture, bytes, with_tracking(options, ResourceHazardTrackingModeTracked));
  return texture;
}

/// Shared and managed storage may stand for each other, since Macs differ in their default.
Impl<Texture>* lay_over(const Buffer* buffer, const TextureDescriptor* descriptor,
                        std::size_t offset, std::optional<std::size_t> row) {
  const anymetal::Device& device = impl(buffer->device()).held;
  const anymetal::Texture held =
      device.texture(descriptor_of(descriptor), view_of(buffer, offset), row);
  if ((descriptor->storageMode() == StorageModePrivate) !=
      (buffer->storageMode() == StorageModePrivate)) {
    tolerate(device, "a texture must have the storage mode of its buffer or heap");
  }
  Impl<Texture>* texture = adopt(buffer->device(), held, descriptor, buffer->resourceOptions(),
                                 row ? *row * descriptor->height() : buffer->length());
  texture->backing = keep(buffer);
  return texture;
}

template <class... Offset>
Texture* in_heap(Heap* heap, const TextureDescriptor* descriptor, Offset... offset) {
  return validated(heap->device(), [&]() -> Texture* {
    const std::size_t length = std::max<std::size_t>(size_of(descriptor_of(descriptor)), 1);
    const auto part = NS::TransferPtr(heap->newBuffer(length, heap->resourceOptions(), offset...));
    return part ? lay_over(part.get(), descriptor, 0, std::nullopt) : nullptr;
  });
}

Texture* adopt_view(const Texture* whole, const anymetal::TextureView& view,
                    TextureSwizzleChannels swizzle) {
  const anymetal::Texture held = impl(whole).held.view(view);
  Impl<Texture>* texture =
      adopt(whole->device(), held, impl(whole).described.get(), whole->resourceOptions(), 0);
  const anymetal::TextureDescriptor& shape = held.descriptor();
  TextureDescriptor& described = *texture->described.get();
  described.setTextureType(static_cast<TextureType>(shape.type));
  described.setPixelFormat(static_cast<PixelFormat>(shape.format));
  described.setWidth(shape.size.x);
  described.setHeight(shape.size.y);
  described.setDepth(shape.size.z);
  described.setArrayLength(shape.layers);
  described.setMipmapLevelCount(shape.levels);
  described.setSwizzle(swizzle);
  texture->backing = impl(whole).backing;
  Builder::relate(*texture, whole, view.first_level, view.first_slice);
  return texture;
}

/// Metal is not told how long the program's memory is, so it is taken to be as long as is needed.
std::span<std::byte> host_memory(const Texture* texture, const void* bytes, std::string_view call) {
  if (texture->storageMode() == StorageModePrivate) {
    tolerate(impl(texture->device()).held,
             fmt::format("{} is called on a private texture; use a blit encoder", call));
  }
  constexpr std::size_t kAnyLength = std::size_t{1} << 46;
  return {static_cast<std::byte*>(const_cast<void*>(bytes)), bytes != nullptr ? kAnyLength : 0};
}

}  // namespace

TextureDescriptor* TextureDescriptor::texture2DDescriptor(PixelFormat format, NS::UInteger width,
                                                          NS::UInteger height, bool mipmapped) {
  TextureDescriptor* descriptor = alloc()->autorelease();
  descriptor->setPixelFormat(format);
  descriptor->setWidth(width);
  descriptor->setHeight(height);
  descriptor->setMipmapLevelCount(mipmapped ? std::bit_width(width | height | 1) : 1);
  return descriptor;
}

TextureDescriptor* TextureDescriptor::textureCubeDescriptor(PixelFormat format, NS::UInteger size,
                                                            bool mipmapped) {
  TextureDescriptor* descriptor = texture2DDescriptor(format, size, size, mipmapped);
  descriptor->setTextureType(TextureTypeCube);
  return descriptor;
}

TextureDescriptor* TextureDescriptor::textureBufferDescriptor(PixelFormat format,
                                                              NS::UInteger width,
                                                              ResourceOptions options,
                                                              TextureUsage usage) {
  TextureDescriptor* descriptor = texture2DDescriptor(format, width, 1, false);
  descriptor->setTextureType(TextureTypeTextureBuffer);
  descriptor->setResourceOptions(options);
  descriptor->setUsage(usage);
  return descriptor;
}

Texture* Device::newTexture(const TextureDescriptor* descriptor) {
  return validated(this, [&] {
    const anymetal::Texture held = impl(this).held.texture(descriptor_of(descriptor));
    const std::size_t bytes = held.descriptor().is_memoryless ? 0 : size_of(held.descriptor());
    Impl<Texture>* texture = adopt(this, held, descriptor, descriptor->resourceOptions(), bytes);
    texture->charge.emplace(this, bytes);
    declare(memory_of(held), texture);
    return texture;
  });
}

SizeAndAlign Device::heapTextureSizeAndAlign(const TextureDescriptor* descriptor) {
  return validated(this,
                   [&] { return heapBufferSizeAndAlign(size_of(descriptor_of(descriptor)), 0); });
}

NS::UInteger Device::minimumLinearTextureAlignmentForPixelFormat(PixelFormat /*format*/) {
  return is_nil(this) ? 0 : anymetal::Texture::kRowAlignment;
}

bool Device::supportsTextureSampleCount(NS::UInteger count) {
  return !is_nil(this) && (count == 1 || count == 2 || count == 4);
}

Texture* Buffer::newTexture(const TextureDescriptor* descriptor, NS::UInteger offset,
                            NS::UInteger bytesPerRow) {
  return validated(device(), [&] {
    Texture* texture = lay_over(this, descriptor, offset, bytesPerRow);
    texture->buffer_ = keep(this);
    texture->bufferOffset_ = offset;
    texture->bufferBytesPerRow_ = bytesPerRow;
    return texture;
  });
}

Texture* Heap::newTexture(const TextureDescriptor* descriptor) { return in_heap(this, descriptor); }

Texture* Heap::newTexture(const TextureDescriptor* descriptor, NS::UInteger offset) {
  return in_heap(this, descriptor, offset);
}

const TextureDescriptor* Texture::shape() const {
  return is_nil(this) ? nullptr : impl(this).described.get();
}

bool Texture::framebufferOnly() const { return !is_nil(this) && impl(this).is_framebuffer_only; }

ResourceID Texture::gpuResourceID() const {
  return validated(device(), [&] {
    expose(this);
    return ResourceID{impl(this).held.id()};
  });
}

void Texture::setLabel(const NS::String* label) {
  Labelled::setLabel(label);
  if (!is_nil(this)) {
    impl(this).held.set_label(std::string(text_of(label)));
  }
}

void Texture::getBytes(void* to, NS::UInteger bytesPerRow, NS::UInteger bytesPerImage,
                       Region region, NS::UInteger level, NS::UInteger slice) {
  validated(device(), [&] {
    impl(this).held.read(host_memory(this, to, "getBytes"),
                         region_of(slice, level, region.origin, region.size),
                         {bytesPerRow, bytesPerImage});
  });
}

void Texture::replaceRegion(Region region, NS::UInteger level, NS::UInteger slice, const void* from,
                            NS::UInteger bytesPerRow, NS::UInteger bytesPerImage) {
  validated(device(), [&] {
    impl(this).held.write(host_memory(this, from, "replaceRegion"),
                          region_of(slice, level, region.origin, region.size),
                          {bytesPerRow, bytesPerImage});
  });
}

Texture* Texture::newTextureView(PixelFormat format) {
  return validated(device(),
                   [&] { return adopt_view(this, {.format = format_of(format)}, swizzle()); });
}

Texture* Texture::newTextureView(PixelFormat format, TextureType type, NS::Range levels,
                                 NS::Range slices, TextureSwizzleChannels swizzle) {
  return validated(device(), [&] {
    return adopt_view(this,
                      {.format = format_of(format),
                       .type = type_of(type),
                       .first_level = narrow(levels.location, "a view's first level"),
                       .levels = narrow(levels.length, "a view's number of levels"),
                       .first_slice = narrow(slices.location, "a view's first slice"),
                       .slices = narrow(slices.length, "a view's number of slices"),
                       .swizzles = swizzles_of(swizzle)},
                      swizzle);
  });
}

}  // namespace MTL
