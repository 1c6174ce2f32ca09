// Layers and their drawables.
#include "QuartzCore/QuartzCore.hpp"
#include "metal/command_buffer.h"
#include "metal/textures/texture.h"
#include "metal/workers.h"
#include "screen.h"

namespace anymetal::metal_cpp {

template <>
struct Impl<CA::MetalDrawable> final : CA::MetalDrawable {
  /// A drawable is presented once. Reports a second attempt.
  bool claim() {
    if (!is_claimed.exchange(true)) {
      return true;
    }
    report_misuse(impl(picture->device()).held,
                  "a drawable is presented twice; take a new one for each frame");
    return false;
  }

  void show(bool has_failed) {
    std::vector<MTL::DrawablePresentedHandlerFunction> due;
    {
      const std::scoped_lock lock(mutex);
      due.swap(handlers);
    }
    if (!has_failed) {
      time = std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
                 .count();
    }
    for (const auto& handler : due) {
      handler(this);
    }
    // Any work may have been meant for the picture.
    if (impl(picture->device()).has_rejected_work) {
      screen::lose_frame();
    }
    screen::show(has_failed ? nullptr : picture.get(), is_opaque);
  }

  NS::SharedPtr<CA::MetalLayer> source;
  NS::SharedPtr<MTL::Texture> picture;
  NS::UInteger number = 0;
  bool is_opaque = true;
  std::atomic<bool> is_claimed = false;
  std::atomic<double> time = 0;
  std::mutex mutex;  ///< Guards the next.
  std::vector<MTL::DrawablePresentedHandlerFunction> handlers;
};

namespace {

Impl<CA::MetalDrawable>& drawable_of(const MTL::Drawable* drawable) {
  return impl(static_cast<const CA::MetalDrawable*>(drawable));
}

std::vector<Queue> queues_of(const MTL::Device* device) {
  const std::scoped_lock lock(impl(device).mutex);
  std::vector<Queue> queues;
  for (const Queue* queue : impl(device).queues) {
    queues.push_back(*queue);
  }
  return queues;
}

/// The process's exit waits for it, or the last frames would be lost.
const Workers& presenter() {
  static auto* const thread = [] {
    std::atexit([] { screen::wait_for_frames(kPatience); });
    return new Workers;
  }();
  return *thread;
}

}  // namespace
}  // namespace anymetal::metal_cpp

using namespace anymetal::metal_cpp;

namespace MTL {

void CommandBuffer::presentDrawable(const Drawable* drawable) {
  if (is_nil(this) || drawable == nullptr) {
    return;
  }
  impl(this).require_uncommitted("presentDrawable");
  if (drawable_of(drawable).claim()) {
    addScheduledHandler([](CommandBuffer* /*committed*/) { screen::expect_frame(); });
    addCompletedHandler([drawable = keep(drawable)](CommandBuffer* ended) {
      drawable_of(drawable.get()).show(ended->error() != nullptr);
    });
  }
}

// The caller may be a queue's handler, which must not wait for its queue.
void Drawable::present() {
  if (is_nil(this) || !drawable_of(this).claim()) {
    return;
  }
  screen::expect_frame();
  presenter().post([self = keep(this), queues = queues_of(drawable_of(this).picture->device())] {
    std::ranges::for_each(queues, &anymetal::Queue::wait);
    drawable_of(self.get()).show(false);
  });
}

void Drawable::addPresentedHandler(const detail::Handler<Drawable*>& handler) {
  if (!is_nil(this) && handler) {
    const std::scoped_lock lock(drawable_of(this).mutex);
    drawable_of(this).handlers.push_back(handler);
  }
}

CFTimeInterval Drawable::presentedTime() const {
  return is_nil(this) ? 0 : drawable_of(this).time.load();
}

NS::UInteger Drawable::drawableID() const { return is_nil(this) ? 0 : drawable_of(this).number; }

}  // namespace MTL

namespace CA {

MetalLayer* MetalDrawable::layer() const {
  return is_nil(this) ? nullptr : impl(this).source.get();
}

MTL::Texture* MetalDrawable::texture() const {
  return is_nil(this) ? nullptr : impl(this).picture.get();
}

MTL::Device* MetalLayer::preferredDevice() const {
  return is_nil(this) ? nullptr : MTL::CreateSystemDefaultDevice();
}

CGSize MetalLayer::drawableSize() const {
  const CGSize points = bounds().size;
  const CGSize pixels = {points.width * contentsScale(), points.height * contentsScale()};
  return is_nil(this) ? pixels : drawableSize_.value_or(pixels);
}

void MetalLayer::setDrawableSize(CGSize size) {
  if (!is_nil(this)) {
    drawableSize_ = size;
  }
}

MetalDrawable* MetalLayer::nextDrawable() {
  if (is_nil(this)) {
    return nullptr;
  }
  if (device() == nullptr) {
    complain("nextDrawable gives null, since the layer has no device; set its or its view's");
    screen::lose_frame();
    return nullptr;
  }
  const auto descriptor = NS::TransferPtr(MTL::TextureDescriptor::alloc()->init());
  descriptor->setPixelFormat(pixelFormat());
  descriptor->setWidth(screen::pixels_in(drawableSize().width));
  descriptor->setHeight(screen::pixels_in(drawableSize().height));
  descriptor->setUsage(
      MTL::TextureUsageRenderTarget |
      (framebufferOnly() ? 0 : MTL::TextureUsageShaderRead | MTL::TextureUsageShaderWrite));
  auto picture = NS::TransferPtr(device()->newTexture(descriptor.get()));
  if (!picture) {
    screen::lose_frame();
    return nullptr;
  }
  picture->setLabel(string_of("drawable").get());
  impl(picture.get()).is_framebuffer_only = framebufferOnly();
  auto* drawable = new Impl<MetalDrawable>;
  drawable->source = keep(this);
  drawable->picture = std::move(picture);
  drawable->number = drawables_++;
  drawable->is_opaque = opaque();
  return drawable->autorelease();
}

}  // namespace CA
