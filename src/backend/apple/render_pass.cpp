#include "backend/apple/render_pass.h"

#include <algorithm>

#include "backend/apple/render_pipeline.h"
#include "backend/apple/texture.h"

namespace anymetal::backend::apple {
namespace {

const MetalRenderPipeline& pipeline_of(const PassCommand& command) {
  return static_cast<const MetalRenderPipeline&>(*command.pipeline);
}

void attach(MTL::RenderPassAttachmentDescriptor& to, const PassAttachment& attachment) {
  const Attachment& actions = attachment.actions;
  const auto has_planes = [](const MTL::Texture* texture) {
    return texture->textureType() == MTL::TextureType3D;
  };
  if (MTL::Texture* texture = MetalTexture::of(attachment.texture)) {
    to.setTexture(texture);
    to.setLevel(actions.level);
    has_planes(texture) ? to.setDepthPlane(actions.slice) : to.setSlice(actions.slice);
    to.setLoadAction(static_cast<MTL::LoadAction>(actions.load));
    to.setStoreAction(static_cast<MTL::StoreAction>(actions.store));
  }
  if (MTL::Texture* texture = MetalTexture::of(attachment.resolve)) {
    to.setResolveTexture(texture);
    to.setResolveLevel(actions.resolve_level);
    has_planes(texture) ? to.setResolveDepthPlane(actions.resolve_slice)
                        : to.setResolveSlice(actions.resolve_slice);
  }
}

void set_attachments(MTL::RenderPassDescriptor& to, const Pass& pass) {
  for (std::size_t i = 0; i < pass.colors.size(); ++i) {
    MTL::RenderPassColorAttachmentDescriptor& color = *to.colorAttachments()->object(i);
    const auto [red, green, blue, alpha] = pass.colors[i].actions.clear;
    attach(color, pass.colors[i]);
    color.setClearColor(MTL::ClearColor(red, green, blue, alpha));
  }
  MTL::RenderPassDepthAttachmentDescriptor& depth = *to.depthAttachment();
  attach(depth, pass.depth);
  depth.setClearDepth(pass.depth.actions.clear[0]);
  if (const ResolveFilter filter = pass.depth.actions.resolve_filter;
      filter != ResolveFilter::DepthResolved) {
    depth.setDepthResolveFilter(static_cast<MTL::MultisampleDepthResolveFilter>(filter));
  }
  MTL::RenderPassStencilAttachmentDescriptor& stencil = *to.stencilAttachment();
  attach(stencil, pass.stencil);
  stencil.setClearStencil(static_cast<std::uint32_t>(pass.stencil.actions.clear[0]));
  if (pass.stencil.actions.resolve_filter == ResolveFilter::DepthResolved) {
    stencil.setStencilResolveFilter(MTL::MultisampleStencilResolveFilterDepthResolvedSample);
  }
}

void set_tiles(MTL::RenderPassDescriptor& to, const Pass& pass) {
  NS::UInteger sample_length = pass.settings.imageblock_sample_length;
  for (const PassCommand& command : pass.commands) {
    if (const MetalRenderPipeline& pipeline = pipeline_of(command);
        pipeline.pixel.signature.imageblock_size != 0) {
      sample_length = std::max(sample_length, pipeline.state->imageblockSampleLength());
    }
  }
  to.setTileWidth(pass.settings.tile_width);
  to.setTileHeight(pass.settings.tile_height);
  to.setImageblockSampleLength(sample_length);
  to.setThreadgroupMemoryLength(pass.settings.threadgroup_memory);
}

NS::SharedPtr<MTL::RenderPassDescriptor> describe(const Pass& pass) {
  const RenderPass& settings = pass.settings;
  auto result = create<MTL::RenderPassDescriptor>();
  set_attachments(*result.get(), pass);
  result->setRenderTargetWidth(settings.width);
  result->setRenderTargetHeight(settings.height);
  result->setRenderTargetArrayLength(settings.layers);
  result->setDefaultRasterSampleCount(settings.samples);
  result->setVisibilityResultBuffer(MetalMemory::place_of(pass.visibility).buffer);
  if (!settings.sample_positions.empty()) {
    std::vector<MTL::SamplePosition> positions;
    positions.reserve(settings.sample_positions.size());
    for (const auto [x, y] : settings.sample_positions) {
      positions.emplace_back(x, y);
    }
    result->setSamplePositions(positions.data(), positions.size());
  }
  // Only Apple's own GPUs have tiles.
  if (settings.tile_width != 0) {
    set_tiles(*result.get(), pass);
  }
  return result;
}

std::vector<const MTL::Resource*> attachments_of(const Pass& pass) {
  std::vector<const MTL::Resource*> all;
  const auto add = [&](const PassAttachment& attachment) {
    all.push_back(MetalTexture::of(attachment.texture));
    all.push_back(MetalTexture::of(attachment.resolve));
  };
  std::ranges::for_each(pass.colors, add);
  add(pass.depth);
  add(pass.stencil);
  return all;
}

class PassEncoder {
 public:
  PassEncoder(MTL::CommandBuffer& commands, const Pass& pass, const Objects& objects)
      : encoder_(*commands.renderCommandEncoder(describe(pass).get())),
        objects_(objects),
        first_counter_(MetalMemory::place_of(pass.visibility).offset) {
    encoder_.setLabel(to_metal(pass.settings.label));
    if (std::ranges::any_of(pass.commands, [](const PassCommand& command) {
          return pipeline_of(command).vertex.may_follow_addresses ||
                 pipeline_of(command).pixel.may_follow_addresses;
        })) {
      objects.residents->use_all(encoder_, attachments_of(pass));
    }
  }
  PassEncoder(const PassEncoder&) = delete;
  PassEncoder& operator=(const PassEncoder&) = delete;
  ~PassEncoder() { encoder_.endEncoding(); }

