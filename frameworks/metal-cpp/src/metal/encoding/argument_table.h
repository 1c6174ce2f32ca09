#pragma once

#include <array>
#include <functional>
#include <vector>

#include "metal/objects.h"

namespace anymetal::metal_cpp {

/// What an encoder or an indirect command has bound for one stage. Its methods throw BindingError
/// or LimitError for a mistake that keeps the work from running.
class ArgumentTable {
 public:
  static constexpr std::size_t kBuffers = Limits().buffers;

  void set_buffer(const MTL::Buffer* buffer, std::size_t offset, std::size_t index);
  void set_offset(std::size_t offset, std::size_t index);
  void set_bytes(const Device& device, const void* bytes, std::size_t length, std::size_t index);
  void set_threadgroup_memory(ThreadgroupMemory memory, std::size_t index);
  void set_textures(const MTL::Texture* const* textures, NS::Range range);
  /// The clamps may be null, for the samplers' own.
  void set_samplers(const MTL::SamplerState* const* samplers, const float* min_lods,
                    const float* max_lods, NS::Range range);

  /// What is bound to the function's parameters, in their order. Bytes are borrowed from the table.
  /// With `skips_unused`, what it never touches is null, and so, once reported, is what is unbound
  /// and can be. Any other parameter that is unbound is left out, for the runtime to name.
  void gather(const Kernel& function, bool skips_unused, std::vector<Argument>& arguments) const;

  /// The buffer at an index, or one with a copy of the bytes there. Empty if it has neither.
  Buffer buffer_at(const Device& device, std::size_t index) const;

  /// Those in all its slots.
  std::vector<Buffer> buffers() const;

 private:
  struct Slot {
    Buffer buffer;
    std::size_t offset = 0;
    bool holds_bytes = false;
    bool holds_null = false;  // On purpose, for a kernel that does not always follow the pointer.
    std::vector<std::byte> bytes;
  };

  std::optional<Value> value_for(const Parameter& parameter, const Kernel& function) const;
  std::optional<Value> stand_in_for(const Parameter& parameter, const Kernel& function) const;
  std::size_t spare_length(const Kernel& function) const;

  std::array<Slot, kBuffers> slots_;
  std::array<ThreadgroupMemory, kBuffers> threadgroup_memory_;
  std::vector<std::optional<Texture>> textures_;  // These two end at the last that has been set.
  std::vector<std::optional<Sampler>> samplers_;
};

/// The index. Throws LimitError unless there is such a slot.
std::size_t slot_index(std::size_t index, std::size_t slots = ArgumentTable::kBuffers);

/// What a parameter that its function never touches is given.
Value unused_value(const Parameter& parameter);

/// A function with an argument for each of its parameters.
struct Call {
  Kernel function;
  std::span<Argument> arguments;
};

/// Runs `encode`. If that throws because of sizes whose meaning is plain, this reports the mistake,
/// gives the arguments the sizes that the runtime takes, and runs it again.
void encode_with_mended_sizes(CommandBuffer& commands, std::span<const Call> calls,
                              const std::function<void()>& encode);

}  // namespace anymetal::metal_cpp
