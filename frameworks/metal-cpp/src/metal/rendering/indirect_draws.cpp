// The draws of an indirect command buffer, which join the pass when they are executed. It has the
// host's, or those of kernels.
#include "encoder.h"
#include "metal/encoding/indirect_commands.h"

namespace MTL {
namespace {

using namespace anymetal::metal_cpp;
using anymetal::Draw;
using Batch = anymetal::CommandBuffer;
using Words = std::array<std::uint32_t, 5>;

/// `change` is given the index and the draw of each command that is not empty.
template <class Change>
void expand(Impl<RenderCommandEncoder>& encoder, const Impl<IndirectCommandBuffer>& recorded,
            NS::Range range, Change change) {
  const std::scoped_lock lock(recorded.plans->mutex);
  for (std::size_t index = range.location; index < range.Max(); ++index) {
    const Impl<IndirectRenderCommand>* command = recorded.slot<IndirectRenderCommand>(index).get();
    if (command == nullptr) {
      continue;
    }
    const auto& [pipeline, arguments, draw, mistake] = command->contents;
    if (!mistake.empty()) {
      anymetal::fail<anymetal::BindingError>("{}", mistake);
    }
    if (draw) {
      encoder.list->add(encoder.with_state(change(index, *draw)),
                        (recorded.inherits_pipeline ? encoder.state.pipeline : pipeline).get(),
                        recorded.inherits_buffers ? encoder.state.arguments : arguments);
    }
  }
}

/// Throws if it has draws of both kinds, whose order is not kept.
bool is_the_hosts(const Impl<IndirectCommandBuffer>& recorded, NS::Range range) {
  const std::scoped_lock lock(recorded.plans->mutex);
  for (std::size_t index = range.location; index < range.Max(); ++index) {
    const auto& command = recorded.slot<IndirectRenderCommand>(index);
    if (command && (command->contents.draw || !command->contents.mistake.empty())) {
      if (recorded.is_given_to_kernels) {
        anymetal::fail(
            "an indirect command buffer that is given to kernels cannot also have draws from the "
            "host; use one for each");
      }
      return true;
    }
  }
  return !recorded.encoded;
}

/// Their pipelines are not yet known, so they inherit every slot, and an empty one as null.
void add_encoded(Impl<RenderCommandEncoder>& encoder, const Impl<IndirectCommandBuffer>& recorded,
                 anymetal::EncodedDraws draws) {
  const auto inherit = [&](const ArgumentTable& table, std::vector<anymetal::Argument>& arguments) {
    for (std::size_t index = 0; index < ArgumentTable::kBuffers; ++index) {
      const anymetal::Buffer buffer = recorded.inherits_buffers
                                          ? table.buffer_at(impl(encoder.device()).held, index)
                                          : anymetal::Buffer();
      arguments.push_back({index, buffer ? anymetal::Value(buffer) : nullptr});
    }
  };
  draws.commands = recorded.encoded;
  draws.inherited = encoder.with_state({});
  if (recorded.inherits_pipeline && encoder.state.pipeline) {
    draws.inherited.pipeline =
        impl(encoder.state.pipeline.get()).with(encoder.state.arguments.strides);
  }
  inherit(encoder.state.arguments.vertex, draws.inherited.vertex);
  inherit(encoder.state.arguments.fragment, draws.inherited.fragment);
  encoder.list->commands.emplace_back(std::move(draws));
  use_residency_sets(&encoder);
}

Words words_of(const Draw& draw) {
  const auto base_vertex = static_cast<std::uint32_t>(draw.base_vertex);
  return draw.indices
             ? Words{draw.count, draw.instances, draw.first, base_vertex, draw.base_instance}
             : Words{draw.count, draw.instances, draw.first, draw.base_instance};
}

}  // namespace

void RenderCommandEncoder::executeCommandsInBuffer(const IndirectCommandBuffer* commands,
                                                   NS::Range range) {
  encode(this, [&](Batch& /*batch*/) {
    const Impl<IndirectCommandBuffer>& recorded =
        checked(commands, range, "executeCommandsInBuffer");
    if (is_the_hosts(recorded, range)) {
      expand(impl(this), recorded, range,
             [](std::size_t /*index*/, const Draw& draw) { return draw; });
    } else {
      add_encoded(impl(this), recorded,
                  {.first = narrow(range.location, "the first command"),
                   .count = narrow(range.length, "the number of commands")});
    }
  });
}

void RenderCommandEncoder::executeCommandsInBuffer(const IndirectCommandBuffer* commands,
                                                   const Buffer* range, NS::UInteger offset) {
  encode(this, [&](Batch& /*batch*/) {
    const Impl<IndirectCommandBuffer>& recorded =
        checked(commands, {0, 0}, "executeCommandsInBuffer");
    const anymetal::Buffer words =
        view_of(range, offset, sizeof(IndirectCommandBufferExecutionRange));
    if (!is_the_hosts(recorded, {0, recorded.size()})) {
      add_encoded(impl(this), recorded, {.range = words});
      return;
    }
    const LateRange late(words, recorded.size(), sizeof(Words));
    expand(impl(this), recorded, {0, recorded.size()}, [&](std::size_t index, Draw draw) {
      draw.indirect = late.arguments(index, anymetal::bytes_of(words_of(draw)).bytes);
      return draw;
    });
    impl(this).list->before.emplace_back([late](Batch& batch) { late.encode(batch); });
  });
}

IndirectRenderCommand* IndirectCommandBuffer::indirectRenderCommand(NS::UInteger index) {
  return command_at<IndirectRenderCommand>(this, index);
}

void IndirectRenderCommand::setRenderPipelineState(const RenderPipelineState* state) {
  edit(this, [&](auto& contents) { contents.pipeline = keep(state); });
}

void IndirectRenderCommand::setVertexBuffer(const Buffer* buffer, NS::UInteger offset,
                                            NS::UInteger stride, NS::UInteger index) {
  edit(this, [&](auto& contents) {
    contents.arguments.vertex.set_buffer(buffer, offset, index);
    contents.arguments.set_stride(stride, index);
  });
}

void IndirectRenderCommand::setFragmentBuffer(const Buffer* buffer, NS::UInteger offset,
                                              NS::UInteger index) {
  edit(this,
       [&](auto& contents) { contents.arguments.fragment.set_buffer(buffer, offset, index); });
}

void IndirectRenderCommand::drawPrimitives(PrimitiveType type, NS::UInteger vertexStart,
                                           NS::UInteger vertexCount, NS::UInteger instanceCount,
                                           NS::UInteger baseInstance) {
  edit(this, [&](auto& contents) {
    contents.draw = direct_draw(type, vertexStart, vertexCount, instanceCount, baseInstance);
  });
}

void IndirectRenderCommand::drawIndexedPrimitives(PrimitiveType type, NS::UInteger indexCount,
                                                  IndexType indexType, const Buffer* indices,
                                                  NS::UInteger indexOffset,
                                                  NS::UInteger instanceCount,
                                                  NS::Integer baseVertex,
                                                  NS::UInteger baseInstance) {
  edit(this, [&](auto& contents) {
    contents.draw = with_indices(direct_draw(type, 0, indexCount, instanceCount, baseInstance),
                                 indexType, indices, indexOffset, baseVertex);
  });
}

void IndirectRenderCommand::reset() {
  edit(this, [](auto& contents) { contents = {}; });
}

}  // namespace MTL
