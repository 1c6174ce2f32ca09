#pragma once

#include "open_pass.h"

namespace anymetal::metal_cpp {

/// What both kinds of render encoder have.
struct RenderingPass : Pass {
  using Pass::Pass;

  std::shared_ptr<OpenPass> open;
};

template <>
struct Impl<MTL::RenderCommandEncoder> final : MTL::RenderCommandEncoder, RenderingPass {
  /// What the program has set so far.
  struct State {
    NS::SharedPtr<MTL::RenderPipelineState> pipeline;
    DrawArguments arguments;
    ArgumentTable tile;
    RasterState raster;
    DepthStencil depth_stencil;
    std::array<std::uint8_t, 2> stencil_references = {};
    std::array<float, 4> blend_color = {};
    Visibility visibility = Visibility::Disabled;
    std::size_t visibility_offset = 0;
  };

  explicit Impl(const MTL::CommandBuffer* commands);
  /// One of a parallel encoder's.
  explicit Impl(const RenderingPass& whole);

  void precede(CommandBuffer& /*batch*/, const Step& step) override {
    list->before.push_back(step);
  }
  void follow(CommandBuffer& /*batch*/, const Step& step) override { list->after.push_back(step); }
  void finish(CommandBuffer& batch) override;

  /// The draw, with the state of the fixed functions.
  Draw with_state(Draw draw) const;

  bool is_whole_pass;
  CommandList* list;
  State state;
};

}  // namespace anymetal::metal_cpp
