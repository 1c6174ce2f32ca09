#pragma once

#include "Metal/detail/pixel_format.hpp"
#include "Metal/detail/resources.hpp"
#include "Metal/detail/types.hpp"

namespace MTL {

enum TextureType : NS::UInteger {
  TextureType1D = 0,
  TextureType1DArray = 1,
  TextureType2D = 2,
  TextureType2DArray = 3,
  TextureType2DMultisample = 4,
  TextureTypeCube = 5,
  TextureTypeCubeArray = 6,
  TextureType3D = 7,
  TextureType2DMultisampleArray = 8,
  TextureTypeTextureBuffer = 9,
};

using TextureUsage = NS::UInteger;
enum : NS::UInteger {
  TextureUsageUnknown = 0,
  TextureUsageShaderRead = 1,
  TextureUsageShaderWrite = 2,
  TextureUsageRenderTarget = 4,
  TextureUsagePixelFormatView = 16,
  TextureUsageShaderAtomic = 32,
};

enum TextureCompressionType : NS::Integer {
  TextureCompressionTypeLossless = 0,
  TextureCompressionTypeLossy = 1,
};

enum TextureSwizzle : std::uint8_t {
  TextureSwizzleZero = 0,
  TextureSwizzleOne = 1,
  TextureSwizzleRed = 2,
  TextureSwizzleGreen = 3,
  TextureSwizzleBlue = 4,
  TextureSwizzleAlpha = 5,
};

struct TextureSwizzleChannels {
  TextureSwizzleChannels() = default;
  TextureSwizzleChannels(TextureSwizzle red, TextureSwizzle green, TextureSwizzle blue,
                         TextureSwizzle alpha)
      : red(red), green(green), blue(blue), alpha(alpha) {}
  static TextureSwizzleChannels Default() { return {}; }
  static TextureSwizzleChannels Make(TextureSwizzle red, TextureSwizzle green, TextureSwizzle blue,
                                     TextureSwizzle alpha) {
    return {red, green, blue, alpha};
  }

  TextureSwizzle red = TextureSwizzleRed;
  TextureSwizzle green = TextureSwizzleGreen;
  TextureSwizzle blue = TextureSwizzleBlue;
  TextureSwizzle alpha = TextureSwizzleAlpha;
};

class ANYMETAL_NS_API TextureDescriptor : public NS::Copying<TextureDescriptor> {
 public:
  static TextureDescriptor* texture2DDescriptor(PixelFormat format, NS::UInteger width,
                                                NS::UInteger height, bool mipmapped);
  static TextureDescriptor* textureCubeDescriptor(PixelFormat format, NS::UInteger size,
                                                  bool mipmapped);
  static TextureDescriptor* textureBufferDescriptor(PixelFormat format, NS::UInteger width,
                                                    ResourceOptions options, TextureUsage usage);

  ANYMETAL_NS_PROPERTY(TextureType, textureType, setTextureType, TextureType2D)
  ANYMETAL_NS_PROPERTY(PixelFormat, pixelFormat, setPixelFormat, PixelFormatRGBA8Unorm)
  ANYMETAL_NS_PROPERTY(NS::UInteger, width, setWidth, 1)
  ANYMETAL_NS_PROPERTY(NS::UInteger, height, setHeight, 1)
  ANYMETAL_NS_PROPERTY(NS::UInteger, depth, setDepth, 1)
  ANYMETAL_NS_PROPERTY(NS::UInteger, mipmapLevelCount, setMipmapLevelCount, 1)
  ANYMETAL_NS_PROPERTY(NS::UInteger, sampleCount, setSampleCount, 1)
  ANYMETAL_NS_PROPERTY(NS::UInteger, arrayLength, setArrayLength, 1)
  ANYMETAL_NS_PROPERTY(TextureUsage, usage, setUsage, TextureUsageShaderRead)
  ANYMETAL_NS_PROPERTY(TextureSwizzleChannels, swizzle, setSwizzle, )
  ANYMETAL_MTL_RESOURCE_MODES(StorageModeShared)
  /// Hints: texels are always stored as they are.
  ANYMETAL_NS_PROPERTY(bool, allowGPUOptimizedContents, setAllowGPUOptimizedContents, true)
  ANYMETAL_NS_PROPERTY(TextureCompressionType, compressionType, setCompressionType,
                       TextureCompressionTypeLossless)
};

class ANYMETAL_NS_API Texture : public NS::Referencing<Texture, Resource> {
 public:
  TextureType textureType() const { return shape()->textureType(); }
  PixelFormat pixelFormat() const { return shape()->pixelFormat(); }
  NS::UInteger width() const { return shape()->width(); }
  NS::UInteger height() const { return shape()->height(); }
  NS::UInteger depth() const { return shape()->depth(); }
  NS::UInteger mipmapLevelCount() const { return shape()->mipmapLevelCount(); }
  NS::UInteger sampleCount() const { return shape()->sampleCount(); }
  NS::UInteger arrayLength() const { return shape()->arrayLength(); }
  TextureUsage usage() const { return shape()->usage(); }
  TextureSwizzleChannels swizzle() const { return shape()->swizzle(); }
  bool allowGPUOptimizedContents() const { return shape()->allowGPUOptimizedContents(); }
  TextureCompressionType compressionType() const { return shape()->compressionType(); }
  bool framebufferOnly() const;
  bool isFramebufferOnly() const { return framebufferOnly(); }
  bool shareable() const { return false; }
  bool isShareable() const { return false; }
  bool isSparse() const { return false; }
  ResourceID gpuResourceID() const;
  /// Messages and profiles then have the name too.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): a virtual one cannot take nil.
  void setLabel(const NS::String* label);

  ANYMETAL_NS_READ_ONLY_OBJECT(Texture, parentTexture)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, parentRelativeLevel)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, parentRelativeSlice)
  ANYMETAL_NS_READ_ONLY_OBJECT(Buffer, buffer)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, bufferOffset)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, bufferBytesPerRow)

  void getBytes(void* to, NS::UInteger bytesPerRow, NS::UInteger bytesPerImage, Region region,
                NS::UInteger level, NS::UInteger slice);
  void getBytes(void* to, NS::UInteger bytesPerRow, Region region, NS::UInteger level) {
    getBytes(to, bytesPerRow, 0, region, level, 0);
  }
  void replaceRegion(Region region, NS::UInteger level, NS::UInteger slice, const void* from,
                     NS::UInteger bytesPerRow, NS::UInteger bytesPerImage);
  void replaceRegion(Region region, NS::UInteger level, const void* from,
                     NS::UInteger bytesPerRow) {
    replaceRegion(region, level, 0, from, bytesPerRow, 0);
  }

  Texture* newTextureView(PixelFormat format);
  Texture* newTextureView(PixelFormat format, TextureType type, NS::Range levels, NS::Range slices,
                          TextureSwizzleChannels swizzle = {});

 private:
  friend class Buffer;
  friend struct NS::detail::Builder;
  const TextureDescriptor* shape() const;
};

}  // namespace MTL