  void encode(const PassCommand& command) {
    const MetalRenderPipeline& pipeline = pipeline_of(command);
    encoder_.setRenderPipelineState(pipeline.state.get());
    for (const auto& [index, range] : command.tile_memory) {
      encoder_.setThreadgroupMemoryLength(range.bytes, range.offset, index);
    }
    if (command.tile_threads) {
      set_arguments(TileSlots{encoder_}, pipeline.pixel.signature, command.pixel, objects_);
      encoder_.dispatchThreadsPerTile(to_metal(*command.tile_threads));
      return;
    }
    set_arguments(VertexSlots{encoder_}, pipeline.vertex.signature, command.vertex, objects_);
    for (const auto& [index, argument] : command.attributes) {
      set_buffer(VertexSlots{encoder_}, argument, index);
    }
    set_arguments(FragmentSlots{encoder_}, pipeline.pixel.signature, command.pixel, objects_);
    set_raster(command.draw.raster);
    set_output(command.draw);
    draw(command);
  }

 private:
  void set_raster(const RasterState& raster) const {
    std::vector<MTL::Viewport> viewports;
    std::vector<MTL::ScissorRect> scissors;
    for (std::size_t i = 0; i < raster.viewports.size(); ++i) {
      const Viewport& view = raster.viewports[i];
      const Scissor& scissor = raster.scissors[i];
      viewports.push_back({view.x, view.y, view.width, view.height, view.near, view.far});
      scissors.push_back({scissor.x, scissor.y, scissor.width, scissor.height});
    }
    encoder_.setViewports(viewports.data(), viewports.size());
    encoder_.setScissorRects(scissors.data(), scissors.size());
    encoder_.setCullMode(static_cast<MTL::CullMode>(raster.cull));
    encoder_.setFrontFacingWinding(static_cast<MTL::Winding>(raster.front));
    encoder_.setTriangleFillMode(raster.is_wireframe ? MTL::TriangleFillModeLines
                                                     : MTL::TriangleFillModeFill);
    encoder_.setDepthClipMode(raster.clamps_depth ? MTL::DepthClipModeClamp
                                                  : MTL::DepthClipModeClip);
    encoder_.setDepthBias(raster.depth_bias, raster.depth_slope_scale, raster.depth_bias_clamp);
  }

  void set_output(const Draw& draw) {
    const DepthStencil& tests = draw.depth_stencil;
    encoder_.setDepthStencilState(objects_.states->state_for(tests));
    encoder_.setStencilReferenceValues(tests.front.reference, tests.back.reference);
    const auto [red, green, blue, alpha] = draw.blend_color;
    encoder_.setBlendColor(red, green, blue, alpha);
    // Metal may start a count again whenever the mode is set.
    const Counter counter = {draw.visibility, draw.visibility != Visibility::Disabled
                                                  ? first_counter_ + draw.visibility_offset
                                                  : 0};
    if (std::exchange(counter_, counter) != counter) {
      encoder_.setVisibilityResultMode(static_cast<MTL::VisibilityResultMode>(counter.first),
                                       counter.second);
    }
  }

  void draw(const PassCommand& command) const {
    const Draw& draw = command.draw;
    const auto primitive = static_cast<MTL::PrimitiveType>(draw.primitive);
    const auto index_type = static_cast<MTL::IndexType>(draw.index_type);
    const auto [indices, start] = MetalMemory::place_of(command.indices);
    const auto [numbers, offset] = MetalMemory::place_of(command.indirect);
    if (numbers != nullptr && indices != nullptr) {
      encoder_.drawIndexedPrimitives(primitive, index_type, indices, start, numbers, offset);
    } else if (numbers != nullptr) {
      encoder_.drawPrimitives(primitive, numbers, offset);
    } else if (indices != nullptr) {
      const std::size_t size = draw.index_type == IndexType::UInt16 ? 2 : 4;
      encoder_.drawIndexedPrimitives(primitive, draw.count, index_type, indices,
                                     start + draw.first * size, draw.instances, draw.base_vertex,
                                     draw.base_instance);
    } else {
      encoder_.drawPrimitives(primitive, draw.first, draw.count, draw.instances,
                              draw.base_instance);
    }
  }

  using Counter = std::pair<Visibility, std::size_t>;

  MTL::RenderCommandEncoder& encoder_;
  const Objects& objects_;
  std::size_t first_counter_;
  Counter counter_ = {Visibility::Disabled, 0};
};

}  // namespace

void encode(MTL::CommandBuffer& commands, const Pass& pass, const Objects& objects) {
  PassEncoder encoder(commands, pass, objects);
  for (const PassCommand& command : pass.commands) {
    encoder.encode(command);
  }
}

}  // namespace anymetal::backend::apple
