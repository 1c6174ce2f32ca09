#include "MetalKit/MetalKit.hpp"
#include "metal/textures/texture.h"
#include "screen.h"

namespace MTK {

using namespace anymetal::metal_cpp;
using screen::pixels_in;

View::View() { setLayer(NS::TransferPtr(CA::MetalLayer::alloc()->init()).get()); }

View* View::init(CGRect frame, const MTL::Device* device) {
  setDevice(device);
  setFrame(frame);
  return this;
}

CA::MetalLayer* View::metalLayer() const { return dynamic_cast<CA::MetalLayer*>(layer()); }

ViewDelegate* View::delegate() const { return is_nil(this) ? nullptr : delegate_.get(); }

void View::keepDelegate(std::shared_ptr<ViewDelegate> delegate) {
  if (!is_nil(this)) {
    delegate_ = std::move(delegate);
    delegate_knows_size_ = false;
  }
}

void View::setDrawableSize(CGSize size) {
  if (is_nil(this)) {
    return;
  }
  const bool changes = size.width != drawableSize().width || size.height != drawableSize().height;
  metalLayer()->setDrawableSize(size);
  if (changes) {
    drawable_.reset();
  }
  if (const std::shared_ptr<ViewDelegate> delegate = delegate_; delegate && changes) {
    delegate_knows_size_ = true;
    delegate->drawableSizeWillChange(this, size);
  }
}

void View::resized() {
  if (autoResizeDrawable()) {
    setDrawableSize(preferredDrawableSize());
  }
}

CA::MetalDrawable* View::currentDrawable() const {
  if (is_nil(this)) {
    return nullptr;
  }
  if (!drawable_) {
    drawable_ = keep(metalLayer()->nextDrawable());
  }
  return drawable_.get();
}

MTL::Texture* View::attachment(NS::SharedPtr<MTL::Texture>& kept, MTL::PixelFormat format,
                               MTL::TextureUsage usage, MTL::StorageMode storage) const {
  const NS::UInteger width = pixels_in(drawableSize().width);
  const NS::UInteger height = pixels_in(drawableSize().height);
  if (kept->pixelFormat() != format || kept->width() != width || kept->height() != height ||
      kept->sampleCount() != sampleCount() || kept->usage() != usage ||
      kept->storageMode() != storage) {
    const auto descriptor = NS::TransferPtr(MTL::TextureDescriptor::alloc()->init());
    descriptor->setTextureType(sampleCount() > 1 ? MTL::TextureType2DMultisample
                                                 : MTL::TextureType2D);
    descriptor->setPixelFormat(format);
    descriptor->setWidth(width);
    descriptor->setHeight(height);
    descriptor->setSampleCount(sampleCount());
    descriptor->setUsage(usage);
    descriptor->setStorageMode(storage);
    kept = NS::TransferPtr(device()->newTexture(descriptor.get()));
  }
  return kept.get();
}

MTL::Texture* View::depthStencilTexture() const {
  return depthStencilPixelFormat() == MTL::PixelFormatInvalid
             ? nullptr
             : attachment(depth_stencil_, depthStencilPixelFormat(),
                          depthStencilAttachmentTextureUsage(), depthStencilStorageMode());
}

MTL::Texture* View::multisampleColorTexture() const {
  return sampleCount() <= 1
             ? nullptr
             : attachment(multisample_, colorPixelFormat(),
                          multisampleColorAttachmentTextureUsage(), MTL::StorageModePrivate);
}

MTL::RenderPassDescriptor* View::currentRenderPassDescriptor() const {
  const MTL::Texture* picture = currentDrawable()->texture();
  if (picture == nullptr) {
    return nullptr;
  }
  MTL::RenderPassDescriptor* pass = MTL::RenderPassDescriptor::renderPassDescriptor();
  MTL::RenderPassColorAttachmentDescriptor* color = pass->colorAttachments()->object(0);
  color->setLoadAction(MTL::LoadActionClear);
  color->setClearColor(clearColor());
  if (const MTL::Texture* samples = multisampleColorTexture()) {
    color->setTexture(samples);
    color->setResolveTexture(picture);
    color->setStoreAction(MTL::StoreActionMultisampleResolve);
  } else {
    color->setTexture(picture);
  }
  if (const MTL::Texture* texture = depthStencilTexture()) {
    const anymetal::FormatInfo& format = info_of(impl(texture).held.descriptor().format);
    pass->depthAttachment()->setTexture(format.has_depth() ? texture : nullptr);
    pass->depthAttachment()->setClearDepth(clearDepth());
    pass->stencilAttachment()->setTexture(format.has_stencil() ? texture : nullptr);
    pass->stencilAttachment()->setClearStencil(clearStencil());
  }
  return pass;
}

void View::releaseDrawables() const {
  if (!is_nil(this)) {
    depth_stencil_.reset();
    multisample_.reset();
  }
}

void View::draw() {
  if (is_nil(this)) {
    return;
  }
  const auto self = keep(this);
  const auto pool = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
  setNeedsDisplay(false);
  if (const std::shared_ptr<ViewDelegate> delegate = delegate_) {
    if (!std::exchange(delegate_knows_size_, true)) {
      delegate->drawableSizeWillChange(this, drawableSize());
    }
    delegate->drawInMTKView(this);
  }
  drawable_.reset();
}

void View::refresh() {
  if (enableSetNeedsDisplay() ? needsDisplay() : !paused()) {
    draw();
  }
  NS::View::refresh();
}

}  // namespace MTK
