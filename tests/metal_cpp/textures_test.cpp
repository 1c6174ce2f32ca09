#include "metal_cpp/textures_fixture.h"

namespace {

using ::testing::Each;
using ::testing::HasSubstr;

constexpr const char* kKernels = R"(
  #include <metal_stdlib>
  using namespace metal;
  kernel void shift(texture2d<float, access::write> to [[texture(1)]],
                    array<texture2d<float>, 3> from [[texture(2)]], sampler how [[sampler(4)]],
                    depth2d<float> spare [[texture(0)]], constant uint& which [[buffer(1)]],
                    uint2 at [[thread_position_in_grid]]) {
    to.write(from[which].sample(how, (float2(at) + float2(3.5, 0.5)) / float2(12, 6)), at);
  }
  struct Material { texture2d<float> image [[id(1)]]; sampler how; float scale; };
  kernel void fetch(texture2d<float, access::write> to, constant Material& material,
                    uint2 at [[thread_position_in_grid]]) {
    to.write(material.image.sample(material.how, (float2(at) + float2(3.5, 0.5)) / float2(12, 6)) *
             material.scale, at);
  })";

class Sampling : public Textures {
 protected:
  Sampling() { compile(kKernels); }

  static Texels shifted(const Texels& given, bool repeats) {
    Texels result(given.size());
    for (std::size_t i = 0; i < given.size(); ++i) {
      const std::size_t x = i % kWidth + 3;
      result[i] = given[i - i % kWidth + (repeats ? x % kWidth : std::min(x, kWidth - 1))];
    }
    return result;
  }

  MTL::SamplerState* repeating() {
    auto* descriptor = fresh<MTL::SamplerDescriptor>();
    descriptor->setSAddressMode(MTL::SamplerAddressModeRepeat);
    return device_->newSamplerState(descriptor)->autorelease();
  }

  std::string shift(MTL::Texture* from, MTL::Texture* to, MTL::SamplerState* sampler) {
    return run([&](MTL::ComputeCommandEncoder* encoder) {
      const std::uint32_t which = 1;
      const MTL::Texture* const all[] = {to, to, nullptr, from};
      encoder->setComputePipelineState(pipeline("shift"));
      encoder->setTextures(all, {0, 4});
      if (sampler != nullptr) {
        encoder->setSamplerState(sampler, 4);
      }
      encoder->setBytes(&which, sizeof(which), 1);
      encoder->dispatchThreads({kWidth, kHeight, 1}, {8, 4, 1});
    });
  }
};

TEST_F(Sampling, TexturesSamplersAndBuffersHaveIndicesOfTheirOwn) {
  MTL::Texture* from = texture();
  MTL::Texture* to = texture();
  const Texels given = scribble(from);
  EXPECT_EQ(shift(from, to, repeating()), "");
  EXPECT_EQ(texels(to), shifted(given, true));

  EXPECT_THAT(complaint([&] { EXPECT_EQ(shift(from, to, nullptr), ""); }),
              HasSubstr("'how' at [[sampler(4)]], which is the default one instead"));
  EXPECT_EQ(texels(to), shifted(given, false));

  MTL::TextureDescriptor* only_read = shape();
  only_read->setUsage(MTL::TextureUsageShaderRead);
  MTL::Texture* labelled = texture(only_read);
  labelled->setLabel(text("albedo"));
  EXPECT_THAT(shift(from, labelled, repeating()), HasSubstr("albedo"));
}

