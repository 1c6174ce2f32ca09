#pragma once

#include "AppKit/AppKit.hpp"

namespace MTK {

class View;

class ANYMETAL_NS_API ViewDelegate {
 public:
  virtual ~ViewDelegate() = default;
  virtual void drawInMTKView(View* /*view*/) {}
  /// Also called before the delegate's first frame.
  virtual void drawableSizeWillChange(View* /*view*/, CGSize /*size*/) {}
};

/// A running application draws it if its window is visible. Without one, call `draw`.
class ANYMETAL_NS_API View : public NS::Allocating<View, NS::View> {
 public:
  View();
  View* init(CGRect frame = {}, const MTL::Device* device = nullptr);

  ViewDelegate* delegate() const;
  void setDelegate(const ViewDelegate* delegate) { keepDelegate(NS::detail::borrow(delegate)); }
  /// For Objective-C, whose delegates need an adapter.
  void keepDelegate(std::shared_ptr<ViewDelegate> delegate);

  MTL::Device* device() const { return metalLayer()->device(); }
  void setDevice(const MTL::Device* device) { metalLayer()->setDevice(device); }
  MTL::Device* preferredDevice() const { return metalLayer()->preferredDevice(); }
  MTL::PixelFormat colorPixelFormat() const { return metalLayer()->pixelFormat(); }
  void setColorPixelFormat(MTL::PixelFormat format) { metalLayer()->setPixelFormat(format); }
  bool framebufferOnly() const { return metalLayer()->framebufferOnly(); }
  void setFramebufferOnly(bool only) { metalLayer()->setFramebufferOnly(only); }
  CGColorSpaceRef colorSpace() const { return metalLayer()->colorspace(); }
  void setColorSpace(CGColorSpaceRef space) { metalLayer()->setColorspace(space); }
  CGSize drawableSize() const { return metalLayer()->drawableSize(); }
  void setDrawableSize(CGSize size);
  CGSize preferredDrawableSize() const { return frame().size; }
  ANYMETAL_NS_PROPERTY(bool, autoResizeDrawable, setAutoResizeDrawable, true)
  bool autoresizeDrawable() const { return autoResizeDrawable(); }
  void setAutoresizeDrawable(bool resizes) { setAutoResizeDrawable(resizes); }

  ANYMETAL_NS_PROPERTY(MTL::PixelFormat, depthStencilPixelFormat, setDepthStencilPixelFormat,
                       MTL::PixelFormatInvalid)
  ANYMETAL_NS_PROPERTY(MTL::StorageMode, depthStencilStorageMode, setDepthStencilStorageMode,
                       MTL::StorageModePrivate)
  ANYMETAL_NS_PROPERTY(MTL::TextureUsage, depthStencilAttachmentTextureUsage,
                       setDepthStencilAttachmentTextureUsage, MTL::TextureUsageRenderTarget)
  ANYMETAL_NS_PROPERTY(MTL::TextureUsage, multisampleColorAttachmentTextureUsage,
                       setMultisampleColorAttachmentTextureUsage, MTL::TextureUsageRenderTarget)
  ANYMETAL_NS_PROPERTY(NS::UInteger, sampleCount, setSampleCount, 1)
  ANYMETAL_NS_PROPERTY(MTL::ClearColor, clearColor, setClearColor, 0, 0, 0, 1)
  ANYMETAL_NS_PROPERTY(double, clearDepth, setClearDepth, 1)
  ANYMETAL_NS_PROPERTY(std::uint32_t, clearStencil, setClearStencil, 0)

  /// The same one until `draw` returns.
  CA::MetalDrawable* currentDrawable() const;
  MTL::RenderPassDescriptor* currentRenderPassDescriptor() const;
  MTL::Texture* depthStencilTexture() const;
  MTL::Texture* multisampleColorTexture() const;
  void releaseDrawables() const;

  void draw();
  ANYMETAL_MTL_FLAG(paused, Paused, false)
  /// Whether it is drawn only while it has `needsDisplay`.
  ANYMETAL_NS_PROPERTY(bool, enableSetNeedsDisplay, setEnableSetNeedsDisplay, false)
  /// These two are for a screen.
  ANYMETAL_NS_PROPERTY(NS::Integer, preferredFramesPerSecond, setPreferredFramesPerSecond, 60)
  ANYMETAL_NS_PROPERTY(bool, presentsWithTransaction, setPresentsWithTransaction, false)

 private:
  CA::MetalLayer* metalLayer() const;
  MTL::Texture* attachment(NS::SharedPtr<MTL::Texture>& kept, MTL::PixelFormat format,
                           MTL::TextureUsage usage, MTL::StorageMode storage) const;
  void refresh() override;
  void resized() override;

  std::shared_ptr<ViewDelegate> delegate_;
  bool delegate_knows_size_ = false;
  mutable NS::SharedPtr<CA::MetalDrawable> drawable_;
  mutable NS::SharedPtr<MTL::Texture> depth_stencil_;
  mutable NS::SharedPtr<MTL::Texture> multisample_;
};

}  // namespace MTK
