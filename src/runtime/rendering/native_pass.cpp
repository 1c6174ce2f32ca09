#include "runtime/rendering/native_pass.h"

#include <algorithm>
#include <set>

#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/programs/parameters.h"
#include "runtime/textures/native.h"

namespace anymetal::runtime {
namespace {

backend::PassAttachment attachment_of(anymetal::Attachment attachment, Recording& recording) {
  if (!attachment.texture) {
    return {};
  }
  const auto take = [&](Texture& texture) -> const backend::NativeTexture* {
    if (!texture) {
      return nullptr;
    }
    const Buffer native = state_of(std::exchange(texture, {})).native;
    recording.use(native, Effect::Read);
    return native_of(native);
  };
  const backend::NativeTexture* texture = take(attachment.texture);
  const backend::NativeTexture* resolve = take(attachment.resolve);
  return {texture, resolve, std::move(attachment)};
}

/// Whether the program has asked for tiles, or has a function that can tell their size.
bool has_visible_tiles(const RenderPass& pass, const BoundPass& bound) {
  return pass.tile_width != 0 || pass.imageblock_sample_length != 0 ||
         pass.threadgroup_memory != 0 || bound.framebuffer.target.sample_length != 0 ||
         std::ranges::any_of(bound.commands, [](const BoundCommand& command) {
           return command.pipeline->pipeline.is_tile;
         });
}

RenderPass settings_of(const RenderPass& pass, const BoundPass& bound) {
  const render::Target& target = bound.framebuffer.target;
  const bool has_tiles = has_visible_tiles(pass, bound);
  return {.width = bound.framebuffer.frame.width,
          .height = bound.framebuffer.frame.height,
          .layers = pass.layers,
          .samples = target.samples,
          .sample_positions = pass.sample_positions,
          .tile_width = has_tiles ? target.tile_width : 0,
          .tile_height = has_tiles ? target.tile_height : 0,
          .imageblock_sample_length = pass.imageblock_sample_length,
          .threadgroup_memory = target.kept_bytes,
          .label = pass.label};
}

Draw state_for(Draw draw, const Framebuffer& framebuffer) {
  draw.pipeline = {};
  draw.indices = draw.indirect = {};
  draw.vertex = draw.fragment = {};
  const render::records::Frame& frame = framebuffer.frame;
  RasterState& raster = draw.raster;
  if (raster.viewports.empty()) {
    raster.viewports = {{.width = 1.0 * frame.width, .height = 1.0 * frame.height}};
  }
  raster.scissors.resize(raster.viewports.size(), {0, 0, frame.width, frame.height});
  DepthStencil& tests = draw.depth_stencil;
  if (framebuffer.target.depth == PixelFormat::Invalid) {
    tests.compare = Compare::Always;
    tests.writes_depth = false;
  }
  if (framebuffer.target.stencil == PixelFormat::Invalid) {
    tests.front = tests.back = {};
  }
  return draw;
}

/// Metal wants to be told only for a function that chooses layers.
backend::Topology topology_for(const Draw& draw, const Signature& vertex) {
  if (std::ranges::count(vertex.outputs, StageVariable::Role::Layer, &StageVariable::role) == 0) {
    return backend::Topology::Any;
  }
  if (draw.primitive == Primitive::Point) {
    return backend::Topology::Points;
  }
  return draw.primitive < Primitive::Triangle ? backend::Topology::Lines
                                              : backend::Topology::Triangles;
}

void set_pixel_arguments(backend::PassCommand& command, BoundCommand& bound, Arguments arguments) {
  command.pixel = std::move(bound.fragment.arguments);
  for (const Argument& argument : arguments) {
    if (const auto* memory = std::get_if<ThreadgroupMemory>(&argument.value.held)) {
      command.tile_memory.push_back(
          {find_parameter(bound.pipeline->pixel_function().signature(), argument)->index, *memory});
    }
  }
}

backend::PassCommand command_for(const TileDispatch& dispatch, BoundCommand& bound) {
  backend::PassCommand command = {.pipeline = &bound.pipeline->native(backend::Topology::Any),
                                  .tile_threads = dispatch.threads};
  set_pixel_arguments(command, bound, dispatch.arguments);
  return command;
}

backend::PassCommand command_for(const Draw& draw, BoundCommand& bound,
                                 const Framebuffer& framebuffer) {
  const render::Pipeline& pipeline = bound.pipeline->pipeline;
  backend::PassCommand command = {
      .pipeline = &bound.pipeline->native(topology_for(draw, pipeline.vertex)),
      .vertex = std::move(bound.vertex.arguments),
      .draw = state_for(draw, framebuffer),
      .indices = bound.indices ? view_of(bound.indices) : backend::View(),
      .indirect = bound.indirect ? view_of(bound.indirect) : backend::View()};
  std::size_t next = pipeline.vertex.parameters.size();
  for (const std::uint32_t index : pipeline.attribute_buffers) {
    command.attributes.push_back({index, command.vertex[next++]});
  }
  set_pixel_arguments(command, bound, draw.fragment);
  return command;
}

}  // namespace

backend::Pass native_pass(const RenderPass& pass, BoundPass& bound, Recording& recording) {
  for (const BoundCommand& command : bound.commands) {
    if (command.inherited) {
      refuse_at(bound.place_of(command),
                "device '{}' takes no draws that a kernel encodes; use indirect draws",
                bound.device.info.name);
    }
  }
  if (const ResolveFilter filter = pass.stencil.resolve_filter;
      pass.stencil.resolve && (filter == ResolveFilter::Min || filter == ResolveFilter::Max)) {
    refuse_at(bound.framebuffer.name,
              "Metal resolves stencil by sample 0 or by the depth's sample, not by min or max");
  }
  backend::Pass result = {.depth = attachment_of(pass.depth, recording),
                          .stencil = attachment_of(pass.stencil, recording),
                          .settings = settings_of(pass, bound)};
  for (const anymetal::Attachment& color : pass.colors) {
    result.colors.push_back(attachment_of(color, recording));
  }
  std::set<std::size_t> counters;
  for (BoundCommand& command : bound.commands) {
    const RenderCommand& given = pass.commands[command.number];
    const auto* draw = std::get_if<Draw>(&given);
    if (draw == nullptr) {
      result.commands.push_back(command_for(std::get<TileDispatch>(given), command));
    } else if (draw->indirect || (draw->count != 0 && draw->instances != 0)) {
      result.commands.push_back(command_for(*draw, command, bound.framebuffer));
    }
    result.pipelines.push_back(command.pipeline);
    if (draw != nullptr && draw->visibility != Visibility::Disabled) {
      counters.insert(draw->visibility_offset);
    }
  }
  // Not every GPU writes the counter of a draw that covers nothing.
  for (const std::size_t offset : counters) {
    recording.add(backend::Fill{view_of(pass.visibility.view(offset, sizeof(std::uint64_t)))});
  }
  if (pass.visibility) {
    result.visibility = view_of(pass.visibility);
  }
  return result;
}

}  // namespace anymetal::runtime
