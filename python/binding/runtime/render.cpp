#include "anymetal/render.h"

#include "binding/runtime/buffer.h"
#include "binding/values/reader.h"

namespace anymetal {

constexpr auto names_of(StepFunction /*tag*/) {
  return names("constant", "perVertex", "perInstance");
}

constexpr auto names_of(BlendFactor /*tag*/) {
  return names("zero", "one", "sourceColor", "oneMinusSourceColor", "sourceAlpha",
               "oneMinusSourceAlpha", "destinationColor", "oneMinusDestinationColor",
               "destinationAlpha", "oneMinusDestinationAlpha", "sourceAlphaSaturated", "blendColor",
               "oneMinusBlendColor", "blendAlpha", "oneMinusBlendAlpha", "source1Color",
               "oneMinusSource1Color", "source1Alpha", "oneMinusSource1Alpha");
}

constexpr auto names_of(BlendOperation /*tag*/) {
  return names("add", "subtract", "reverseSubtract", "min", "max");
}

constexpr auto names_of(Primitive /*tag*/) {
  return names("point", "line", "lineStrip", "triangle", "triangleStrip");
}

constexpr auto names_of(IndexType /*tag*/) { return names("uint16", "uint32"); }
constexpr auto names_of(CullMode /*tag*/) { return names("none", "front", "back"); }
constexpr auto names_of(Winding /*tag*/) { return names("clockwise", "counterClockwise"); }
constexpr auto names_of(Visibility /*tag*/) { return names("disabled", "boolean", "counting"); }

constexpr auto names_of(StencilOperation /*tag*/) {
  return names("keep", "zero", "replace", "incrementClamp", "decrementClamp", "invert",
               "incrementWrap", "decrementWrap");
}

constexpr auto names_of(LoadAction /*tag*/) { return names("dontCare", "load", "clear"); }

constexpr auto names_of(StoreAction /*tag*/) {
  return names("dontCare", "store", "multisampleResolve", "storeAndMultisampleResolve");
}

constexpr auto names_of(ResolveFilter /*tag*/) {
  return names("sample0", "min", "max", "depthResolvedSample");
}

namespace python {

template <>
inline void Reader::read(nb::handle from, VertexFormat& to) {
  const std::optional<VertexFormat> format = vertex_format_named(text_of(from));
  if (!format) {
    refuse(from, "a vertex format, such as 'float3' or 'uchar4Normalized'");
  }
  to = *format;
}

ANYMETAL_FIELDS(VertexAttribute, index, format, offset, buffer)
ANYMETAL_FIELDS(VertexLayout, buffer, stride, step, step_rate)
ANYMETAL_FIELDS(Blend, source, destination, operation)
ANYMETAL_FIELDS(ColorTarget, format, blends, rgb, alpha, writes)
ANYMETAL_FIELDS(RenderPipelineDescriptor, vertex, fragment, tile, attributes, layouts, colors,
                depth, stencil, samples, alpha_to_coverage, alpha_to_one, rasterizes, label)
ANYMETAL_FIELDS(Viewport, x, y, width, height, near, far)
ANYMETAL_FIELDS(Scissor, x, y, width, height)
ANYMETAL_FIELDS(RasterState, viewports, scissors, cull, front, is_wireframe, clamps_depth,
                depth_bias, depth_slope_scale, depth_bias_clamp)
ANYMETAL_FIELDS(Stencil, compare, on_stencil_failure, on_depth_failure, on_pass, read_mask,
                write_mask, reference)
ANYMETAL_FIELDS(DepthStencil, compare, writes_depth, front, back)
ANYMETAL_FIELDS(Draw, pipeline, primitive, first, count, instances, base_instance, indices,
                index_type, base_vertex, indirect, vertex, fragment, raster, depth_stencil,
                blend_color, visibility, visibility_offset)
ANYMETAL_FIELDS(TileDispatch, pipeline, threads, arguments)
ANYMETAL_FIELDS(EncodedDraws, commands, first, count, range, inherited)
ANYMETAL_FIELDS(Attachment, texture, level, slice, load, store, clear, resolve, resolve_level,
                resolve_slice, resolve_filter)

template <>
inline void Reader::read(nb::handle from, RenderCommand& to) {
  if (!field_of(from, "inherited").is_none()) {
    read(from, to.emplace<EncodedDraws>());
  } else if (field_of(from, "threads").is_none()) {
    read(from, to.emplace<Draw>());
  } else {
    read(from, to.emplace<TileDispatch>());
  }
}

ANYMETAL_FIELDS(RenderPass, colors, depth, stencil, width, height, layers, samples,
                sample_positions, tile_width, tile_height, imageblock_sample_length,
                threadgroup_memory, visibility, commands, label)

void bind_rendering(nb::module_& module) {
  nb::class_<RenderPipeline>(module, "RenderPipeline")
      .def("__init__",
           [](RenderPipeline* self, const Device& device, nb::handle fields) {
             const auto descriptor = Reader().get<RenderPipelineDescriptor>(fields, "the pipeline");
             new (self)
                 RenderPipeline(unlocked([&] { return device.render_pipeline(descriptor); }));
           })
      .def_prop_ro("id", &RenderPipeline::id)
      .def_prop_ro("imageblock_sample_length", &RenderPipeline::imageblock_sample_length);
  module.def("_render", [](CommandBuffer& commands, nb::handle fields) {
    Reader reader;
    const auto pass = reader.get<RenderPass>(fields, "the pass");
    unlocked([&] { commands.render(pass); });
  });
  module.def("_encoded_draws", [](const Device& device, nb::handle count) {
    const auto length = Reader().get<std::uint32_t>(count, "the count");
    return ShapedBuffer{unlocked([&] { return encoded_draw_buffer(device, length); })};
  });
  module.def("_draws_in",
             [](const ShapedBuffer& draws) { return encoded_draw_count(draws.buffer); });
  module.def("_tile_size", [](nb::handle fields) {
    const Size size = tile_size_of(Reader().get<RenderPass>(fields, "the pass"));
    return nb::make_tuple(size.x, size.y);
  });
  define_in_python<Device>("render_pipeline", "anymetal.rendering", "RenderPipeline");
  define_in_python<Device>("encoded_draws", "anymetal.rendering", "encoded_draws");
  define_in_python<Device>("render", "anymetal.rendering", "render_now");
  define_in_python<CommandBuffer>("render", "anymetal.rendering", "encode");
}

}  // namespace python
}  // namespace anymetal
