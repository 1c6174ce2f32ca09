#pragma once

#include "Metal/Metal.hpp"

namespace MTK {

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define ANYMETAL_MTK_KEY(name) \
  inline NS::String* const TextureLoader##name = MTLSTR("MTKTextureLoader" #name);
// NOLINTEND(bugprone-macro-parentheses)
ANYMETAL_MTK_KEY(ErrorDomain)
ANYMETAL_MTK_KEY(OptionAllocateMipmaps)
ANYMETAL_MTK_KEY(OptionGenerateMipmaps)
ANYMETAL_MTK_KEY(OptionSRGB)
ANYMETAL_MTK_KEY(OptionTextureUsage)
ANYMETAL_MTK_KEY(OptionTextureCPUCacheMode)
ANYMETAL_MTK_KEY(OptionTextureStorageMode)
ANYMETAL_MTK_KEY(OptionOrigin)
ANYMETAL_MTK_KEY(OriginTopLeft)
ANYMETAL_MTK_KEY(OriginBottomLeft)
ANYMETAL_MTK_KEY(OriginFlippedVertically)
#undef ANYMETAL_MTK_KEY

/// Reads PNG, and refuses other kinds of image.
class ANYMETAL_NS_API TextureLoader : public NS::Allocating<TextureLoader> {
 public:
  TextureLoader* init(const MTL::Device* device = nullptr);
  ANYMETAL_NS_READ_ONLY_OBJECT(MTL::Device, device)

  MTL::Texture* newTexture(const NS::Data* data, const NS::Dictionary* options, NS::Error** error);
  MTL::Texture* newTexture(const NS::URL* url, const NS::Dictionary* options, NS::Error** error);
  /// There are no asset catalogues: this reads `name.png` from the bundle, or the main one.
  MTL::Texture* newTexture(const NS::String* name, double scaleFactor, const NS::Bundle* bundle,
                           const NS::Dictionary* options, NS::Error** error);
};

}  // namespace MTK
