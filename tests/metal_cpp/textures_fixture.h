#pragma once

#include <cstdint>
#include <random>

#include "metal_cpp/fixture.h"

/// Textures whose texels are 32-bit words.
class Textures : public MetalCpp {
 protected:
  using Texels = std::vector<std::uint32_t>;
  static constexpr NS::UInteger kWidth = 12;
  static constexpr NS::UInteger kHeight = 6;

  static MTL::TextureDescriptor* shape(MTL::PixelFormat format = MTL::PixelFormatRGBA8Unorm,
                                       bool mipmapped = false) {
    auto* descriptor =
        MTL::TextureDescriptor::texture2DDescriptor(format, kWidth, kHeight, mipmapped);
    descriptor->setUsage(MTL::TextureUsageUnknown);
    return descriptor;
  }

  static Texels texels(MTL::Texture* texture, NS::UInteger level = 0, NS::UInteger slice = 0) {
    const MTL::Region whole(0, 0, texture->width() >> level, texture->height() >> level);
    Texels all(whole.size.width * whole.size.height);
    texture->getBytes(all.data(), whole.size.width * 4, 0, whole, level, slice);
    return all;
  }

  MTL::Texture* texture(const MTL::TextureDescriptor* descriptor = shape()) {
    return device_->newTexture(descriptor)->autorelease();
  }

  Texels scribble(MTL::Texture* texture, NS::UInteger level = 0, NS::UInteger slice = 0) {
    const MTL::Region whole(0, 0, texture->width() >> level, texture->height() >> level);
    Texels all(whole.size.width * whole.size.height);
    std::ranges::generate(all, std::ref(random_));
    texture->replaceRegion(whole, level, slice, all.data(), whole.size.width * 4, 0);
    return all;
  }

  void compile(const char* source) {
    library_ = device_->newLibrary(text(source), nullptr, &error_)->autorelease();
    ASSERT_NE(library_, nullptr) << message(error_);
  }

  MTL::Function* function(const char* name) {
    return library_->newFunction(text(name))->autorelease();
  }

  /// What the call prints.
  template <class Call>
  static std::string complaint(Call call) {
    ::testing::internal::CaptureStderr();
    call();
    return ::testing::internal::GetCapturedStderr();
  }

  std::mt19937 random_{19};  // NOLINT(bugprone-random-generator-seed): failures must repeat.
};
