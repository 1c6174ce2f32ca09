#pragma once

#include <map>
#include <mutex>
#include <tuple>

#include "dispatch_state.h"
#include "metal/rendering/command_list.h"

namespace anymetal::metal_cpp {

/// Plans by the range that they replay. Any change to a command drops them all.
struct Plans {
  std::mutex mutex;  ///< Guards the commands too.
  std::map<std::pair<std::size_t, std::size_t>, Plan> by_range;
};

template <>
struct Impl<MTL::IndirectComputeCommand> final : MTL::IndirectComputeCommand {
  struct Contents {
    DispatchState state;
    std::optional<Launch> launch;
    bool waits = false;
    std::string mistake;  ///< Thrown when the command is run.
  };

  std::shared_ptr<Plans> plans;
  Contents contents;
};

template <>
struct Impl<MTL::IndirectRenderCommand> final : MTL::IndirectRenderCommand {
  struct Contents {
    NS::SharedPtr<MTL::RenderPipelineState> pipeline;
    DrawArguments arguments;
    std::optional<Draw> draw;
    std::string mistake;
  };

  std::shared_ptr<Plans> plans;
  Contents contents;
};

template <>
struct Impl<MTL::IndirectCommandBuffer> final : MTL::IndirectCommandBuffer {
  template <class Command>
  using Slot = NS::SharedPtr<Impl<Command>>;

  Impl(const MTL::IndirectCommandBufferDescriptor* descriptor, std::size_t count)
      : inherits_pipeline(descriptor->inheritPipelineState()),
        inherits_buffers(descriptor->inheritBuffers()),
        slots(count) {}

  /// Null until the command has been asked for.
  template <class Command>
  const Slot<Command>& slot(std::size_t index) const {
    return std::get<Slot<Command>>(slots[index]);
  }

  /// Call it with the lock.
  template <class Command>
  Impl<Command>& command(std::size_t index) {
    auto& made = std::get<Slot<Command>>(slots[index]);
    if (!made) {
      made = NS::TransferPtr(new Impl<Command>);
      made->plans = plans;
    }
    return *made.get();
  }

  bool inherits_pipeline;
  bool inherits_buffers;
  Buffer encoded;  ///< The draws of kernels. Empty unless its commands may be draws.
  std::atomic<bool> is_given_to_kernels = false;
  std::shared_ptr<Plans> plans = std::make_shared<Plans>();
  std::vector<std::tuple<Slot<MTL::IndirectComputeCommand>, Slot<MTL::IndirectRenderCommand>>>
      slots;
};

/// Throws BindingError for null, or unless it has the range.
Impl<MTL::IndirectCommandBuffer>& checked(const MTL::IndirectCommandBuffer* recorded,
                                          NS::Range range, std::string_view call);

template <class Command>
Command* command_at(MTL::IndirectCommandBuffer* recorded, std::size_t index) {
  return validated(recorded->device(), [&] {
    if (index >= recorded->size()) {
      fail("there is no indirect command {}, since the buffer has {}", index, recorded->size());
    }
    const std::scoped_lock lock(impl(recorded).plans->mutex);
    return &impl(recorded).command<Command>(index);
  });
}

template <class Command, class Change>
void edit(Command* command, Change change) {
  if (is_nil(command)) {
    return;
  }
  Impl<Command>& self = impl(command);
  const std::scoped_lock lock(self.plans->mutex);
  self.plans->by_range.clear();
  try {
    change(self.contents);
  } catch (const Error& error) {
    self.contents.mistake = error.what();
  }
}

/// A range of commands that a buffer will hold by the time that they are reached. Every command
/// becomes an indirect one, whose arguments stay zero unless it is in the range.
class LateRange {
 public:
  LateRange(Buffer range, std::size_t commands, std::size_t argument_bytes);

  /// Where a command will find these arguments, or zeros.
  Buffer arguments(std::size_t index, std::span<const std::byte> bytes) const;

  /// Encodes the reading of the range.
  void encode(CommandBuffer& commands) const;

 private:
  Buffer range_;
  std::size_t stride_;
  Buffer staged_;  // The range, and then the arguments.
  std::shared_ptr<std::vector<std::byte>> recorded_;
};

/// Encodes a range of recorded dispatches. `inherited` is the state of the encoder that runs them.
void encode_indirect(const MTL::IndirectCommandBuffer* recorded, NS::Range range,
                     DispatchState& inherited, CommandBuffer& commands);

/// The same for a late range.
void encode_indirect(const MTL::IndirectCommandBuffer* recorded, const Buffer& range,
                     DispatchState& inherited, CommandBuffer& commands);

/// Gives the bytes that kernels encode those commands into, if any, for the caller to clear.
Buffer reset_indirect(const MTL::IndirectCommandBuffer* recorded, NS::Range range);

void copy_indirect(const MTL::IndirectCommandBuffer* from, NS::Range range,
                   const MTL::IndirectCommandBuffer* to, std::size_t index,
                   CommandBuffer& commands);

}  // namespace anymetal::metal_cpp
