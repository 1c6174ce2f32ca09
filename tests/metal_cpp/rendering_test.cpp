#include <array>
#include <bit>
#include <thread>

#include "metal_cpp/textures_fixture.h"

namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Encoder = MTL::RenderCommandEncoder;

constexpr const char* kFunctions = R"(
  #include <metal_stdlib>
  using namespace metal;
  struct Corner { float2 place [[attribute(0)]]; };
  // Instance n covers the nth third of the target's width.
  vertex float4 column(Corner in [[stage_in]], constant float& depth [[buffer(0)]],
                       uint n [[instance_id]]) {
    return float4((in.place.x + n) * 2 / 3 - 1, in.place.y * 2 - 1, depth, 1);
  }
  fragment float4 paint(constant uint& color, device float* spare, texture3d<float> unread) {
    return unpack_unorm4x8_to_float(color);
  }
  struct Pixel { half4 color [[color(0)]]; };
  kernel void invert(imageblock<Pixel, imageblock_layout_implicit> tile, constant half& top,
                     ushort2 at [[thread_position_in_threadgroup]]) {
    tile.write(Pixel{top - tile.read(at).color}, at);
  }
  struct Scene {
    command_buffer commands;
    render_pipeline_state pipeline;
    const device uint* colors;
  };
  kernel void encode(constant Scene& scene, uint n [[thread_position_in_grid]]) {
    render_command command(scene.commands, n);
    command.set_render_pipeline_state(scene.pipeline);
    command.set_fragment_buffer(scene.colors + n, 1);
    command.draw_primitives(primitive_type::triangle_strip, 0, 4, 1, n);
  }
  fragment float4 plain(constant uint& color [[buffer(1)]]) { return unpack_unorm4x8_to_float(color); })";

constexpr std::uint32_t kBlue = 0xffff0000;
constexpr std::uint32_t kRed = 0xff0000ff;
constexpr std::uint32_t kGreen = 0xff00ff00;
constexpr std::uint32_t kMixed = 0xbad;
constexpr std::array<float, 8> kSquare = {0, 0, 1, 0, 0, 1, 1, 1};

class Rendering : public Textures {
 protected:
  Rendering() {
    compile(kFunctions);
    descriptor_->setVertexFunction(function("column"));
    descriptor_->setFragmentFunction(function("paint"));
    descriptor_->colorAttachments()->object(0)->setPixelFormat(MTL::PixelFormatRGBA8Unorm);
    descriptor_->vertexDescriptor()->attributes()->object(0)->setFormat(MTL::VertexFormatFloat2);
    descriptor_->vertexDescriptor()->attributes()->object(0)->setBufferIndex(5);
    descriptor_->vertexDescriptor()->layouts()->object(5)->setStride(8);
    color()->setTexture(target_);
    color()->setLoadAction(MTL::LoadActionClear);
    color()->setClearColor({0, 0, 1, 1});
  }

  MTL::RenderPassColorAttachmentDescriptor* color() { return pass_->colorAttachments()->object(0); }

  MTL::RenderPipelineState* state() {
    auto* made = device_->newRenderPipelineState(descriptor_, &error_)->autorelease();
    EXPECT_NE(made, nullptr) << message(error_);
    return made;
  }

  static void prepare(Encoder* encoder, std::uint32_t color, float depth = 0) {
    encoder->setVertexBytes(kSquare.data(), sizeof(kSquare), 5);
    encoder->setVertexBytes(&depth, sizeof(depth), 0);
    encoder->setFragmentBytes(&color, sizeof(color), 0);
  }

  static void draw(Encoder* encoder, NS::UInteger first, NS::UInteger count, std::uint32_t color,
                   float depth = 0) {
    prepare(encoder, color, depth);
    encoder->drawPrimitives(MTL::PrimitiveTypeTriangleStrip, 0, 4, count, first);
  }

  /// Runs one pass and gives its error message.
  template <class Encode>
  std::string render(Encode encode) {
    MTL::CommandBuffer* commands = queue_->commandBuffer();
    Encoder* encoder = commands->renderCommandEncoder(pass_);
    encoder->setRenderPipelineState(state());
    encode(encoder);
    encoder->endEncoding();
    return finish(commands);
  }

  template <class T, std::size_t N>
  MTL::Buffer* upload(const std::array<T, N>& values) {
    return device_->newBuffer(values.data(), sizeof(values), 0)->autorelease();
  }

