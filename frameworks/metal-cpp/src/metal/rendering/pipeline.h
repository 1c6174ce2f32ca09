#pragma once

#include <map>

#include "metal/encoding/argument_table.h"

namespace anymetal::metal_cpp {

/// Of vertex buffers, by index, as an encoder has been given them.
using Strides = std::array<std::optional<std::size_t>, ArgumentTable::kBuffers>;

template <>
struct Impl<MTL::RenderPipelineState> final : MTL::RenderPipelineState {
  explicit Impl(RenderPipeline pipeline) : held(std::move(pipeline)) {}

  /// The pipeline, with these strides for the layouts that leave theirs to the encoder.
  RenderPipeline with(const Strides& strides);

  RenderPipeline held;
  std::vector<std::size_t> dynamic_layouts;  ///< Places in the descriptor's `layouts`.
  std::mutex mutex;                          ///< Guards the next.
  std::map<std::vector<std::uint32_t>, RenderPipeline> by_strides;
};

template <>
struct Impl<MTL::DepthStencilState> final : MTL::DepthStencilState {
  explicit Impl(const DepthStencil& state) : held(state) {}

  DepthStencil held;
};

}  // namespace anymetal::metal_cpp
