#include "encoder.h"

namespace anymetal::metal_cpp {

Impl<MTL::RenderCommandEncoder>::Impl(const MTL::CommandBuffer* commands)
    : RenderingPass(this, commands, PassKind::Render), is_whole_pass(true) {
  open = std::make_shared<OpenPass>();
  list = &open->open_list();
}

Impl<MTL::RenderCommandEncoder>::Impl(const RenderingPass& whole)
    : RenderingPass(whole.commands.get()), is_whole_pass(false), list(&whole.open->open_list()) {
  open = whole.open;
}

void Impl<MTL::RenderCommandEncoder>::finish(CommandBuffer& batch) {
  state = {};
  open->close_list();
  if (is_whole_pass) {
    open->encode(batch, label());
  }
}

Draw Impl<MTL::RenderCommandEncoder>::with_state(Draw draw) const {
  draw.raster = state.raster;
  draw.depth_stencil = state.depth_stencil;
  draw.depth_stencil.front.reference = state.stencil_references[0];
  draw.depth_stencil.back.reference = state.stencil_references[1];
  draw.blend_color = state.blend_color;
  draw.visibility = state.visibility;
  draw.visibility_offset = state.visibility_offset;
  return draw;
}

template <>
struct Impl<MTL::ParallelRenderCommandEncoder> final : MTL::ParallelRenderCommandEncoder,
                                                       RenderingPass {
  explicit Impl(const MTL::CommandBuffer* commands)
      : RenderingPass(this, commands, PassKind::Render) {
    open = std::make_shared<OpenPass>();
  }

  void finish(CommandBuffer& batch) override { open->encode(batch, label()); }
};

}  // namespace anymetal::metal_cpp

