#include "runtime/rendering/draw_state.h"

#include <algorithm>
#include <cmath>

namespace anymetal::runtime {
namespace {

namespace records = render::records;

records::StencilFace face_of(const Stencil& stencil) {
  return {static_cast<unsigned>(stencil.compare),
          {static_cast<unsigned>(stencil.on_stencil_failure),
           static_cast<unsigned>(stencil.on_depth_failure), static_cast<unsigned>(stencil.on_pass)},
          stencil.read_mask,
          stencil.write_mask,
          stencil.reference};
}

bool is_idle(const Stencil& stencil) {
  return stencil.compare == Compare::Always && stencil.on_depth_failure == StencilOperation::Keep &&
         stencil.on_pass == StencilOperation::Keep;
}

}  // namespace

records::Piece state_for(const Draw& draw, const render::Pipeline& pipeline) {
  const auto& [compare, writes_depth, front, back] = draw.depth_stencil;
  const RasterState& raster = draw.raster;
  const auto& [red, green, blue, alpha] = draw.blend_color;
  return {.topology = static_cast<unsigned>(draw.primitive),
          .index_size = draw.indices ? 2U << static_cast<unsigned>(draw.index_type) : 0,
          .vertex_words = static_cast<unsigned>(pipeline.kept_words.size()),
          .has_extras = pipeline.has_extras,
          .is_wireframe = raster.is_wireframe && draw.primitive >= Primitive::Triangle,
          .is_front_clockwise = raster.front == Winding::Clockwise,
          .cull = static_cast<unsigned>(raster.cull),
          .clamps_depth = raster.clamps_depth,
          .depth_bias = raster.depth_bias,
          .depth_slope_scale = raster.depth_slope_scale,
          .depth_bias_clamp = raster.depth_bias_clamp,
          .depth_compare = static_cast<unsigned>(compare),
          .writes_depth = writes_depth,
          .uses_stencil = !is_idle(front) || !is_idle(back),
          .faces = {face_of(front), face_of(back)},
          .visibility = static_cast<unsigned>(draw.visibility),
          .counter = static_cast<unsigned>(draw.visibility_offset / sizeof(std::uint32_t)),
          .blend_color = {red, green, blue, alpha}};
}

records::Viewport viewport_of(const Viewport& view, const Scissor& scissor) {
  const auto narrow = [](double value) { return static_cast<float>(value); };
  const auto bound = [&](double depth) { return depth > 0 ? narrow(std::min(depth, 1.0)) : 0; };
  // The pixels whose centres lie within it.
  const auto edge = [](double at, std::uint32_t first, std::uint32_t length) {
    return std::clamp<int>(std::ceil(at - 0.5), first, first + length);
  };
  const auto [left, right] = std::minmax({view.x, view.x + view.width});
  const auto [top, bottom] = std::minmax({view.y, view.y + view.height});
  return {.scale = {narrow(view.width / 2), narrow(-view.height / 2), narrow(view.far - view.near)},
          .offset = {narrow(view.x + view.width / 2), narrow(view.y + view.height / 2),
                     narrow(view.near)},
          .depths = {narrow(std::min(view.near, view.far)), narrow(std::max(view.near, view.far))},
          .bounds = {bound(std::min(view.near, view.far)), bound(std::max(view.near, view.far))},
          .box = {edge(left, scissor.x, scissor.width), edge(top, scissor.y, scissor.height),
                  edge(right, scissor.x, scissor.width), edge(bottom, scissor.y, scissor.height)}};
}

}  // namespace anymetal::runtime
