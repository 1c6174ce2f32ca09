#pragma once

// Layers that no screen shows. `MTL::Drawable` tells where their pictures go.

#include <CoreGraphics/CGColorSpace.h>
#include <CoreGraphics/CGGeometry.h>

#include "Metal/Metal.hpp"

namespace CA {

class MetalLayer;

class ANYMETAL_NS_API MetalDrawable : public NS::Referencing<MetalDrawable, MTL::Drawable> {
 public:
  MetalLayer* layer() const;
  MTL::Texture* texture() const;
};

class ANYMETAL_NS_API Layer : public NS::Allocating<Layer> {
 public:
  ANYMETAL_NS_PROPERTY(CGRect, frame, setFrame, )
  CGRect bounds() const { return {{0, 0}, frame().size}; }
  void setBounds(CGRect bounds) { setFrame({frame().origin, bounds.size}); }
  ANYMETAL_NS_PROPERTY(CGFloat, contentsScale, setContentsScale, 1)
  /// Whether its pictures are saved without their alpha.
  ANYMETAL_MTL_FLAG(opaque, Opaque, true)
};

class ANYMETAL_NS_API MetalLayer : public NS::Allocating<MetalLayer, Layer> {
 public:
  static MetalLayer* layer() { return alloc()->autorelease(); }

  ANYMETAL_NS_OBJECT_PROPERTY(MTL::Device, device, setDevice)
  MTL::Device* preferredDevice() const;
  ANYMETAL_NS_PROPERTY(MTL::PixelFormat, pixelFormat, setPixelFormat, MTL::PixelFormatBGRA8Unorm)
  ANYMETAL_NS_PROPERTY(bool, framebufferOnly, setFramebufferOnly, true)
  /// Until it is set, that of the bounds in pixels.
  CGSize drawableSize() const;
  void setDrawableSize(CGSize size);
  /// A new one each time, without waiting. Null, with the reason printed, if it cannot be made.
  MetalDrawable* nextDrawable();

  /// The rest are for a screen.
  ANYMETAL_NS_PROPERTY(NS::UInteger, maximumDrawableCount, setMaximumDrawableCount, 3)
  ANYMETAL_NS_PROPERTY(bool, displaySyncEnabled, setDisplaySyncEnabled, true)
  ANYMETAL_NS_PROPERTY(bool, presentsWithTransaction, setPresentsWithTransaction, false)
  ANYMETAL_NS_PROPERTY(bool, allowsNextDrawableTimeout, setAllowsNextDrawableTimeout, true)
  ANYMETAL_NS_PROPERTY(bool, wantsExtendedDynamicRangeContent, setWantsExtendedDynamicRangeContent,
                       false)
  ANYMETAL_NS_PROPERTY(CGColorSpaceRef, colorspace, setColorspace, nullptr)

 private:
  std::optional<CGSize> drawableSize_;
  NS::UInteger drawables_ = 0;
};

}  // namespace CA
