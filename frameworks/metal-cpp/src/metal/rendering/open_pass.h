#pragma once

#include "command_list.h"

namespace anymetal::metal_cpp {

/// A render pass from its descriptor until `endEncoding`. The encoders that work on it share it.
class OpenPass {
 public:
  /// Places of the attachments, after the colours.
  static constexpr std::size_t kDepth = MTL::detail::kColorAttachments;
  static constexpr std::size_t kStencil = kDepth + 1;

  void describe(const MTL::RenderPassDescriptor* descriptor);
  void set_store_action(std::size_t place, MTL::StoreAction action);
  Size tile_size() const;

  /// A list whose commands follow those of the earlier ones. The encoder must `close` it.
  CommandList& open_list();
  void close_list();

  /// Encodes the pass, and lets go of what it held.
  void encode(CommandBuffer& batch, const NS::String* label);

 private:
  RenderPass with_store_actions(MTL::StoreAction for_unknown) const;

  mutable std::mutex mutex_;
  bool is_described_ = false;
  RenderPass pass_;
  std::array<MTL::StoreAction, kStencil + 1> store_actions_{};
  std::deque<CommandList> lists_;
  std::size_t open_lists_ = 0;
};

}  // namespace anymetal::metal_cpp
