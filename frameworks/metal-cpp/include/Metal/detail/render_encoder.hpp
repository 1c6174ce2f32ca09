#pragma once

#include "Metal/detail/depth_stencil.hpp"
#include "Metal/detail/encoders.hpp"
#include "Metal/detail/render_pass.hpp"
#include "Metal/detail/render_pipeline.hpp"
#include "Metal/detail/sampler.hpp"

namespace MTL {

enum PrimitiveType : NS::UInteger {
  PrimitiveTypePoint = 0,
  PrimitiveTypeLine = 1,
  PrimitiveTypeLineStrip = 2,
  PrimitiveTypeTriangle = 3,
  PrimitiveTypeTriangleStrip = 4,
};

enum VisibilityResultMode : NS::UInteger {
  VisibilityResultModeDisabled = 0,
  VisibilityResultModeBoolean = 1,
  VisibilityResultModeCounting = 2,
};

enum IndexType : NS::UInteger { IndexTypeUInt16 = 0, IndexTypeUInt32 = 1 };
enum CullMode : NS::UInteger { CullModeNone = 0, CullModeFront = 1, CullModeBack = 2 };
enum Winding : NS::UInteger { WindingClockwise = 0, WindingCounterClockwise = 1 };
enum DepthClipMode : NS::UInteger { DepthClipModeClip = 0, DepthClipModeClamp = 1 };
enum TriangleFillMode : NS::UInteger { TriangleFillModeFill = 0, TriangleFillModeLines = 1 };

using RenderStages = NS::UInteger;
enum : NS::UInteger {
  RenderStageVertex = 1,
  RenderStageFragment = 2,
  RenderStageTile = 4,
  RenderStageObject = 8,
  RenderStageMesh = 16,
};

struct Viewport {
  double originX;
  double originY;
  double width;
  double height;
  double znear;
  double zfar;
};

struct ScissorRect {
  NS::UInteger x;
  NS::UInteger y;
  NS::UInteger width;
  NS::UInteger height;
};

struct DrawPrimitivesIndirectArguments {
  std::uint32_t vertexCount;
  std::uint32_t instanceCount;
  std::uint32_t vertexStart;
  std::uint32_t baseInstance;
};

struct DrawIndexedPrimitivesIndirectArguments {
  std::uint32_t indexCount;
  std::uint32_t instanceCount;
  std::uint32_t indexStart;
  std::int32_t baseVertex;
  std::uint32_t baseInstance;
};

namespace detail {

/// An encoder that may choose the store actions that its pass's descriptor left unknown.
class ANYMETAL_NS_API Storing : public CommandEncoder {
 public:
  void setColorStoreAction(StoreAction action, NS::UInteger index);
  void setDepthStoreAction(StoreAction action);
  void setStencilStoreAction(StoreAction action);
  void setColorStoreActionOptions(StoreActionOptions /*options*/, NS::UInteger /*index*/) {}
  void setDepthStoreActionOptions(StoreActionOptions /*options*/) {}
  void setStencilStoreActionOptions(StoreActionOptions /*options*/) {}
};

}  // namespace detail

// `setVertexBuffer`, `setFragmentTexture`, `setTileBytes` and all their kin.
#define ANYMETAL_MTL_STAGE_SETTERS(Stage)                                                     \
  void set##Stage##Bytes(const void* bytes, NS::UInteger length, NS::UInteger index) {        \
    bindBytes(RenderStage##Stage, bytes, length, index);                                      \
  }                                                                                           \
  void set##Stage##Buffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger index) {    \
    bindBuffers(RenderStage##Stage, &buffer, &offset, {index, 1});                            \
  }                                                                                           \
  void set##Stage##Buffers(const Buffer* const buffers[], const NS::UInteger offsets[],       \
                           NS::Range range) {                                                 \
    bindBuffers(RenderStage##Stage, buffers, offsets, range);                                 \
  }                                                                                           \
  void set##Stage##BufferOffset(NS::UInteger offset, NS::UInteger index) {                    \
    bindOffset(RenderStage##Stage, offset, index);                                            \
  }                                                                                           \
  void set##Stage##Texture(const Texture* texture, NS::UInteger index) {                      \
    bindTextures(RenderStage##Stage, &texture, {index, 1});                                   \
  }                                                                                           \
  void set##Stage##Textures(const Texture* const textures[], NS::Range range) {               \
    bindTextures(RenderStage##Stage, textures, range);                                        \
  }                                                                                           \
  void set##Stage##SamplerState(const SamplerState* sampler, NS::UInteger index) {            \
    bindSamplers(RenderStage##Stage, &sampler, nullptr, nullptr, {index, 1});                 \
  }                                                                                           \
  void set##Stage##SamplerState(const SamplerState* sampler, float lodMin, float lodMax,      \
                                NS::UInteger index) {                                         \
    bindSamplers(RenderStage##Stage, &sampler, &lodMin, &lodMax, {index, 1});                 \
  }                                                                                           \
  void set##Stage##SamplerStates(const SamplerState* const samplers[], NS::Range range) {     \
    bindSamplers(RenderStage##Stage, samplers, nullptr, nullptr, range);                      \
  }                                                                                           \
  void set##Stage##SamplerStates(const SamplerState* const samplers[], const float lodMins[], \
                                 const float lodMaxes[], NS::Range range) {                   \
    bindSamplers(RenderStage##Stage, samplers, lodMins, lodMaxes, range);                     \
  }

/// It gathers its pass, which `endEncoding` checks and encodes as a whole.
class ANYMETAL_NS_API RenderCommandEncoder
    : public NS::Referencing<RenderCommandEncoder, detail::Storing> {
 public:
  void setRenderPipelineState(const RenderPipelineState* state);
  void setDepthStencilState(const DepthStencilState* state);

  ANYMETAL_MTL_STAGE_SETTERS(Vertex)
  ANYMETAL_MTL_STAGE_SETTERS(Fragment)
  ANYMETAL_MTL_STAGE_SETTERS(Tile)

  /// With a stride, for a layout that has `BufferLayoutStrideDynamic`.
  void setVertexBuffers(const Buffer* const buffers[], const NS::UInteger offsets[],
                        const NS::UInteger strides[], NS::Range range);
  void setVertexBuffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger stride,
                       NS::UInteger index) {
    setVertexBuffers(&buffer, &offset, &stride, {index, 1});
  }
  void setVertexBufferOffset(NS::UInteger offset, NS::UInteger stride, NS::UInteger index);
  void setVertexBytes(const void* bytes, NS::UInteger length, NS::UInteger stride,
                      NS::UInteger index);

  void setViewport(Viewport viewport) { setViewports(&viewport, 1); }
  void setViewports(const Viewport* viewports, NS::UInteger count);
  void setScissorRect(ScissorRect rect) { setScissorRects(&rect, 1); }
  void setScissorRects(const ScissorRect* rects, NS::UInteger count);
  void setFrontFacingWinding(Winding winding);
  void setCullMode(CullMode mode);
  void setTriangleFillMode(TriangleFillMode mode);
  void setDepthClipMode(DepthClipMode mode);
  void setDepthBias(float bias, float slopeScale, float clamp);
  void setBlendColor(float red, float green, float blue, float alpha);
  void setStencilReferenceValue(std::uint32_t value) { setStencilReferenceValues(value, value); }
  void setStencilReferenceValues(std::uint32_t front, std::uint32_t back);
  void setVisibilityResultMode(VisibilityResultMode mode, NS::UInteger offset);

  void drawPrimitives(PrimitiveType type, NS::UInteger vertexStart, NS::UInteger vertexCount,
                      NS::UInteger instanceCount = 1, NS::UInteger baseInstance = 0);
  void drawPrimitives(PrimitiveType type, const Buffer* arguments, NS::UInteger offset);
  /// Without this a start of 0 could also be a null buffer.
  template <class Start, class = std::enable_if_t<std::is_same_v<Start, int>>>
  void drawPrimitives(PrimitiveType type, Start vertexStart, NS::UInteger vertexCount) {
    drawPrimitives(type, static_cast<NS::UInteger>(vertexStart), vertexCount, 1);
  }
  void drawIndexedPrimitives(PrimitiveType type, NS::UInteger indexCount, IndexType indexType,
                             const Buffer* indices, NS::UInteger indexOffset,
                             NS::UInteger instanceCount = 1, NS::Integer baseVertex = 0,
                             NS::UInteger baseInstance = 0);
  void drawIndexedPrimitives(PrimitiveType type, IndexType indexType, const Buffer* indices,
                             NS::UInteger indexOffset, const Buffer* arguments,
                             NS::UInteger offset);
  void executeCommandsInBuffer(const IndirectCommandBuffer* commands, NS::Range range);
  /// The buffer holds an IndirectCommandBufferExecutionRange, which is read when the pass starts.
  void executeCommandsInBuffer(const IndirectCommandBuffer* commands, const Buffer* range,
                               NS::UInteger offset);

  NS::UInteger tileWidth() const;
  NS::UInteger tileHeight() const;
  void setThreadgroupMemoryLength(NS::UInteger length, NS::UInteger offset, NS::UInteger index);
  void dispatchThreadsPerTile(Size threads);

  void useResource(const Resource* resource, ResourceUsage usage, RenderStages stages = 0) {
    useResources(&resource, 1, usage, stages);
  }
  void useResources(const Resource* const resources[], NS::UInteger count, ResourceUsage usage,
                    RenderStages stages = 0);
  void useHeap(const Heap* heap, RenderStages stages = 0) { useHeaps(&heap, 1, stages); }
  void useHeaps(const Heap* const heaps[], NS::UInteger count, RenderStages stages = 0);

  /// The whole pass waits for a fence, and comes before an update.
  void updateFence(const Fence* fence, RenderStages /*after*/) {
    CommandEncoder::updateFence(fence);
  }
  void waitForFence(const Fence* fence, RenderStages /*before*/) {
    CommandEncoder::waitForFence(fence);
  }
  void memoryBarrier(BarrierScope scope, RenderStages after, RenderStages before);
  void memoryBarrier(const Resource* const /*resources*/[], NS::UInteger /*count*/,
                     RenderStages after, RenderStages before) {
    memoryBarrier(BarrierScopeBuffers, after, before);
  }
  void textureBarrier() {
    memoryBarrier(BarrierScopeRenderTargets, RenderStageFragment, RenderStageFragment);
  }

 private:
  void bindBytes(RenderStages stage, const void* bytes, NS::UInteger length, NS::UInteger index);
  void bindBuffers(RenderStages stage, const Buffer* const buffers[], const NS::UInteger offsets[],
                   NS::Range range);
  void bindOffset(RenderStages stage, NS::UInteger offset, NS::UInteger index);
  void bindTextures(RenderStages stage, const Texture* const textures[], NS::Range range);
  void bindSamplers(RenderStages stage, const SamplerState* const samplers[], const float lodMins[],
                    const float lodMaxes[], NS::Range range);
};