  /// The colour of each third, or kMixed if it has more than one.
  Texels columns() {
    const Texels all = texels(target_);
    Texels thirds = {all[0], all[4], all[8]};
    for (std::size_t i = 0; i < all.size(); ++i) {
      std::uint32_t& third = thirds[i % kWidth / 4];
      third = third == all[i] ? third : kMixed;
    }
    return thirds;
  }

  MTL::Texture* target_ = texture();
  MTL::RenderPipelineDescriptor* descriptor_ = fresh<MTL::RenderPipelineDescriptor>();
  MTL::RenderPassDescriptor* pass_ = MTL::RenderPassDescriptor::renderPassDescriptor();
};

TEST_F(Rendering, EachDrawKeepsItsOwnBytesAndUnusedParametersMayHoldAnything) {
  EXPECT_EQ(render([&](Encoder* encoder) {
              draw(encoder, 0, 1, kRed);
              encoder->setFragmentTexture(texture(), 0);
              encoder->setFragmentBuffer(upload(kSquare), 1, 1);
              draw(encoder, 2, 1, kGreen);
            }),
            "");
  EXPECT_THAT(columns(), ElementsAre(kRed, kBlue, kGreen));
}

TEST_F(Rendering, IndexedAndIndirectDrawsTakeOffsetsAndBases) {
  MTL::Buffer* indices = upload(std::array<std::uint16_t, 8>{9, 9, 1, 2, 3, 3, 2, 4});
  MTL::Buffer* words = upload(std::array<std::int32_t, 10>{0, 4, 1, 0, 1, 6, 1, 2, -1, 2});
  EXPECT_EQ(render([&](Encoder* encoder) {
              prepare(encoder, kRed);
              encoder->drawIndexedPrimitives(MTL::PrimitiveTypeTriangle, 6, MTL::IndexTypeUInt16,
                                             indices, 4, 1, -1, 0);
              prepare(encoder, kGreen);
              encoder->drawPrimitives(MTL::PrimitiveTypeTriangleStrip, words, 4);
              prepare(encoder, 7);
              encoder->drawIndexedPrimitives(MTL::PrimitiveTypeTriangle, MTL::IndexTypeUInt16,
                                             indices, 0, words, 20);
            }),
            "");
  EXPECT_THAT(columns(), ElementsAre(kRed, kGreen, 7));
}

TEST_F(Rendering, TheFixedFunctionsFollowTheEncoder) {
  EXPECT_EQ(render([&](Encoder* encoder) {
              encoder->setScissorRect({4, 0, 4, kHeight});
              draw(encoder, 0, 3, kRed);
              encoder->setScissorRect({0, 0, kWidth, kHeight});
              encoder->setCullMode(MTL::CullModeBack);
              draw(encoder, 0, 3, 7);
              encoder->setFrontFacingWinding(MTL::WindingCounterClockwise);
              encoder->setViewport({8, 0, 4, kHeight, 0, 1});
              draw(encoder, 0, 3, kGreen);
            }),
            "");
  EXPECT_THAT(columns(), ElementsAre(kBlue, kRed, kGreen));
}

TEST_F(Rendering, DepthAndStencilDecideWhatIsDrawnAndCounted) {
  MTL::TextureDescriptor* both = shape(MTL::PixelFormatDepth32Float_Stencil8);
  both->setStorageMode(MTL::StorageModeMemoryless);
  both->setUsage(MTL::TextureUsageRenderTarget);
  pass_->depthAttachment()->setTexture(texture(both));
  pass_->stencilAttachment()->setTexture(pass_->depthAttachment()->texture());
  pass_->stencilAttachment()->setClearStencil(3);
  pass_->setVisibilityResultBuffer(upload(std::array<std::uint64_t, 2>{}));
  descriptor_->setDepthAttachmentPixelFormat(both->pixelFormat());
  descriptor_->setStencilAttachmentPixelFormat(both->pixelFormat());
  auto* tests = fresh<MTL::DepthStencilDescriptor>();
  tests->setDepthCompareFunction(MTL::CompareFunctionLess);
  tests->setDepthWriteEnabled(true);
  tests->backFaceStencil()->setStencilCompareFunction(MTL::CompareFunctionEqual);
  EXPECT_EQ(render([&](Encoder* encoder) {
              encoder->setStencilReferenceValues(0, 3);
              encoder->setDepthStencilState(device_->newDepthStencilState(tests)->autorelease());
              draw(encoder, 0, 1, kRed, 0.25);
              encoder->setVisibilityResultMode(MTL::VisibilityResultModeCounting, 8);
              draw(encoder, 0, 2, kGreen, 0.5);
              encoder->setStencilReferenceValue(2);
              draw(encoder, 0, 3, 7, 0);
            }),
            "");
  EXPECT_THAT(columns(), ElementsAre(kRed, kGreen, kBlue));
  EXPECT_EQ(static_cast<std::uint64_t*>(pass_->visibilityResultBuffer()->contents())[1],
            4 * kHeight);
}

