// Render pipelines, and the states of the depth and stencil tests.
#include "pipeline.h"

#include <numeric>

#include "metal/programs/pipeline.h"
#include "metal/textures/texture.h"
#include "support/rounding.h"

namespace anymetal::metal_cpp {

RenderPipeline Impl<MTL::RenderPipelineState>::with(const Strides& strides) {
  if (dynamic_layouts.empty()) {
    return held;
  }
  std::vector<std::uint32_t> chosen;
  for (const std::size_t place : dynamic_layouts) {
    const std::uint32_t buffer = held.descriptor().layouts[place].buffer;
    const std::optional<std::size_t>& stride = strides.at(buffer);
    if (!stride) {
      fail<BindingError>("vertex buffer {} has a dynamic stride; bind it with an attributeStride",
                         buffer);
    }
    chosen.push_back(narrow(*stride, "an attributeStride"));
  }
  const std::scoped_lock lock(mutex);
  RenderPipeline& pipeline = by_strides[chosen];
  if (!pipeline) {
    anymetal::RenderPipelineDescriptor descriptor = held.descriptor();
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      descriptor.layouts[dynamic_layouts[i]].stride = chosen[i];
    }
    pipeline = impl(device()).held.render_pipeline(descriptor);
  }
  return pipeline;
}

}  // namespace anymetal::metal_cpp

