#include "MetalKit/MetalKit.hpp"
#include "metal/textures/texture.h"
#include "support/png/png_file.h"

namespace MTK {
namespace {

using namespace anymetal::metal_cpp;
using anymetal::HostTensor;

NS::UInteger number(const NS::Dictionary* options, const NS::String* key, NS::UInteger by_default) {
  const NS::Object* given = options->object(key);
  const auto* value = dynamic_cast<const NS::Number*>(given);
  if (given != nullptr && value == nullptr) {
    anymetal::fail("the option {} takes a number", text_of(key));
  }
  return value != nullptr ? value->unsignedLongValue() : by_default;
}

/// Turns the rows over for a bottom-left origin, and makes BGRA of 8-bit RGBA.
void arrange(HostTensor& image, bool flips) {
  const std::size_t row = image.data.size() / image.shape[0];
  std::byte* const first = image.data.data();
  for (std::size_t top = 0; flips && top < image.shape[0] / 2; ++top) {
    std::swap_ranges(first + top * row, first + (top + 1) * row,
                     first + image.data.size() - (top + 1) * row);
  }
  for (std::size_t at = 0; image.type == anymetal::DataType::UInt8 && at < image.data.size();
       at += 4) {
    std::swap(first[at], first[at + 2]);
  }
}

MTL::Texture* texture_from(MTL::Device* device, HostTensor image, const NS::Dictionary* options) {
  const NS::Object* origin = options->object(TextureLoaderOptionOrigin);
  arrange(image, origin->isEqual(TextureLoaderOriginBottomLeft) ||
                     origin->isEqual(TextureLoaderOriginFlippedVertically));
  const bool generates = number(options, TextureLoaderOptionGenerateMipmaps, 0) != 0;
  const auto pool = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
  MTL::TextureDescriptor* descriptor = MTL::TextureDescriptor::texture2DDescriptor(
      image.type != anymetal::DataType::UInt8            ? MTL::PixelFormatRGBA16Unorm
      : number(options, TextureLoaderOptionSRGB, 1) != 0 ? MTL::PixelFormatBGRA8Unorm_sRGB
                                                         : MTL::PixelFormatBGRA8Unorm,
      image.shape[1], image.shape[0],
      generates || number(options, TextureLoaderOptionAllocateMipmaps, 0) != 0);
  descriptor->setUsage(number(options, TextureLoaderOptionTextureUsage, descriptor->usage()));
  descriptor->setResourceOptions(number(options, TextureLoaderOptionTextureCPUCacheMode, 0) |
                                 number(options, TextureLoaderOptionTextureStorageMode, 0) << 4);
  const auto texture = NS::TransferPtr(device->newTexture(descriptor));
  if (!texture) {
    anymetal::fail("the loader has no device, or its device refuses a texture with these options");
  }
  const anymetal::Texture& held = impl(texture.get()).held;
  held.write(image.data);
  if (generates && texture->mipmapLevelCount() > 1) {
    held.device().queue().commands().generate_mipmaps(held).commit().wait();
  }
  return texture->retain();
}

template <class Read>
MTL::Texture* load(const TextureLoader* loader, const NS::Dictionary* options, NS::Error** error,
                   Read read) {
  return is_nil(loader) ? nullptr : or_error(error, TextureLoaderErrorDomain, 0, [&] {
    return texture_from(loader->device(), read(), options);
  });
}

}  // namespace

TextureLoader* TextureLoader::init(const MTL::Device* device) {
  return initialize(this, [&] { device_ = keep(device); });
}

MTL::Texture* TextureLoader::newTexture(const NS::Data* data, const NS::Dictionary* options,
                                        NS::Error** error) {
  return load(this, options, error, [&] {
    return anymetal::decode_png({static_cast<const char*>(data->bytes()), data->length()},
                                "the data");
  });
}

MTL::Texture* TextureLoader::newTexture(const NS::URL* url, const NS::Dictionary* options,
                                        NS::Error** error) {
  return load(this, options, error, [&] { return anymetal::read_png(path_of(url)); });
}

MTL::Texture* TextureLoader::newTexture(const NS::String* name, double /*scaleFactor*/,
                                        const NS::Bundle* bundle, const NS::Dictionary* options,
                                        NS::Error** error) {
  return load(this, options, error, [&] {
    const std::filesystem::path folder =
        text_of((bundle != nullptr ? bundle : NS::Bundle::mainBundle())->resourcePath());
    return anymetal::read_png(folder / fmt::format("{}.png", text_of(name)));
  });
}

}  // namespace MTK
