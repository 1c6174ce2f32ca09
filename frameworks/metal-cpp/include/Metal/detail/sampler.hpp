#pragma once

#include <cfloat>

#include "Metal/detail/depth_stencil.hpp"
#include "Metal/detail/types.hpp"

namespace MTL {

enum SamplerMinMagFilter : NS::UInteger {
  SamplerMinMagFilterNearest = 0,
  SamplerMinMagFilterLinear = 1,
};

enum SamplerMipFilter : NS::UInteger {
  SamplerMipFilterNotMipmapped = 0,
  SamplerMipFilterNearest = 1,
  SamplerMipFilterLinear = 2,
};

enum SamplerAddressMode : NS::UInteger {
  SamplerAddressModeClampToEdge = 0,
  SamplerAddressModeMirrorClampToEdge = 1,
  SamplerAddressModeRepeat = 2,
  SamplerAddressModeMirrorRepeat = 3,
  SamplerAddressModeClampToZero = 4,
  SamplerAddressModeClampToBorderColor = 5,
};

enum SamplerBorderColor : NS::UInteger {
  SamplerBorderColorTransparentBlack = 0,
  SamplerBorderColorOpaqueBlack = 1,
  SamplerBorderColorOpaqueWhite = 2,
};

class ANYMETAL_NS_API SamplerDescriptor : public NS::Copying<SamplerDescriptor> {
 public:
  ANYMETAL_NS_OBJECT_PROPERTY(NS::String, label, setLabel)
  ANYMETAL_NS_PROPERTY(SamplerMinMagFilter, minFilter, setMinFilter, SamplerMinMagFilterNearest)
  ANYMETAL_NS_PROPERTY(SamplerMinMagFilter, magFilter, setMagFilter, SamplerMinMagFilterNearest)
  ANYMETAL_NS_PROPERTY(SamplerMipFilter, mipFilter, setMipFilter, SamplerMipFilterNotMipmapped)
  ANYMETAL_NS_PROPERTY(NS::UInteger, maxAnisotropy, setMaxAnisotropy, 1)
  ANYMETAL_NS_PROPERTY(SamplerAddressMode, sAddressMode, setSAddressMode,
                       SamplerAddressModeClampToEdge)
  ANYMETAL_NS_PROPERTY(SamplerAddressMode, tAddressMode, setTAddressMode,
                       SamplerAddressModeClampToEdge)
  ANYMETAL_NS_PROPERTY(SamplerAddressMode, rAddressMode, setRAddressMode,
                       SamplerAddressModeClampToEdge)
  ANYMETAL_NS_PROPERTY(SamplerBorderColor, borderColor, setBorderColor,
                       SamplerBorderColorTransparentBlack)
  ANYMETAL_NS_PROPERTY(bool, normalizedCoordinates, setNormalizedCoordinates, true)
  ANYMETAL_NS_PROPERTY(float, lodMinClamp, setLodMinClamp, 0)
  ANYMETAL_NS_PROPERTY(float, lodMaxClamp, setLodMaxClamp, FLT_MAX)
  ANYMETAL_NS_PROPERTY(CompareFunction, compareFunction, setCompareFunction, CompareFunctionNever)
  ANYMETAL_NS_PROPERTY(bool, supportArgumentBuffers, setSupportArgumentBuffers, false)
  /// A hint, which the sampler here does without.
  ANYMETAL_NS_PROPERTY(bool, lodAverage, setLodAverage, false)
};

class ANYMETAL_NS_API SamplerState : public NS::Referencing<SamplerState, detail::Labelled> {
 public:
  ResourceID gpuResourceID() const;
};

}  // namespace MTL
