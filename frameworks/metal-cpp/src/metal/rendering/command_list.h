#pragma once

#include <deque>

#include "metal/encoding/pass.h"
#include "pipeline.h"

namespace anymetal::metal_cpp {

/// What a draw takes either from its encoder or from an indirect command.
struct DrawArguments {
  /// `MTL::AttributeStrideStatic` leaves it to the pipeline.
  void set_stride(std::size_t stride, std::size_t index) {
    strides[slot_index(index)] =
        stride != MTL::AttributeStrideStatic ? std::optional(stride) : std::nullopt;
  }

  ArgumentTable vertex;
  ArgumentTable fragment;
  Strides strides;
};

/// A Draw with only the fields that say which primitives it has.
Draw direct_draw(MTL::PrimitiveType type, NS::UInteger first, NS::UInteger count,
                 NS::UInteger instances, NS::UInteger base_instance);
Draw with_indices(Draw draw, MTL::IndexType type, const MTL::Buffer* indices, NS::UInteger offset,
                  NS::Integer base_vertex);

/// What one encoder has gathered for a pass. Nothing reaches the command buffer until the pass
/// ends.
struct CommandList {
  /// Gives the draw its pipeline and its arguments.
  void add(Draw draw, const MTL::RenderPipelineState* pipeline, const DrawArguments& arguments);
  void add(const Size& threads, const MTL::RenderPipelineState* pipeline,
           const ArgumentTable& tile);

  std::vector<RenderCommand> commands;
  std::vector<std::size_t> barriers;         ///< The number of commands before each.
  std::deque<std::vector<std::byte>> bytes;  ///< What the commands' arguments borrow.
  std::vector<Step> before;
  std::vector<Step> after;

 private:
  std::vector<Argument> arguments_for(const Kernel& function, const ArgumentTable& table);
};

/// Encodes a pass that commands were gathered for. As in Metal, a parameter that its function never
/// touches may hold anything. A mistake that leaves the meaning plain is reported, and the pass
/// runs.
void encode_pass(CommandBuffer& batch, RenderPass& pass);

}  // namespace anymetal::metal_cpp
