// The selectors of textures and rendering. tests/metal_cpp has the behaviour behind them.
#import <MetalKit/MetalKit.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

@interface FrameCounter : NSObject <MTKViewDelegate>
@property CGSize size;
@property int frames;
@end

@implementation FrameCounter
- (void)mtkView:(MTKView*)view drawableSizeWillChange:(CGSize)size {
  self.size = size;
}
- (void)drawInMTKView:(MTKView*)view {
  ++self.frames;
}
@end

namespace {

using ::testing::ElementsAre;

constexpr const char* kSource = R"(
  #include <metal_stdlib>
  using namespace metal;
  struct Corner { float2 place [[attribute(0)]]; };
  struct Varyings { float4 position [[position]]; float2 at; };
  vertex Varyings cover(Corner in [[stage_in]]) { return {float4(in.place * 2 - 1, 0, 1), in.place}; }
  fragment half4 look_up(Varyings in [[stage_in]], texture2d<half> image, sampler how) {
    return image.sample(how, in.at);
  })";

TEST(RenderSelectors, ASwizzledTextureIsDrawnIntoALayersDrawable) {
  id<MTLDevice> device = MTLCreateSystemDefaultDevice();
  id<MTLLibrary> library = [device newLibraryWithSource:@(kSource) options:nil error:nil];
  CAMetalLayer* layer = [CAMetalLayer layer];
  layer.device = device;
  layer.drawableSize = CGSizeMake(2, 2);

  MTLRenderPipelineDescriptor* descriptor = [MTLRenderPipelineDescriptor new];
  descriptor.vertexFunction = [library newFunctionWithName:@"cover"];
  descriptor.fragmentFunction = [library newFunctionWithName:@"look_up"];
  descriptor.colorAttachments[0].pixelFormat = layer.pixelFormat;
  descriptor.vertexDescriptor.attributes[0].format = MTLVertexFormatFloat2;
  descriptor.vertexDescriptor.layouts[0].stride = 8;
  NSError* error = nil;
  id<MTLRenderPipelineState> state = [device newRenderPipelineStateWithDescriptor:descriptor
                                                                            error:&error];
  ASSERT_NE(state, nil) << error.localizedDescription.UTF8String;

  const std::array<uint32_t, 4> texels = {0x01020304, 0x11121314, 0x21222324, 0x31323334};
  const MTLRegion whole = MTLRegionMake2D(0, 0, 2, 2);
  id<MTLTexture> image = [device
      newTextureWithDescriptor:[MTLTextureDescriptor
                                   texture2DDescriptorWithPixelFormat:MTLPixelFormatRGBA8Unorm
                                                                width:2
                                                               height:2
                                                            mipmapped:NO]];
  [image replaceRegion:whole mipmapLevel:0 withBytes:texels.data() bytesPerRow:8];
  const MTLTextureSwizzleChannels swizzle = MTLTextureSwizzleChannelsMake(
      MTLTextureSwizzleBlue, MTLTextureSwizzleZero, MTLTextureSwizzleRed, MTLTextureSwizzleOne);
  id<MTLTexture> view = [image newTextureViewWithPixelFormat:image.pixelFormat
                                                 textureType:MTLTextureType2D
                                                      levels:NSMakeRange(0, 1)
                                                      slices:NSMakeRange(0, 1)
                                                     swizzle:swizzle];
  EXPECT_EQ(view.swizzle.blue, MTLTextureSwizzleRed);

  id<CAMetalDrawable> drawable = [layer nextDrawable];
  MTLRenderPassDescriptor* pass = [MTLRenderPassDescriptor renderPassDescriptor];
  pass.colorAttachments[0].texture = drawable.texture;
  pass.colorAttachments[0].loadAction = MTLLoadActionClear;
  pass.colorAttachments[0].clearColor = MTLClearColorMake(1, 0, 0, 0);
  id<MTLCommandBuffer> commands = [[device newCommandQueue] commandBuffer];
  id<MTLRenderCommandEncoder> encoder = [commands renderCommandEncoderWithDescriptor:pass];
  const std::array<float, 8> corners = {0, 0, 1, 0, 0, 1, 1, 1};
  [encoder setRenderPipelineState:state];
  [encoder setViewport:MTLViewport{0, 0, 2, 2, 0, 1}];
  [encoder setScissorRect:MTLScissorRect{1, 0, 1, 2}];
  [encoder setVertexBytes:corners.data() length:sizeof corners atIndex:0];
  [encoder setFragmentTexture:view atIndex:0];
  [encoder setFragmentSamplerState:[device newSamplerStateWithDescriptor:[MTLSamplerDescriptor new]]
                           atIndex:0];
  [encoder drawPrimitives:MTLPrimitiveTypeTriangleStrip vertexStart:0 vertexCount:4];
  [encoder endEncoding];
  __block id<MTLDrawable> presented = nil;
  [drawable addPresentedHandler:^(id<MTLDrawable> shown) {
    presented = shown;
  }];
  [commands presentDrawable:drawable];
  [commands commit];
  [commands waitUntilCompleted];
  ASSERT_EQ(commands.error, nil) << commands.error.localizedDescription.UTF8String;
  EXPECT_EQ(presented, drawable);

  std::array<uint32_t, 4> drawn = {};
  [drawable.texture getBytes:drawn.data() bytesPerRow:8 fromRegion:whole mipmapLevel:0];
  EXPECT_THAT(drawn, ElementsAre(0x00ff0000, 0xff320034, 0x00ff0000, 0xff120014));
}

TEST(RenderSelectors, AViewMakesItsPassAndDoesNotKeepItsDelegate) {
  MTKView* view = [[MTKView alloc] initWithFrame:CGRectMake(0, 0, 5, 3)
                                          device:MTLCreateSystemDefaultDevice()];
  view.depthStencilPixelFormat = MTLPixelFormatDepth32Float;
  view.sampleCount = 4;
  MTLRenderPassDescriptor* pass = view.currentRenderPassDescriptor;
  EXPECT_EQ(pass.colorAttachments[0].resolveTexture, view.currentDrawable.texture);
  EXPECT_EQ(pass.colorAttachments[0].storeAction, MTLStoreActionMultisampleResolve);
  EXPECT_EQ(pass.depthAttachment.texture.sampleCount, 4U);
  EXPECT_EQ(pass.stencilAttachment.texture, nil);
  EXPECT_TRUE([view.layer isKindOfClass:CAMetalLayer.class]);
  @autoreleasepool {
    FrameCounter* counter = [FrameCounter new];
    view.delegate = counter;
    EXPECT_EQ(view.delegate, counter);
    view.frame = CGRectMake(0, 0, 9, 4);
    [view draw];
    EXPECT_EQ(counter.size.width, 9);
    EXPECT_EQ(counter.frames, 1);
  }
  EXPECT_EQ(view.delegate, nil);
  EXPECT_EQ(view.depthStencilTexture.height, 4U);
}

}  // namespace