TEST_F(Rendering, DepthsOfAViewportPastZeroAndOneAreClamped) {
  MTL::Texture* depths = texture(shape(MTL::PixelFormatDepth32Float));
  pass_->depthAttachment()->setTexture(depths);
  pass_->depthAttachment()->setStoreAction(MTL::StoreActionStore);
  descriptor_->setDepthAttachmentPixelFormat(depths->pixelFormat());
  auto* writes = fresh<MTL::DepthStencilDescriptor>();
  writes->setDepthWriteEnabled(true);
  EXPECT_EQ(render([&](Encoder* encoder) {
              encoder->setDepthStencilState(device_->newDepthStencilState(writes)->autorelease());
              encoder->setViewport({0, 0, kWidth, kHeight, -1, 1});
              draw(encoder, 0, 1, kRed, 0.25);
              draw(encoder, 1, 1, kGreen, 0.75);
              draw(encoder, 2, 1, 7, -0.25);
            }),
            "");
  EXPECT_THAT(columns(), ElementsAre(kRed, kGreen, kBlue));
  target_ = depths;
  EXPECT_THAT(columns(), ElementsAre(0, std::bit_cast<std::uint32_t>(0.5F),
                                     std::bit_cast<std::uint32_t>(1.0F)));
}

TEST_F(Rendering, BlendingAndMasksComeFromThePipelineAndABarrierKeepsThePixels) {
  auto* target = descriptor_->colorAttachments()->object(0);
  target->setBlendingEnabled(true);
  target->setSourceRGBBlendFactor(MTL::BlendFactorBlendColor);
  target->setDestinationRGBBlendFactor(MTL::BlendFactorOne);
  target->setWriteMask(MTL::ColorWriteMaskRed | MTL::ColorWriteMaskBlue);
  EXPECT_EQ(render([&](Encoder* encoder) {
              encoder->setBlendColor(0.2F, 1, 0, 1);
              draw(encoder, 0, 2, 0xffff);
              encoder->memoryBarrier(MTL::BarrierScopeBuffers, MTL::RenderStageVertex,
                                     MTL::RenderStageVertex);
              draw(encoder, 1, 1, 0xffff);
            }),
            "");
  EXPECT_THAT(columns(), ElementsAre(kBlue + 51, kBlue + 102, kBlue));
}

TEST_F(Rendering, AStoreActionMayBeLeftToTheEncoder) {
  MTL::TextureDescriptor* samples = shape();
  samples->setTextureType(MTL::TextureType2DMultisample);
  samples->setSampleCount(4);
  samples->setStorageMode(MTL::StorageModePrivate);
  samples->setUsage(MTL::TextureUsageRenderTarget);
  descriptor_->setRasterSampleCount(4);
  color()->setTexture(texture(samples));
  color()->setResolveTexture(target_);
  color()->setStoreAction(MTL::StoreActionUnknown);
  EXPECT_THAT(render([](Encoder* /*encoder*/) {}),
              HasSubstr("colour attachment 0 is still unknown"));
  EXPECT_EQ(render([&](Encoder* encoder) {
              draw(encoder, 1, 1, kRed);
              encoder->setColorStoreAction(MTL::StoreActionMultisampleResolve, 0);
            }),
            "");
  EXPECT_THAT(columns(), ElementsAre(kBlue, kRed, kBlue));
}

TEST_F(Rendering, ParallelEncodersRunInTheOrderTheyWereMadeIn) {
  MTL::CommandBuffer* commands = queue_->commandBuffer();
  MTL::ParallelRenderCommandEncoder* parallel = commands->parallelRenderCommandEncoder(pass_);
  MTL::Fence* fence = device_->newFence()->autorelease();
  const std::array encoders = {parallel->renderCommandEncoder(), parallel->renderCommandEncoder()};
  const auto work = [&, pipeline = state()](std::size_t index) {
    encoders[index]->setRenderPipelineState(pipeline);
    draw(encoders[index], index, 2 - index, index == 0 ? kRed : kGreen);
    encoders[index]->updateFence(fence, MTL::RenderStageFragment);
    encoders[index]->endEncoding();
  };
  std::thread(work, 1).join();
  work(0);
  parallel->endEncoding();
  EXPECT_EQ(finish(commands), "");
  EXPECT_THAT(columns(), ElementsAre(kRed, kGreen, kBlue));
}