TEST_F(Sampling, AnArgumentBufferHoldsTexturesOfAHeapAndSamplers) {
  auto* room = fresh<MTL::HeapDescriptor>();
  room->setStorageMode(MTL::StorageModeShared);
  room->setSize(device_->heapTextureSizeAndAlign(shape()).size);
  MTL::Heap* heap = device_->newHeap(room)->autorelease();
  MTL::Texture* from = heap->newTexture(shape())->autorelease();
  EXPECT_EQ(from->heap(), heap);
  EXPECT_EQ(heap->newTexture(shape()), nullptr);
  const Texels given = scribble(from);

  MTL::ArgumentEncoder* material = function("fetch")->newArgumentEncoder(0)->autorelease();
  MTL::Buffer* arguments = device_->newBuffer(material->encodedLength(), 0)->autorelease();
  material->setArgumentBuffer(arguments, 0);
  material->setTexture(from, 1);
  material->setSamplerState(repeating(), 2);
  *static_cast<float*>(material->constantData(3)) = 1;
  EXPECT_EQ(*static_cast<std::uint64_t*>(arguments->contents()), from->gpuResourceID()._impl);
  EXPECT_THAT(complaint([&] { material->setTexture(from, 2); }),
              HasSubstr("no texture at index 2"));

  MTL::Texture* to = texture();
  EXPECT_EQ(run([&](MTL::ComputeCommandEncoder* encoder) {
              encoder->setComputePipelineState(pipeline("fetch"));
              encoder->setTexture(to, 0);
              encoder->setBuffer(arguments, 0, 0);
              encoder->useResource(from, MTL::ResourceUsageRead);
              encoder->dispatchThreads({kWidth, kHeight, 1}, {8, 4, 1});
            }),
            "");
  EXPECT_EQ(texels(to), shifted(given, true));
  from->makeAliasable();
  EXPECT_NE(heap->newTexture(shape())->autorelease(), nullptr);
}

TEST_F(Sampling, ReflectionTellsOfTexturesAndSamplers) {
  MTL::ComputePipelineReflection* reflection = nullptr;
  device_
      ->newComputePipelineState(function("shift"), MTL::PipelineOptionBindingInfo, &reflection,
                                &error_)
      ->release();
  const auto* to = reflection->bindings()->object<MTL::TextureBinding>(0);
  EXPECT_EQ(to->type(), MTL::BindingTypeTexture);
  EXPECT_EQ(to->access(), MTL::BindingAccessWriteOnly);
  EXPECT_EQ(to->textureType(), MTL::TextureType2D);
  EXPECT_EQ(reflection->arguments()->object<MTL::Argument>(1)->arrayLength(), 3U);
  EXPECT_EQ(reflection->bindings()->object<MTL::Binding>(2)->type(), MTL::BindingTypeSampler);
  const auto* spare = reflection->arguments()->object<MTL::Argument>(3);
  EXPECT_TRUE(spare->isDepthTexture());
  EXPECT_EQ(spare->textureDataType(), MTL::DataTypeFloat);
  EXPECT_FALSE(spare->isActive());
}

TEST_F(Textures, ViewsAndBuffersShareTheirTexels) {
  MTL::TextureDescriptor* layered = shape(MTL::PixelFormatRGBA8Unorm, true);
  layered->setTextureType(MTL::TextureType2DArray);
  layered->setArrayLength(3);
  MTL::Texture* whole = texture(layered);
  EXPECT_EQ(whole->mipmapLevelCount(), 4U);
  MTL::Texture* view =
      whole->newTextureView(MTL::PixelFormatR32Uint, MTL::TextureType2D, {1, 2}, {2, 1})
          ->autorelease();
  EXPECT_EQ(view->parentTexture(), whole);
  EXPECT_EQ(view->parentRelativeSlice(), 2U);
  EXPECT_EQ(view->width(), kWidth / 2);
  EXPECT_EQ(view->pixelFormat(), MTL::PixelFormatR32Uint);
  const Texels written = scribble(view);
  EXPECT_EQ(texels(whole, 1, 2), written);

  MTL::Buffer* memory = device_->newBuffer(32 + 64 * kHeight, 0)->autorelease();
  MTL::Texture* linear = memory->newTexture(shape(), 32, 64)->autorelease();
  EXPECT_EQ(linear->buffer(), memory);
  const Texels rows = scribble(linear);
  EXPECT_EQ(static_cast<std::uint32_t*>(memory->contents())[8 + 16 * 4 + 5], rows[kWidth * 4 + 5]);
}

