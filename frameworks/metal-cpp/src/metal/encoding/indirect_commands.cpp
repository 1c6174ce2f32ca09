#include "indirect_commands.h"

#include <cstring>

#include "support/fail.h"

namespace anymetal::metal_cpp {
namespace {

using Recorded = Impl<MTL::IndirectCommandBuffer>;
using Counts = std::array<std::uint32_t, 3>;

/// `launch_of` is given the index and the recorded launch of each command that is not empty.
template <class LaunchOf>
void encode_dispatches(const Recorded& recorded, NS::Range range, DispatchState& inherited,
                       CommandBuffer& batch, LaunchOf launch_of) {
  for (std::size_t index = range.location; index < range.Max(); ++index) {
    auto* command = recorded.slot<MTL::IndirectComputeCommand>(index).get();
    if (command == nullptr || !command->contents.launch) {
      continue;
    }
    auto& [state, launch, waits, mistake] = command->contents;
    if (!mistake.empty()) {
      fail<BindingError>("{}", mistake);
    }
    if (waits) {
      batch.barrier();
    }
    const auto* pipeline = (recorded.inherits_pipeline ? inherited : state).pipeline();
    if (pipeline != nullptr && !pipeline->supportIndirectCommandBuffers()) {
      tolerate(impl(recorded.device()).held,
               fmt::format("an indirect command runs {}, whose descriptor did not set "
                           "supportIndirectCommandBuffers",
                           name_of(pipeline)));
    }
    (recorded.inherits_buffers ? inherited : state)
        .dispatch(batch, pipeline, launch_of(index, *launch));
  }
}

void name_buffers(const Recorded& recorded, NS::Range range, const CommandBuffer& commands) {
  for (std::size_t index = range.location; index < range.Max(); ++index) {
    if (const auto& command = recorded.slot<MTL::IndirectComputeCommand>(index);
        command && command->contents.launch) {
      for (const Buffer& buffer : command->contents.state.buffers()) {
        name_indirectly(commands, buffer);
      }
    }
  }
}

/// With no source, the commands become empty.
template <class Command>
void overwrite(Recorded& to, NS::Range range, const Recorded* from, std::size_t first) {
  using Contents = typename Impl<Command>::Contents;
  std::map<std::size_t, Contents> copies;
  if (from != nullptr) {
    const std::scoped_lock lock(from->plans->mutex);
    for (std::size_t i = 0; i < range.length; ++i) {
      if (const auto& command = from->slot<Command>(first + i)) {
        copies.emplace(range.location + i, command->contents);
      }
    }
  }
  const std::scoped_lock lock(to.plans->mutex);
  to.plans->by_range.clear();
  for (std::size_t index = range.location; index < range.Max(); ++index) {
    if (const auto& command = to.slot<Command>(index)) {
      command->contents = Contents();
    }
  }
  for (auto& [index, contents] : copies) {
    to.command<Command>(index).contents = std::move(contents);
  }
}

void overwrite(Recorded& to, NS::Range range, const Recorded* from = nullptr,
               std::size_t first = 0) {
  overwrite<MTL::IndirectComputeCommand>(to, range, from, first);
  overwrite<MTL::IndirectRenderCommand>(to, range, from, first);
}

Buffer encoded_in(const Recorded& recorded, NS::Range range) {
  return recorded.encoded ? encoded_draws_in(recorded.encoded, range.location, range.length)
                          : Buffer();
}

Counts counts_of(const Launch& launch) {
  Counts counts{};
  for (int axis = 0; axis < 3; ++axis) {
    const std::uint64_t width = std::max<std::uint64_t>(launch.threadgroup[axis], 1);
    if (launch.grid != Launch::kUnset && launch.grid[axis] % width != 0) {
      fail<BindingError>(
          "commands whose range is in a buffer must dispatch whole threadgroups, and {} threads "
          "are not a multiple of {}",
          launch.grid[axis], width);
    }
    counts[axis] = launch.grid != Launch::kUnset ? launch.grid[axis] / width : launch.groups[axis];
  }
  return counts;
}

}  // namespace

Recorded& checked(const MTL::IndirectCommandBuffer* recorded, NS::Range range,
                  std::string_view call) {
  if (recorded == nullptr) {
    fail<BindingError>("{} is given null", call);
  }
  if (!lies_within(range, recorded->size())) {
    fail<BindingError>("{} is given {} commands from {} on, and there are {}", call, range.length,
                       range.location, recorded->size());
  }
  return impl(recorded);
}

LateRange::LateRange(Buffer range, std::size_t commands, std::size_t argument_bytes)
    : range_(std::move(range)),
      stride_(argument_bytes),
      staged_(range_.device().buffer(range_.length() + commands * stride_)),
      recorded_(std::make_shared<std::vector<std::byte>>(commands * stride_)) {}

Buffer LateRange::arguments(std::size_t index, std::span<const std::byte> bytes) const {
  std::ranges::copy(bytes, recorded_->data() + index * stride_);
  return staged_.view(range_.length() + index * stride_);
}

void LateRange::encode(CommandBuffer& commands) const {
  commands.barrier().copy(range_, staged_);
  call_between(commands, range_.device(), [*this, bytes = staged_.contents().data()] {
    MTL::IndirectCommandBufferExecutionRange chosen;
    std::memcpy(&chosen, bytes, sizeof(chosen));
    const std::size_t first = std::min(chosen.location * stride_, recorded_->size());
    std::copy_n(recorded_->data() + first,
                std::min(chosen.length * stride_, recorded_->size() - first),
                bytes + sizeof(chosen) + first);
  });
  commands.barrier();
}

void encode_indirect(const MTL::IndirectCommandBuffer* recorded, NS::Range range,
                     DispatchState& inherited, CommandBuffer& commands) {
  const Impl<MTL::IndirectCommandBuffer>& self =
      checked(recorded, range, "executeCommandsInBuffer");
  const auto as_recorded = [](std::size_t /*index*/, const Launch& launch) { return launch; };
  const std::scoped_lock lock(self.plans->mutex);
  if (self.inherits_pipeline || self.inherits_buffers) {
    commands.barrier().set_ordering(Ordering::Concurrent);
    encode_dispatches(self, range, inherited, commands, as_recorded);
    return;
  }
  Plan& plan = self.plans->by_range[{range.location, range.length}];
  if (!plan) {
    CommandBuffer recorder = impl(self.device()).held.queue().commands(Ordering::Concurrent);
    tolerate_launches(recorder);
    encode_dispatches(self, range, inherited, recorder, as_recorded);
    plan = recorder.record();
  }
  if (impl(self.device()).is_validating) {
    name_buffers(self, range, commands);
  }
  commands.replay(plan);
}

void encode_indirect(const MTL::IndirectCommandBuffer* recorded, const Buffer& range,
                     DispatchState& inherited, CommandBuffer& commands) {
  const Impl<MTL::IndirectCommandBuffer>& self =
      checked(recorded, {0, 0}, "executeCommandsInBuffer");
  const LateRange late(range, self.size(), sizeof(Counts));
  late.encode(commands);
  commands.set_ordering(Ordering::Concurrent);
  const std::scoped_lock lock(self.plans->mutex);
  encode_dispatches(
      self, {0, self.size()}, inherited, commands, [&](std::size_t index, const Launch& launch) {
        return Launch{.indirect = late.arguments(index, bytes_of(counts_of(launch)).bytes),
                      .threadgroup = launch.threadgroup};
      });
}

Buffer reset_indirect(const MTL::IndirectCommandBuffer* recorded, NS::Range range) {
  Recorded& self = checked(recorded, range, "a reset of indirect commands");
  overwrite(self, range);
  return encoded_in(self, range);
}

void copy_indirect(const MTL::IndirectCommandBuffer* from, NS::Range range,
                   const MTL::IndirectCommandBuffer* to, std::size_t index,
                   CommandBuffer& commands) {
  const Recorded& source = checked(from, range, "copyIndirectCommandBuffer");
  const NS::Range place(index, range.length);
  Recorded& target = checked(to, place, "copyIndirectCommandBuffer");
  overwrite(target, place, &source, range.location);
  if (source.encoded && target.encoded) {
    commands.copy(encoded_in(source, range), encoded_in(target, place));
    target.is_given_to_kernels = target.is_given_to_kernels || source.is_given_to_kernels;
  }
}

}  // namespace anymetal::metal_cpp

