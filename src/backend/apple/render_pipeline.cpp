#include "backend/apple/render_pipeline.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"

namespace anymetal::backend::apple {
namespace {

MTL::VertexFormat format_of(const VertexAttribute& attribute) {
  constexpr std::uint64_t kMostFormats = 64;
  const VertexFormat& wanted = attribute.format;
  for (std::uint64_t value = 0; value < kMostFormats; ++value) {
    const std::optional<VertexFormat> format = vertex_format_numbered(value);
    if (format && format->numbers == wanted.numbers && format->bits == wanted.bits &&
        format->is_bgra == wanted.is_bgra) {
      return static_cast<MTL::VertexFormat>(value);
    }
  }
  fail<BindingError>("the format of attribute {} is no MTLVertexFormat", attribute.index);
}

/// Metal refuses a layout that no attribute is in, so those that the function skips are left out.
NS::SharedPtr<MTL::VertexDescriptor> describe_vertices(const RenderPipelineDescriptor& descriptor,
                                                       const Signature& function) {
  NS::SharedPtr<MTL::VertexDescriptor> result;
  for (const StageVariable& input : function.inputs) {
    if (input.role != StageVariable::Role::Attribute) {
      continue;
    }
    if (!result) {
      result = create<MTL::VertexDescriptor>();
    }
    const VertexAttribute& attribute =
        *std::ranges::find(descriptor.attributes, input.index, &VertexAttribute::index);
    MTL::VertexAttributeDescriptor& read = *result->attributes()->object(attribute.index);
    read.setFormat(format_of(attribute));
    read.setOffset(attribute.offset);
    read.setBufferIndex(attribute.buffer);

    const VertexLayout& layout =
        *std::ranges::find(descriptor.layouts, attribute.buffer, &VertexLayout::buffer);
    MTL::VertexBufferLayoutDescriptor& steps = *result->layouts()->object(layout.buffer);
    steps.setStride(layout.stride);
    steps.setStepFunction(static_cast<MTL::VertexStepFunction>(layout.step));
    steps.setStepRate(layout.step == StepFunction::PerInstance ? layout.step_rate
                      : layout.step == StepFunction::PerVertex ? 1
                                                               : 0);
  }
  return result;
}

void set_blending(MTL::RenderPipelineColorAttachmentDescriptor& to, const ColorTarget& color) {
  to.setBlendingEnabled(color.blends);
  to.setSourceRGBBlendFactor(static_cast<MTL::BlendFactor>(color.rgb.source));
  to.setDestinationRGBBlendFactor(static_cast<MTL::BlendFactor>(color.rgb.destination));
  to.setRgbBlendOperation(static_cast<MTL::BlendOperation>(color.rgb.operation));
  to.setSourceAlphaBlendFactor(static_cast<MTL::BlendFactor>(color.alpha.source));
  to.setDestinationAlphaBlendFactor(static_cast<MTL::BlendFactor>(color.alpha.destination));
  to.setAlphaBlendOperation(static_cast<MTL::BlendOperation>(color.alpha.operation));
  const auto flag = [&](int channel, NS::UInteger mask) {
    return color.writes[channel] ? mask : 0;
  };
  to.setWriteMask(flag(0, MTL::ColorWriteMaskRed) | flag(1, MTL::ColorWriteMaskGreen) |
                  flag(2, MTL::ColorWriteMaskBlue) | flag(3, MTL::ColorWriteMaskAlpha));
}

/// What both kinds of descriptor have.
template <typename Descriptor>
NS::SharedPtr<Descriptor> describe_targets(const RenderPipelineDescriptor& descriptor) {
  auto result = create<Descriptor>();
  result->setLabel(to_metal(descriptor.label));
  result->setRasterSampleCount(descriptor.samples);
  for (std::size_t i = 0; i < descriptor.colors.size(); ++i) {
    result->colorAttachments()->object(i)->setPixelFormat(
        static_cast<MTL::PixelFormat>(descriptor.colors[i].format));
  }
  return result;
}

MTL::RenderPipelineState* for_tiles(MTL::Device& gpu, const RenderPipelineDescriptor& descriptor,
                                    const MetalFunction& tile, NS::Error** error) {
  const auto result = describe_targets<MTL::TileRenderPipelineDescriptor>(descriptor);
  result->setTileFunction(tile.function.get());
  result->setThreadgroupSizeMatchesTileSize(tile.signature.stage == Stage::Fragment);
  return gpu.newRenderPipelineState(result.get(), MTL::PipelineOptionNone, nullptr, error);
}

MTL::RenderPipelineState* for_draws(MTL::Device& gpu, const RenderPrograms& programs,
                                    const MetalFunction& vertex, const MetalFunction& fragment,
                                    NS::Error** error) {
  const RenderPipelineDescriptor& descriptor = programs.descriptor;
  const auto result = describe_targets<MTL::RenderPipelineDescriptor>(descriptor);
  result->setVertexFunction(vertex.function.get());
  result->setFragmentFunction(fragment.function.get());
  result->setVertexDescriptor(describe_vertices(descriptor, vertex.signature).get());
  for (std::size_t i = 0; i < descriptor.colors.size(); ++i) {
    set_blending(*result->colorAttachments()->object(i), descriptor.colors[i]);
  }
  result->setDepthAttachmentPixelFormat(static_cast<MTL::PixelFormat>(descriptor.depth));
  result->setStencilAttachmentPixelFormat(static_cast<MTL::PixelFormat>(descriptor.stencil));
  result->setAlphaToCoverageEnabled(descriptor.alpha_to_coverage);
  result->setAlphaToOneEnabled(descriptor.alpha_to_one);
  result->setRasterizationEnabled(descriptor.rasterizes);
  result->setInputPrimitiveTopology(static_cast<MTL::PrimitiveTopologyClass>(programs.topology));
  return gpu.newRenderPipelineState(result.get(), error);
}

}  // namespace

MetalRenderPipeline::MetalRenderPipeline(MTL::Device& gpu, const RenderPrograms& programs,
                                         MetalFunction vertex, MetalFunction pixel)
    : vertex(std::move(vertex)), pixel(std::move(pixel)) {
  NS::Error* error = nullptr;
  const bool draws = programs.vertex != nullptr;
  state = NS::TransferPtr(draws ? for_draws(gpu, programs, this->vertex, this->pixel, &error)
                                : for_tiles(gpu, programs.descriptor, this->pixel, &error));
  if (!state) {
    fail<CompileError>("Metal cannot build the render pipeline of '{}': {}",
                       (draws ? this->vertex : this->pixel).signature.name, message_of(error));
  }
}

}  // namespace anymetal::backend::apple