TEST_F(Textures, BlitsMoveTexelsBetweenBuffersAndTextures) {
  MTL::Texture* large = texture(shape(MTL::PixelFormatRGBA8Unorm, true));
  const Texels first = scribble(large);
  const Texels second = scribble(large, 1);
  MTL::Texture* small =
      texture(MTL::TextureDescriptor::texture2DDescriptor(MTL::PixelFormatRGBA8Unorm, 6, 3, false));
  MTL::Texture* patch = texture();
  MTL::Buffer* staging = device_->newBuffer(256, 0)->autorelease();
  EXPECT_EQ(blit([&](MTL::BlitCommandEncoder* encoder) {
              encoder->copyFromTexture(large, small);
              encoder->copyFromTexture(large, 0, 0, {2, 1, 0}, {3, 2, 1}, staging, 16, 32, 0);
              encoder->copyFromBuffer(staging, 16, 32, 0, {3, 2, 1}, patch, 0, 0, {7, 4, 0});
              encoder->copyFromTexture(large, 0, 1, {5, 2, 0}, {1, 1, 1}, patch, 0, 0, {1, 0, 0});
              encoder->synchronizeResource(patch);
            }),
            "");
  EXPECT_EQ(texels(small), second);
  Texels expected(first.size());
  for (std::size_t i = 0; i < 6; ++i) {
    expected[(4 + i / 3) * kWidth + 7 + i % 3] = first[(1 + i / 3) * kWidth + 2 + i % 3];
  }
  expected[1] = second.back();
  EXPECT_EQ(texels(patch), expected);

  const Texels flat(first.size(), 0x80402010);
  large->replaceRegion({0, 0, kWidth, kHeight}, 0, flat.data(), kWidth * 4);
  EXPECT_EQ(blit([&](MTL::BlitCommandEncoder* encoder) { encoder->generateMipmaps(large); }), "");
  EXPECT_THAT(texels(large, 2), Each(0x80402010));
  EXPECT_THAT(
      blit([&](MTL::BlitCommandEncoder* encoder) { encoder->copyFromTexture(small, patch); }),
      HasSubstr("6x3 and 12x6"));
}

TEST_F(Textures, WhatIsRefusedIsNamed) {
  const auto refusal = [&](const MTL::TextureDescriptor* descriptor) {
    return complaint([&] { EXPECT_EQ(texture(descriptor), nullptr); });
  };
  EXPECT_THAT(refusal(shape(MTL::PixelFormatASTC_4x4_LDR)), HasSubstr("ASTC_4x4_LDR"));
  EXPECT_THAT(refusal(nullptr), HasSubstr("needs a descriptor"));
  MTL::TextureDescriptor* odd = shape();
  odd->setArrayLength((1UL << 32) + 1);
  EXPECT_THAT(refusal(odd), HasSubstr("arrayLength is 4294967297"));
  std::uint32_t texel = 0;
  EXPECT_THAT(complaint([&] { texture()->getBytes(&texel, 4, {kWidth, 0, 1, 1}, 0); }),
              HasSubstr("does not fit"));
}

TEST_F(Textures, OnlyTheirOwnMemoryCountsAsAllocated) {
  const NS::UInteger before = device_->currentAllocatedSize();
  MTL::Texture* whole = device_->newTexture(shape());
  MTL::Texture* view = whole->newTextureView(MTL::PixelFormatBGRA8Unorm);
  MTL::TextureDescriptor* memoryless = shape();
  memoryless->setStorageMode(MTL::StorageModeMemoryless);
  memoryless->setUsage(MTL::TextureUsageRenderTarget);
  EXPECT_EQ(texture(memoryless)->storageMode(), MTL::StorageModeMemoryless);
  EXPECT_GE(whole->allocatedSize(), kWidth * kHeight * 4);
  EXPECT_EQ(device_->currentAllocatedSize(), before + whole->allocatedSize());
  whole->release();
  view->release();
  EXPECT_EQ(device_->currentAllocatedSize(), before);
}

}  // namespace