namespace MTL {

using namespace anymetal::metal_cpp;

IndirectCommandBuffer* Device::newIndirectCommandBuffer(
    const IndirectCommandBufferDescriptor* descriptor, NS::UInteger count,
    ResourceOptions options) {
  return validated(this, [&] {
    const bool has_draws = (descriptor->commandTypes() &
                            (IndirectCommandTypeDraw | IndirectCommandTypeDrawIndexed)) != 0;
    const anymetal::Buffer encoded =
        has_draws ? encoded_draw_buffer(impl(this).held, narrow(count, "maxCommandCount"))
                  : anymetal::Buffer();
    Impl<IndirectCommandBuffer>* commands = make<IndirectCommandBuffer>(this, descriptor, count);
    commands->encoded = encoded;
    Builder::describe(*commands, encoded.length(), options);
    return commands;
  });
}

ResourceID IndirectCommandBuffer::gpuResourceID() const {
  if (is_nil(this) || !impl(this).encoded) {
    return {};
  }
  impl(this).is_given_to_kernels = true;
  return {impl(this).encoded.address()};
}

NS::UInteger IndirectCommandBuffer::size() const {
  return is_nil(this) ? 0 : impl(this).slots.size();
}

IndirectComputeCommand* IndirectCommandBuffer::indirectComputeCommand(NS::UInteger index) {
  return command_at<IndirectComputeCommand>(this, index);
}

void IndirectCommandBuffer::reset(NS::Range range) {
  validated(device(), [&] {
    if (const anymetal::Buffer encoded = reset_indirect(this, range);
        encoded && impl(this).is_given_to_kernels) {
      encoded.write(std::vector<std::byte>(encoded.length()));
    }
  });
}

void IndirectComputeCommand::setComputePipelineState(const ComputePipelineState* state) {
  edit(this, [&](auto& contents) { contents.state.set_pipeline(state); });
}

void IndirectComputeCommand::setKernelBuffer(const Buffer* buffer, NS::UInteger offset,
                                             NS::UInteger index) {
  edit(this, [&](auto& contents) { contents.state.set_buffer(buffer, offset, index); });
}

void IndirectComputeCommand::setThreadgroupMemoryLength(NS::UInteger length, NS::UInteger index) {
  edit(this, [&](auto& contents) { contents.state.set_threadgroup_memory({length}, index); });
}

void IndirectComputeCommand::concurrentDispatchThreadgroups(Size threadgroups,
                                                            Size threadsPerThreadgroup) {
  edit(this, [&](auto& contents) {
    contents.launch = {.groups = size_of(threadgroups),
                       .threadgroup = size_of(threadsPerThreadgroup)};
  });
}

void IndirectComputeCommand::concurrentDispatchThreads(Size threads, Size threadsPerThreadgroup) {
  edit(this, [&](auto& contents) {
    contents.launch = {.grid = size_of(threads), .threadgroup = size_of(threadsPerThreadgroup)};
  });
}

void IndirectComputeCommand::setBarrier() {
  edit(this, [](auto& contents) { contents.waits = true; });
}

void IndirectComputeCommand::clearBarrier() {
  edit(this, [](auto& contents) { contents.waits = false; });
}

void IndirectComputeCommand::reset() {
  edit(this, [](auto& contents) { contents = {}; });
}

}  // namespace MTL