namespace MTL {
namespace {

using namespace anymetal::metal_cpp;
using anymetal::fail;
using Plain = anymetal::RenderPipelineDescriptor;

anymetal::ColorTarget target_of(const TileRenderPipelineColorAttachmentDescriptor* given) {
  return {.format = format_of(given->pixelFormat())};
}

anymetal::ColorTarget target_of(const RenderPipelineColorAttachmentDescriptor* given) {
  const auto blend = [](BlendFactor source, BlendFactor destination, BlendOperation operation) {
    constexpr auto kLast = anymetal::BlendFactor::OneMinusSource1Alpha;
    return anymetal::Blend{up_to<kLast>(source, "MTLBlendFactor"),
                           up_to<kLast>(destination, "MTLBlendFactor"),
                           up_to<anymetal::BlendOperation::Max>(operation, "MTLBlendOperation")};
  };
  const auto writes = [&](ColorWriteMask channel) { return (given->writeMask() & channel) != 0; };
  return {.format = format_of(given->pixelFormat()),
          .blends = given->blendingEnabled(),
          .rgb = blend(given->sourceRGBBlendFactor(), given->destinationRGBBlendFactor(),
                       given->rgbBlendOperation()),
          .alpha = blend(given->sourceAlphaBlendFactor(), given->destinationAlphaBlendFactor(),
                         given->alphaBlendOperation()),
          .writes = {writes(ColorWriteMaskRed), writes(ColorWriteMaskGreen),
                     writes(ColorWriteMaskBlue), writes(ColorWriteMaskAlpha)}};
}

/// What both kinds of descriptor have.
template <class Descriptor>
Plain targets_of(const Descriptor* given) {
  Plain plain = {.samples = narrow(given->rasterSampleCount(), "rasterSampleCount"),
                 .label = std::string(text_of(given->label()))};
  for (std::size_t index = 0; index < detail::kColorAttachments; ++index) {
    const auto* color = Builder::peek(given->colorAttachments(), index);
    if (color->pixelFormat() != PixelFormatInvalid) {
      plain.colors.resize(index);
      plain.colors.push_back(target_of(color));
    }
  }
  return plain;
}

anymetal::VertexLayout layout_of(const VertexBufferLayoutDescriptor* given, std::uint32_t buffer) {
  if (given == nullptr) {
    return {.buffer = buffer};
  }
  if (given->stepFunction() == VertexStepFunctionPerPatch ||
      given->stepFunction() == VertexStepFunctionPerPatchControlPoint) {
    fail("the layout of vertex buffer {} steps by patches, and tessellation is not supported",
         buffer);
  }
  return {.buffer = buffer,
          .stride = given->stride() != BufferLayoutStrideDynamic
                        ? narrow(given->stride(), "a vertex buffer's stride")
                        : 0,
          .step = up_to<anymetal::StepFunction::PerInstance>(given->stepFunction(),
                                                             "MTLVertexStepFunction"),
          .step_rate = narrow(given->stepRate(), "a vertex buffer's stepRate")};
}

/// Adds the attributes that the function takes, with their layouts, and gives those of the layouts
/// whose strides are dynamic. They start with the least that holds their attributes.
std::vector<std::size_t> add_attributes(const VertexDescriptor* given, Plain& plain) {
  std::map<std::uint32_t, std::uint32_t> ends;
  for (const anymetal::StageVariable& input : plain.vertex.signature().inputs) {
    const VertexAttributeDescriptor* attribute =
        input.role == anymetal::StageVariable::Role::Attribute
            ? Builder::peek(given->attributes(), input.index)
            : nullptr;
    if (attribute->format() == VertexFormatInvalid) {
      continue;
    }
    const auto format = anymetal::vertex_format_numbered(attribute->format());
    if (!format) {
      fail("attribute {} has the format {}, which is no MTLVertexFormat", input.index,
           NS::UInteger{attribute->format()});
    }
    const anymetal::VertexAttribute& added =
        plain.attributes.emplace_back(anymetal::VertexAttribute{
            input.index, *format, narrow(attribute->offset(), "an attribute's offset"),
            static_cast<std::uint32_t>(slot_index(attribute->bufferIndex()))});
    const std::uint32_t bytes =
        std::reduce(format->bits.begin(), format->bits.end(), 0U) / CHAR_BIT;
    ends[added.buffer] = std::max(ends[added.buffer], added.offset + bytes);
  }
  std::vector<std::size_t> dynamic;
  for (const auto& [buffer, end] : ends) {
    const VertexBufferLayoutDescriptor* layout = Builder::peek(given->layouts(), buffer);
    plain.layouts.push_back(layout_of(layout, buffer));
    if (layout->stride() == BufferLayoutStrideDynamic) {
      plain.layouts.back().stride = anymetal::round_up(end, 4U);
      dynamic.push_back(plain.layouts.size() - 1);
    }
  }
  return dynamic;
}

Impl<RenderPipelineState>* build(const Device* device, const Plain& plain, const NS::String* label,
                                 PipelineOption options,
                                 const AutoreleasedRenderPipelineReflection* reflection) {
  const auto state =
      NS::TransferPtr(make<RenderPipelineState>(device, impl(device).held.render_pipeline(plain)));
  state->setLabel(label);
  if (wants_reflection(options)) {
    give_reflection(Builder::reflect(*state.get(), plain), reflection);
  }
  state->retain();
  return state.get();
}

anymetal::Stencil stencil_of(const StencilDescriptor* given) {
  const auto operation = [](StencilOperation value) {
    return up_to<anymetal::StencilOperation::DecrementWrap>(value, "MTLStencilOperation");
  };
  return {.compare = compare_of(given->stencilCompareFunction()),
          .on_stencil_failure = operation(given->stencilFailureOperation()),
          .on_depth_failure = operation(given->depthFailureOperation()),
          .on_pass = operation(given->depthStencilPassOperation()),
          .read_mask = static_cast<std::uint8_t>(given->readMask()),
          .write_mask = static_cast<std::uint8_t>(given->writeMask())};
}

}  // namespace

RenderPipelineState* Device::newRenderPipelineState(
    const RenderPipelineDescriptor* descriptor, PipelineOption options,
    const AutoreleasedRenderPipelineReflection* reflection, NS::Error** error) {
  if (is_nil(this)) {
    return nullptr;
  }
  return or_error(error, [&] {
    if (descriptor->maxVertexAmplificationCount() > 1) {
      fail("vertex amplification is not supported; draw an instance for each view");
    }
    Plain plain = targets_of(descriptor);
    plain.vertex = kernel_of(descriptor->vertexFunction(),
                             linked_by(descriptor->vertexLinkedFunctions()), FunctionTypeVertex);
    if (const Function* fragment = descriptor->fragmentFunction()) {
      plain.fragment = kernel_of(fragment, linked_by(descriptor->fragmentLinkedFunctions()),
                                 FunctionTypeFragment);
    }
    plain.depth = format_of(descriptor->depthAttachmentPixelFormat());
    plain.stencil = format_of(descriptor->stencilAttachmentPixelFormat());
    plain.alpha_to_coverage = descriptor->alphaToCoverageEnabled();
    plain.alpha_to_one = descriptor->alphaToOneEnabled();
    plain.rasterizes = descriptor->rasterizationEnabled();
    std::vector<std::size_t> dynamic = add_attributes(descriptor->vertexDescriptor(), plain);
    Impl<RenderPipelineState>* state = build(this, plain, descriptor->label(), options, reflection);
    state->dynamic_layouts = std::move(dynamic);
    state->supportIndirectCommandBuffers_ = descriptor->supportIndirectCommandBuffers();
    return state;
  });
}

RenderPipelineState* Device::newRenderPipelineState(
    const TileRenderPipelineDescriptor* descriptor, PipelineOption options,
    const AutoreleasedRenderPipelineReflection* reflection, NS::Error** error) {
  if (is_nil(this)) {
    return nullptr;
  }
  return or_error(error, [&] {
    Plain plain = targets_of(descriptor);
    const Function* function = descriptor->tileFunction();
    plain.tile = kernel_of(function, linked_by(descriptor->linkedFunctions()),
                           function->functionType() == FunctionTypeFragment ? FunctionTypeFragment
                                                                            : FunctionTypeKernel);
    RenderPipelineState* state = build(this, plain, descriptor->label(), options, reflection);
    state->threadgroupSizeMatchesTileSize_ = descriptor->threadgroupSizeMatchesTileSize();
    NS::UInteger& most = state->maxTotalThreadsPerThreadgroup_;
    most = maxThreadsPerThreadgroup().width;
    for (const NS::UInteger limit :
         {NS::UInteger{plain.tile.signature().max_threads_per_threadgroup},
          descriptor->maxTotalThreadsPerThreadgroup()}) {
      most = limit != 0 ? std::min(most, limit) : most;
    }
    return state;
  });
}

ResourceID RenderPipelineState::gpuResourceID() const {
  return validated(device(), [&] {
    if (!impl(this).dynamic_layouts.empty()) {
      fail("a kernel cannot encode draws of a pipeline with a dynamic stride; give the layout one");
    }
    return ResourceID{impl(this).held.id()};
  });
}

NS::UInteger RenderPipelineState::imageblockSampleLength() const {
  return is_nil(this) ? 0 : impl(this).held.imageblock_sample_length();
}

NS::UInteger RenderPipelineState::imageblockMemoryLength(Size dimensions) {
  return is_nil(this) ? 0
                      : imageblockSampleLength() * impl(this).held.descriptor().samples *
                            dimensions.width * dimensions.height;
}

DepthStencilState* Device::newDepthStencilState(const DepthStencilDescriptor* descriptor) {
  return validated(this, [&] {
    if (descriptor == nullptr) {
      fail("a depth and stencil state needs a descriptor, and this one is null");
    }
    DepthStencilState* state = make<DepthStencilState>(
        this, anymetal::DepthStencil{.compare = compare_of(descriptor->depthCompareFunction()),
                                     .writes_depth = descriptor->depthWriteEnabled(),
                                     .front = stencil_of(descriptor->frontFaceStencil()),
                                     .back = stencil_of(descriptor->backFaceStencil())});
    state->setLabel(descriptor->label());
    return state;
  });
}

}  // namespace MTL