#undef ANYMETAL_MTL_STAGE_SETTERS

/// Its encoders may work on different threads. Their commands run in the order they were made in.
class ANYMETAL_NS_API ParallelRenderCommandEncoder
    : public NS::Referencing<ParallelRenderCommandEncoder, detail::Storing> {
 public:
  RenderCommandEncoder* renderCommandEncoder();
};

class ANYMETAL_NS_API IndirectRenderCommand : public NS::Referencing<IndirectRenderCommand> {
 public:
  void setRenderPipelineState(const RenderPipelineState* state);
  void setVertexBuffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger index) {
    setVertexBuffer(buffer, offset, AttributeStrideStatic, index);
  }
  void setVertexBuffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger stride,
                       NS::UInteger index);
  void setFragmentBuffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger index);
  void drawPrimitives(PrimitiveType type, NS::UInteger vertexStart, NS::UInteger vertexCount,
                      NS::UInteger instanceCount, NS::UInteger baseInstance);
  void drawIndexedPrimitives(PrimitiveType type, NS::UInteger indexCount, IndexType indexType,
                             const Buffer* indices, NS::UInteger indexOffset,
                             NS::UInteger instanceCount, NS::Integer baseVertex,
                             NS::UInteger baseInstance);
  void reset();
};

}  // namespace MTL
