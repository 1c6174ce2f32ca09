#include "dispatch_state.h"

#include "support/fail.h"

namespace anymetal::metal_cpp {

std::size_t DispatchState::checked(std::size_t index) {
  if (index >= kSlots) {
    fail<LimitError>("index {} is past the last of the {} slots", index, kSlots);
  }
  return index;
}

void DispatchState::set_buffer(const MTL::Buffer* buffer, std::size_t offset, std::size_t index) {
  Slot& slot = slots_[checked(index)];
  slot.buffer = buffer != nullptr ? impl(buffer).held : Buffer();
  slot.offset = offset;
  slot.holds_bytes = false;
  slot.holds_null = buffer == nullptr;
}

void DispatchState::set_offset(std::size_t offset, std::size_t index) {
  if (!slots_[checked(index)].buffer) {
    fail<BindingError>("setBufferOffset: no buffer is bound at index {}", index);
  }
  slots_[index].offset = offset;
}

void DispatchState::set_bytes(const void* bytes, std::size_t length, std::size_t index) {
  if (constexpr std::size_t kLimit = Limits().inline_bytes; length > kLimit) {
    fail<LimitError>("setBytes is given {} bytes at index {}, and the limit is {}; use a buffer",
                     length, index, kLimit);
  }
  Slot& slot = slots_[checked(index)];
  const auto* first = static_cast<const std::byte*>(bytes);
  slot.bytes.assign(first, first + length);
  slot.buffer = {};
  slot.holds_bytes = true;
}

void DispatchState::set_threadgroup_length(std::size_t length, std::size_t index) {
  threadgroup_lengths_[checked(index)] = length;
}

// Nothing for a parameter that is unbound, which the runtime will then name.
std::optional<Value> DispatchState::value_for(const Parameter& parameter,
                                              const Kernel& kernel) const {
  if (parameter.space == AddressSpace::Threadgroup) {
    const std::size_t length = threadgroup_lengths_[checked(parameter.index)];
    return length != 0 ? std::optional<Value>(ThreadgroupMemory{length}) : std::nullopt;
  }
  const Slot& slot = slots_[checked(parameter.index)];
  if (slot.buffer) {
    return slot.buffer.at_offset(slot.offset);
  }
  if (!slot.holds_bytes) {
    return slot.holds_null ? std::optional<Value>(nullptr) : std::nullopt;
  }
  if (parameter.is_writable) {
    return kernel.device().buffer(
        HostArray{.data = const_cast<std::byte*>(slot.bytes.data()), .length = slot.bytes.size()});
  }
  return Bytes{slot.bytes};
}

void DispatchState::encode(CommandBuffer& commands, const Kernel& kernel, const Launch& launch,
                           bool skips_unused) {
  arguments_.clear();
  for (const Parameter& parameter : kernel.signature().parameters) {
    if (skips_unused && !kernel.uses(parameter.name)) {
      const bool is_threadgroup = parameter.space == AddressSpace::Threadgroup;
      arguments_.push_back({parameter.index, is_threadgroup ? ThreadgroupMemory{0} : Value()});
    } else if (std::optional<Value> value = value_for(parameter, kernel)) {
      arguments_.push_back({parameter.index, std::move(*value)});
    }
  }
  commands.dispatch(kernel, launch, arguments_);
  arguments_.clear();
}

void DispatchState::dispatch(CommandBuffer& commands, const MTL::ComputePipelineState* pipeline,
                             const Launch& launch) {
  if (pipeline == nullptr) {
    fail<BindingError>("a dispatch needs a pipeline; call setComputePipelineState first");
  }
  const Kernel& kernel = impl(pipeline).kernel;
  if (const std::size_t limit = pipeline->maxTotalThreadsPerThreadgroup();
      launch.threadgroup.volume() > limit) {
    fail<LimitError>("kernel '{}' is given {} threads per threadgroup, and its pipeline allows {}",
                     kernel.name(), launch.threadgroup.volume(), limit);
  }
  // Metal checks only the parameters that a kernel touches, and MLX leaves anything in the others.
  // Finding them takes a run of the optimiser, so it waits until a check has failed.
  std::atomic<bool>& skips_unused = impl(pipeline).skips_unused;
  if (!skips_unused) {
    try {
      encode(commands, kernel, launch, false);
      return;
    } catch (const BindingError&) {
      skips_unused = true;
    }
  }
  encode(commands, kernel, launch, true);
}

}  // namespace anymetal::metal_cpp