TEST_F(Rendering, IndirectCommandsAreDrawnByRange) {
  auto* kinds = fresh<MTL::IndirectCommandBufferDescriptor>();
  kinds->setCommandTypes(MTL::IndirectCommandTypeDraw);
  kinds->setInheritPipelineState(true);
  MTL::IndirectCommandBuffer* recorded =
      device_->newIndirectCommandBuffer(kinds, 4, 0)->autorelease();
  MTL::Buffer* colors = upload(std::array{kRed, kGreen, 7U});
  for (NS::UInteger i = 0; i < 3; ++i) {
    MTL::IndirectRenderCommand* command = recorded->indirectRenderCommand(i);
    command->setVertexBuffer(upload(kSquare), 0, 5);
    command->setVertexBuffer(upload(kSquare), 0, 0);
    command->setFragmentBuffer(colors, 4 * i, 0);
    command->drawPrimitives(MTL::PrimitiveTypeTriangleStrip, 0, 4, 1, i);
  }
  MTL::Buffer* range = upload(std::array{0U, 1U, 3U});
  EXPECT_EQ(render([&](Encoder* encoder) { encoder->executeCommandsInBuffer(recorded, range, 4); }),
            "");
  EXPECT_THAT(columns(), ElementsAre(kBlue, kGreen, 7));
  recorded->reset({1, 1});
  EXPECT_EQ(render([&](Encoder* encoder) { encoder->executeCommandsInBuffer(recorded, {0, 2}); }),
            "");
  EXPECT_THAT(columns(), ElementsAre(kRed, kBlue, kBlue));
}

TEST_F(Rendering, AKernelEncodesDrawsWhichABlitResets) {
  auto* kinds = fresh<MTL::IndirectCommandBufferDescriptor>();
  kinds->setCommandTypes(MTL::IndirectCommandTypeDraw);
  kinds->setInheritBuffers(true);
  MTL::IndirectCommandBuffer* recorded =
      device_->newIndirectCommandBuffer(kinds, 3, 0)->autorelease();
  MTL::Buffer* colors = upload(std::array{kRed, 7U, kGreen});
  MTL::ResidencySet* resident =
      device_->newResidencySet(fresh<MTL::ResidencySetDescriptor>(), &error_)->autorelease();
  resident->addAllocation(colors);
  queue_->addResidencySet(resident);
  descriptor_->setFragmentFunction(function("plain"));
  MTL::ArgumentEncoder* scene = function("encode")->newArgumentEncoder(0)->autorelease();
  MTL::Buffer* arguments = device_->newBuffer(scene->encodedLength(), 0)->autorelease();
  scene->setArgumentBuffer(arguments, 0);
  scene->setIndirectCommandBuffer(recorded, 0);
  scene->setRenderPipelineState(state(), 1);
  scene->setBuffer(colors, 0, 2);
  EXPECT_EQ(run([&](MTL::ComputeCommandEncoder* encoder) {
              encoder->setComputePipelineState(pipeline("encode"));
              encoder->setBuffer(arguments, 0, 0);
              encoder->useResource(recorded, MTL::ResourceUsageWrite);
              encoder->dispatchThreads({3, 1, 1}, {3, 1, 1});
            }),
            "");
  EXPECT_EQ(blit([&](MTL::BlitCommandEncoder* encoder) {
              encoder->resetCommandsInBuffer(recorded, {1, 1});
            }),
            "");
  const auto execute = [&](Encoder* encoder) {
    prepare(encoder, 0);
    encoder->executeCommandsInBuffer(recorded, {0, 3});
  };
  EXPECT_EQ(render(execute), "");
  EXPECT_THAT(columns(), ElementsAre(kRed, kBlue, kGreen));
  recorded->indirectRenderCommand(1)->drawPrimitives(MTL::PrimitiveTypePoint, 0, 1, 1, 0);
  EXPECT_THAT(render(execute), HasSubstr("cannot also have draws from the host"));
}

TEST_F(Rendering, ADynamicStrideComesWithTheBuffer) {
  descriptor_->vertexDescriptor()->layouts()->object(5)->setStride(MTL::BufferLayoutStrideDynamic);
  EXPECT_THAT(render([](Encoder* encoder) { draw(encoder, 0, 1, kRed); }),
              HasSubstr("attributeStride"));
  MTL::Buffer* spaced = upload(std::array<float, 12>{0, 0, 9, 1, 0, 9, 0, 1, 9, 1, 1, 9});
  EXPECT_EQ(render([&](Encoder* encoder) {
              prepare(encoder, kRed);
              encoder->setVertexBuffer(spaced, 0, 12, 5);
              encoder->drawPrimitives(MTL::PrimitiveTypeTriangleStrip, 0, 4);
            }),
            "");
  EXPECT_THAT(columns(), ElementsAre(kRed, kBlue, kBlue));
}

