#include "command_list.h"

namespace anymetal::metal_cpp {
namespace {

Impl<MTL::RenderPipelineState>& checked(const MTL::RenderPipelineState* pipeline, bool for_tiles) {
  const std::string_view what = for_tiles ? "dispatchThreadsPerTile" : "a draw";
  if (pipeline == nullptr) {
    fail<BindingError>("{} needs a pipeline; call setRenderPipelineState first", what);
  }
  if (static_cast<bool>(impl(pipeline).held.descriptor().tile) != for_tiles) {
    fail<BindingError>("{} needs a pipeline with a {} function, and the one that is set has none",
                       what, for_tiles ? "tile" : "vertex");
  }
  return impl(pipeline);
}

bool is_buffer_at(const Parameter& parameter, std::uint32_t index) {
  return parameter.kind == Parameter::Kind::Buffer && parameter.index == index;
}

/// A buffer that is also a parameter is given once, in the parameter's place.
void add_attribute_buffers(Draw& draw, const ArgumentTable& table) {
  const RenderPipelineDescriptor& pipeline = draw.pipeline.descriptor();
  const std::vector<Parameter>& parameters = pipeline.vertex.signature().parameters;
  if (draw.vertex.size() != parameters.size()) {
    return;  // The runtime will name what is missing.
  }
  for (const VertexLayout& layout : pipeline.layouts) {
    Buffer buffer = table.buffer_at(pipeline.vertex.device(), layout.buffer);
    const auto parameter = std::ranges::find_if(
        parameters, [&](const Parameter& one) { return is_buffer_at(one, layout.buffer); });
    if (buffer && parameter != parameters.end()) {
      draw.vertex[parameter - parameters.begin()].value = std::move(buffer);
    } else if (buffer) {
      draw.vertex.push_back({layout.buffer, std::move(buffer)});
    }
  }
}

/// Empties the arguments that neither the function nor the attributes read.
void add_call(const Kernel& function, std::span<Argument> arguments,
              std::span<const VertexLayout> layouts, std::vector<Call>& calls) {
  if (!function || arguments.size() < function.signature().parameters.size()) {
    return;
  }
  const std::vector<Parameter>& parameters = function.signature().parameters;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!function.uses(parameters[i].name) &&
        std::ranges::none_of(layouts, [&](const VertexLayout& layout) {
          return is_buffer_at(parameters[i], layout.buffer);
        })) {
      arguments[i].value = unused_value(parameters[i]);
    }
  }
  calls.push_back({function, arguments.first(parameters.size())});
}

}  // namespace

Draw direct_draw(MTL::PrimitiveType type, NS::UInteger first, NS::UInteger count,
                 NS::UInteger instances, NS::UInteger base_instance) {
  return {.primitive = up_to<Primitive::TriangleStrip>(type, "MTLPrimitiveType"),
          .first = narrow(first, "a draw's first vertex"),
          .count = narrow(count, "a draw's number of vertices"),
          .instances = narrow(instances, "a draw's number of instances"),
          .base_instance = narrow(base_instance, "a draw's base instance")};
}

Draw with_indices(Draw draw, MTL::IndexType type, const MTL::Buffer* indices, NS::UInteger offset,
                  NS::Integer base_vertex) {
  draw.indices = view_of(indices, offset);
  draw.index_type = up_to<IndexType::UInt32>(type, "MTLIndexType");
  draw.base_vertex = narrow<std::int32_t>(base_vertex, "a draw's base vertex");
  return draw;
}

// Finding what a function touches takes a run of the optimiser, so it waits until that matters.
std::vector<Argument> CommandList::arguments_for(const Kernel& function,
                                                 const ArgumentTable& table) {
  std::vector<Argument> arguments;
  if (!function) {
    return arguments;
  }
  try {
    table.gather(function, false, arguments);
  } catch (const BindingError&) {
    arguments.clear();
  }
  if (arguments.size() != function.signature().parameters.size()) {
    table.gather(function, true, arguments);
  }
  for (Argument& argument : arguments) {
    if (auto* borrowed = std::get_if<Bytes>(&argument.value.held)) {
      borrowed->bytes = bytes.emplace_back(borrowed->bytes.begin(), borrowed->bytes.end());
    }
  }
  return arguments;
}

void CommandList::add(Draw draw, const MTL::RenderPipelineState* pipeline,
                      const DrawArguments& arguments) {
  draw.pipeline = checked(pipeline, false).with(arguments.strides);
  draw.vertex = arguments_for(draw.pipeline.descriptor().vertex, arguments.vertex);
  draw.fragment = arguments_for(draw.pipeline.descriptor().fragment, arguments.fragment);
  add_attribute_buffers(draw, arguments.vertex);
  commands.emplace_back(std::move(draw));
}

void CommandList::add(const Size& threads, const MTL::RenderPipelineState* pipeline,
                      const ArgumentTable& tile) {
  const RenderPipeline& held = checked(pipeline, true).held;
  if (const std::size_t limit = pipeline->maxTotalThreadsPerThreadgroup();
      threads.volume() > limit) {
    fail<LimitError>("tile function '{}' is given {} threads per tile, and its pipeline allows {}",
                     held.descriptor().tile.name(), threads.volume(), limit);
  }
  commands.emplace_back(TileDispatch{held, threads, arguments_for(held.descriptor().tile, tile)});
}

void encode_pass(CommandBuffer& batch, RenderPass& pass) {
  std::vector<Call> calls;
  try {
    batch.render(pass);
    return;
  } catch (const BindingError&) {
    for (RenderCommand& command : pass.commands) {
      if (auto* draw = std::get_if<Draw>(&command)) {
        const RenderPipelineDescriptor& pipeline = draw->pipeline.descriptor();
        add_call(pipeline.vertex, draw->vertex, pipeline.layouts, calls);
        add_call(pipeline.fragment, draw->fragment, {}, calls);
      } else if (auto* dispatch = std::get_if<TileDispatch>(&command)) {
        add_call(dispatch->pipeline.descriptor().tile, dispatch->arguments, {}, calls);
      }
    }
  }
  encode_with_mended_sizes(batch, calls, [&] { batch.render(pass); });
}

}  // namespace anymetal::metal_cpp