namespace MTL {
namespace {

using namespace anymetal::metal_cpp;
using Batch = anymetal::CommandBuffer;
using State = Impl<RenderCommandEncoder>::State;

void need_attachments(const Pass& pass, const RenderPassDescriptor* descriptor) {
  const auto need = [&](const RenderPassAttachmentDescriptor* attachment) {
    pass.need(attachment->texture());
    pass.need(attachment->resolveTexture());
  };
  for (std::size_t index = 0; index < detail::kColorAttachments; ++index) {
    need(Builder::peek(descriptor->colorAttachments(), index));
  }
  need(descriptor->depthAttachment());
  need(descriptor->stencilAttachment());
  pass.need(descriptor->visibilityResultBuffer());
}

template <class Encoder>
Encoder* begin(const CommandBuffer* commands, const RenderPassDescriptor* descriptor) {
  if (is_nil(commands)) {
    return nullptr;
  }
  Encoder* encoder = make<Encoder>(commands->device(), commands)->autorelease();
  encode(encoder, [&](Batch& batch) {
    impl(encoder).open->describe(descriptor);
    need_attachments(impl(encoder), descriptor);
    for (std::size_t index = 0; index < detail::kSampleAttachments; ++index) {
      if (const auto* times = Builder::peek(descriptor->sampleBufferAttachments(), index)) {
        impl(encoder).time(batch, times->sampleBuffer(), times->startOfVertexSampleIndex(),
                           times->endOfVertexSampleIndex());
        impl(encoder).time(batch, times->sampleBuffer(), times->startOfFragmentSampleIndex(),
                           times->endOfFragmentSampleIndex());
      }
    }
  });
  return encoder;
}

template <class Change>
void set(const RenderCommandEncoder* encoder, Change change) {
  encode(encoder, [&](Batch& /*batch*/) { change(impl(encoder).state); });
}

template <class Change>
void bind(const RenderCommandEncoder* encoder, RenderStages stage, Change change) {
  set(encoder, [&](State& state) {
    change(stage == RenderStageVertex     ? state.arguments.vertex
           : stage == RenderStageFragment ? state.arguments.fragment
                                          : state.tile);
  });
}

template <class Primitives>
void draw(const RenderCommandEncoder* encoder, Primitives primitives) {
  set(encoder, [&](State& now) {
    impl(encoder).list->add(impl(encoder).with_state(primitives()), now.pipeline.get(),
                            now.arguments);
  });
}

anymetal::Draw indirect_draw(PrimitiveType type, const Buffer* arguments, NS::UInteger offset) {
  anymetal::Draw draw = direct_draw(type, 0, 0, 1, 0);
  draw.indirect = view_of(arguments, offset);
  return draw;
}

void store(const detail::Storing* encoder, std::size_t place, StoreAction action) {
  encode(encoder, [&](Batch& /*batch*/) {
    static_cast<RenderingPass&>(pass_of(encoder)).open->set_store_action(place, action);
  });
}

anymetal::Size tile_size(const RenderCommandEncoder* encoder) {
  anymetal::Size size = {0, 0, 0};
  encode(encoder, [&](Batch& /*batch*/) { size = impl(encoder).open->tile_size(); });
  return size;
}

}  // namespace

RenderCommandEncoder* CommandBuffer::renderCommandEncoder(const RenderPassDescriptor* descriptor) {
  return begin<RenderCommandEncoder>(this, descriptor);
}

ParallelRenderCommandEncoder* CommandBuffer::parallelRenderCommandEncoder(
    const RenderPassDescriptor* descriptor) {
  return begin<ParallelRenderCommandEncoder>(this, descriptor);
}

RenderCommandEncoder* ParallelRenderCommandEncoder::renderCommandEncoder() {
  RenderCommandEncoder* part = nullptr;
  encode(this, [&](Batch& /*batch*/) {
    part = make<RenderCommandEncoder>(device(), impl(this))->autorelease();
  });
  return part;
}

void detail::Storing::setColorStoreAction(StoreAction action, NS::UInteger index) {
  encode(this,
         [&](Batch& /*batch*/) { store(this, slot_index(index, kColorAttachments), action); });
}

void detail::Storing::setDepthStoreAction(StoreAction action) {
  store(this, OpenPass::kDepth, action);
}

void detail::Storing::setStencilStoreAction(StoreAction action) {
  store(this, OpenPass::kStencil, action);
}

void RenderCommandEncoder::setRenderPipelineState(const RenderPipelineState* state) {
  set(this, [&](State& now) {
    impl(this).need(state);
    now.pipeline = keep(state);
  });
}

void RenderCommandEncoder::setDepthStencilState(const DepthStencilState* state) {
  set(this, [&](State& now) {
    now.depth_stencil = state != nullptr ? impl(state).held : anymetal::DepthStencil();
  });
}

void RenderCommandEncoder::bindBytes(RenderStages stage, const void* bytes, NS::UInteger length,
                                     NS::UInteger index) {
  bind(this, stage,
       [&](ArgumentTable& table) { table.set_bytes(impl(device()).held, bytes, length, index); });
}

void RenderCommandEncoder::bindBuffers(RenderStages stage, const Buffer* const buffers[],
                                       const NS::UInteger offsets[], NS::Range range) {
  bind(this, stage, [&](ArgumentTable& table) {
    for (NS::UInteger i = 0; i < range.length; ++i) {
      impl(this).bind(buffers[i]);
      table.set_buffer(buffers[i], offsets[i], range.location + i);
    }
  });
}

void RenderCommandEncoder::bindOffset(RenderStages stage, NS::UInteger offset, NS::UInteger index) {
  bind(this, stage, [&](ArgumentTable& table) { table.set_offset(offset, index); });
}

void RenderCommandEncoder::bindTextures(RenderStages stage, const Texture* const textures[],
                                        NS::Range range) {
  bind(this, stage, [&](ArgumentTable& table) {
    impl(this).need(textures, range.length);
    table.set_textures(textures, range);
  });
}

void RenderCommandEncoder::bindSamplers(RenderStages stage, const SamplerState* const samplers[],
                                        const float lodMins[], const float lodMaxes[],
                                        NS::Range range) {
  bind(this, stage, [&](ArgumentTable& table) {
    impl(this).need(samplers, range.length);
    table.set_samplers(samplers, lodMins, lodMaxes, range);
  });
}

void RenderCommandEncoder::setVertexBuffers(const Buffer* const buffers[],
                                            const NS::UInteger offsets[],
                                            const NS::UInteger strides[], NS::Range range) {
  set(this, [&](State& now) {
    for (NS::UInteger i = 0; i < range.length; ++i) {
      impl(this).bind(buffers[i]);
      now.arguments.vertex.set_buffer(buffers[i], offsets[i], range.location + i);
      now.arguments.set_stride(strides[i], range.location + i);
    }
  });
}

void RenderCommandEncoder::setVertexBufferOffset(NS::UInteger offset, NS::UInteger stride,
                                                 NS::UInteger index) {
  setVertexBufferOffset(offset, index);
  set(this, [&](State& now) { now.arguments.set_stride(stride, index); });
}

void RenderCommandEncoder::setVertexBytes(const void* bytes, NS::UInteger length,
                                          NS::UInteger stride, NS::UInteger index) {
  setVertexBytes(bytes, length, index);
  set(this, [&](State& now) { now.arguments.set_stride(stride, index); });
}

void RenderCommandEncoder::setViewports(const Viewport* viewports, NS::UInteger count) {
  set(this, [&](State& now) {
    now.raster.viewports.clear();
    for (const auto& [x, y, width, height, near, far] : std::span(viewports, count)) {
      now.raster.viewports.push_back({x, y, width, height, near, far});
    }
  });
}

void RenderCommandEncoder::setScissorRects(const ScissorRect* rects, NS::UInteger count) {
  set(this, [&](State& now) {
    now.raster.scissors.clear();
    for (const auto& [x, y, width, height] : std::span(rects, count)) {
      now.raster.scissors.push_back({narrow(x, "a scissor's x"), narrow(y, "a scissor's y"),
                                     narrow(width, "a scissor's width"),
                                     narrow(height, "a scissor's height")});
    }
  });
}

void RenderCommandEncoder::setFrontFacingWinding(Winding winding) {
  set(this, [&](State& now) {
    now.raster.front = up_to<anymetal::Winding::CounterClockwise>(winding, "MTLWinding");
  });
}

void RenderCommandEncoder::setCullMode(CullMode mode) {
  set(this,
      [&](State& now) { now.raster.cull = up_to<anymetal::CullMode::Back>(mode, "MTLCullMode"); });
}

void RenderCommandEncoder::setTriangleFillMode(TriangleFillMode mode) {
  set(this,
      [&](State& now) { now.raster.is_wireframe = up_to<true>(mode, "MTLTriangleFillMode"); });
}

void RenderCommandEncoder::setDepthClipMode(DepthClipMode mode) {
  set(this, [&](State& now) { now.raster.clamps_depth = up_to<true>(mode, "MTLDepthClipMode"); });
}

void RenderCommandEncoder::setDepthBias(float bias, float slopeScale, float clamp) {
  set(this, [&](State& now) {
    now.raster.depth_bias = bias;
    now.raster.depth_slope_scale = slopeScale;
    now.raster.depth_bias_clamp = clamp;
  });
}

void RenderCommandEncoder::setBlendColor(float red, float green, float blue, float alpha) {
  set(this, [&](State& now) { now.blend_color = {red, green, blue, alpha}; });
}

void RenderCommandEncoder::setStencilReferenceValues(std::uint32_t front, std::uint32_t back) {
  set(this, [&](State& now) {
    now.stencil_references = {static_cast<std::uint8_t>(front), static_cast<std::uint8_t>(back)};
  });
}

void RenderCommandEncoder::setVisibilityResultMode(VisibilityResultMode mode, NS::UInteger offset) {
  set(this, [&](State& now) {
    now.visibility = up_to<anymetal::Visibility::Counting>(mode, "MTLVisibilityResultMode");
    now.visibility_offset = offset;
  });
}

void RenderCommandEncoder::drawPrimitives(PrimitiveType type, NS::UInteger vertexStart,
                                          NS::UInteger vertexCount, NS::UInteger instanceCount,
                                          NS::UInteger baseInstance) {
  draw(this,
       [&] { return direct_draw(type, vertexStart, vertexCount, instanceCount, baseInstance); });
}

void RenderCommandEncoder::drawPrimitives(PrimitiveType type, const Buffer* arguments,
                                          NS::UInteger offset) {
  draw(this, [&] {
    impl(this).need(arguments);
    return indirect_draw(type, arguments, offset);
  });
}

void RenderCommandEncoder::drawIndexedPrimitives(PrimitiveType type, NS::UInteger indexCount,
                                                 IndexType indexType, const Buffer* indices,
                                                 NS::UInteger indexOffset,
                                                 NS::UInteger instanceCount, NS::Integer baseVertex,
                                                 NS::UInteger baseInstance) {
  draw(this, [&] {
    impl(this).need(indices);
    return with_indices(direct_draw(type, 0, indexCount, instanceCount, baseInstance), indexType,
                        indices, indexOffset, baseVertex);
  });
}

void RenderCommandEncoder::drawIndexedPrimitives(PrimitiveType type, IndexType indexType,
                                                 const Buffer* indices, NS::UInteger indexOffset,
                                                 const Buffer* arguments, NS::UInteger offset) {
  draw(this, [&] {
    impl(this).need(indices);
    impl(this).need(arguments);
    return with_indices(indirect_draw(type, arguments, offset), indexType, indices, indexOffset, 0);
  });
}

NS::UInteger RenderCommandEncoder::tileWidth() const { return tile_size(this).x; }

NS::UInteger RenderCommandEncoder::tileHeight() const { return tile_size(this).y; }

// Fragment functions may take the tile's memory too.
void RenderCommandEncoder::setThreadgroupMemoryLength(NS::UInteger length, NS::UInteger offset,
                                                      NS::UInteger index) {
  set(this, [&](State& now) {
    now.tile.set_threadgroup_memory({length, offset}, index);
    now.arguments.fragment.set_threadgroup_memory({length, offset}, index);
  });
}

void RenderCommandEncoder::dispatchThreadsPerTile(Size threads) {
  set(this,
      [&](State& now) { impl(this).list->add(size_of(threads), now.pipeline.get(), now.tile); });
}

void RenderCommandEncoder::useResources(const Resource* const resources[], NS::UInteger count,
                                        ResourceUsage usage, RenderStages /*stages*/) {
  use_resources(this, {resources, count}, usage);
}

void RenderCommandEncoder::useHeaps(const Heap* const heaps[], NS::UInteger count,
                                    RenderStages /*stages*/) {
  use_heaps(this, {heaps, count});
}

void RenderCommandEncoder::memoryBarrier(BarrierScope /*scope*/, RenderStages /*after*/,
                                         RenderStages /*before*/) {
  encode(this, [&](Batch& /*batch*/) {
    CommandList& list = *impl(this).list;
    list.barriers.push_back(list.commands.size());
  });
}

}  // namespace MTL