TEST_F(Rendering, ATileFunctionRunsBetweenDraws) {
  auto* tiles = fresh<MTL::TileRenderPipelineDescriptor>();
  tiles->setTileFunction(function("invert"));
  tiles->colorAttachments()->object(0)->setPixelFormat(MTL::PixelFormatRGBA8Unorm);
  auto* invert = device_->newRenderPipelineState(tiles, 0, nullptr, &error_)->autorelease();
  ASSERT_NE(invert, nullptr) << message(error_);
  EXPECT_EQ(render([&](Encoder* encoder) {
              const std::uint16_t one = 0x3c00;
              draw(encoder, 0, 1, kRed);
              encoder->setRenderPipelineState(invert);
              encoder->setTileBytes(&one, sizeof(one), 0);
              encoder->dispatchThreadsPerTile({encoder->tileWidth(), encoder->tileHeight(), 1});
              encoder->setRenderPipelineState(state());
              draw(encoder, 2, 1, kGreen);
            }),
            "");
  EXPECT_THAT(columns(), ElementsAre(~kRed, ~kBlue, kGreen));
}

TEST_F(Rendering, FunctionsAndPipelinesDescribeThemselves) {
  EXPECT_EQ(function("column")->functionType(), MTL::FunctionTypeVertex);
  EXPECT_EQ(function("paint")->functionType(), MTL::FunctionTypeFragment);
  const auto* place = function("column")->vertexAttributes()->object<MTL::VertexAttribute>(0);
  EXPECT_THAT(place->name()->utf8String(), HasSubstr("place"));
  EXPECT_EQ(place->attributeType(), MTL::DataTypeFloat2);
  MTL::RenderPipelineReflection* reflection = nullptr;
  device_->newRenderPipelineState(descriptor_, MTL::PipelineOptionBindingInfo, &reflection, &error_)
      ->release();
  EXPECT_STREQ(reflection->vertexBindings()->object<MTL::Binding>(0)->name()->utf8String(),
               "depth");
  EXPECT_EQ(reflection->fragmentArguments()->object<MTL::Argument>(2)->textureType(),
            MTL::TextureType3D);
  EXPECT_EQ(reflection->tileBindings(), nullptr);
}

TEST_F(Rendering, MistakesAreNamedAndDrawNothing) {
  const auto bare = [](Encoder* encoder) {
    encoder->drawPrimitives(MTL::PrimitiveTypePoint, 0, 1);
  };
  EXPECT_THAT(render(bare), HasSubstr("'depth'"));
  EXPECT_THAT(render([&](Encoder* encoder) {
                encoder->setRenderPipelineState(nullptr);
                bare(encoder);
              }),
              HasSubstr("setRenderPipelineState"));
  EXPECT_THAT(render([](Encoder* encoder) { encoder->dispatchThreadsPerTile({1, 1, 1}); }),
              HasSubstr("a tile function"));
  EXPECT_THAT(render([](Encoder* encoder) { encoder->setCullMode(MTL::CullMode(3)); }),
              HasSubstr("3 is no value of MTLCullMode"));
  descriptor_->colorAttachments()->object(0)->setPixelFormat(MTL::PixelFormatBGRA8Unorm);
  EXPECT_THAT(render([](Encoder* encoder) { draw(encoder, 0, 1, kRed); }), HasSubstr("bgra8Unorm"));
  EXPECT_THAT(texels(target_), Each(0));

  const auto refusal = [&] {
    EXPECT_EQ(device_->newRenderPipelineState(descriptor_, &error_), nullptr);
    return message(error_);
  };
  descriptor_->vertexDescriptor()->layouts()->object(5)->setStepFunction(
      MTL::VertexStepFunctionPerPatch);
  EXPECT_THAT(refusal(), HasSubstr("tessellation"));
  descriptor_->setVertexFunction(function("paint"));
  EXPECT_THAT(refusal(),
              HasSubstr("'paint' is a fragment function, and a pipeline needs a vertex"));
  EXPECT_EQ(device_->newComputePipelineState(function("column"), &error_), nullptr);
  EXPECT_THAT(message(error_), HasSubstr("needs a kernel"));
}

}  // namespace
