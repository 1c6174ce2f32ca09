#include "argument_table.h"

#include "metal/textures/texture.h"
#include "support/fail.h"
#include "support/rounding.h"

namespace anymetal::metal_cpp {
namespace {

using Kind = Parameter::Kind;

constexpr std::size_t kMostBytes = Limits().inline_bytes;
constexpr std::size_t kThreadgroupGranule = 16;
constexpr std::size_t kTextures = 128;
constexpr std::size_t kSamplers = 16;

Buffer buffer_of(const Device& device, std::span<const std::byte> bytes, std::size_t length) {
  const Buffer buffer = device.buffer(length);
  buffer.write(bytes);
  return buffer;
}

template <class Resource>
void put(std::vector<std::optional<Resource>>& slots, std::size_t index, Resource resource) {
  slots.resize(std::max(slots.size(), index + 1));
  slots[index] = std::move(resource);
}

/// Programs fill only as much of an array as they use, so the rest of one is null.
template <class Resource>
std::optional<Value> resources_for(const Parameter& parameter,
                                   const std::vector<std::optional<Resource>>& slots) {
  const auto at = [&](std::size_t index) {
    return index < slots.size() ? slots[index] : std::nullopt;
  };
  if (parameter.type.kind != Type::Kind::Array) {
    return at(parameter.index);
  }
  List all;
  for (std::size_t i = 0; i < parameter.type.length; ++i) {
    all.items.emplace_back(at(parameter.index + i).value_or(Resource()));
  }
  return all;
}

void check_offset(const Buffer& buffer, std::size_t offset, std::size_t index) {
  if (buffer && offset >= buffer.length()) {
    tolerate(
        buffer.device(),
        fmt::format("a buffer of {} bytes is bound at index {} from offset {}; the offset must "
                    "lie within it",
                    buffer.length(), index, offset));
  }
}

std::string subject_of(const Kernel& function) {
  return fmt::format("{} '{}'", noun_of(function_type_of(function.signature().stage)),
                     function.name());
}

// Finding out whether it touches the parameter takes a run of the optimiser.
bool is_validated(const Parameter& parameter, const Kernel& function) {
  return is_validating(function.device()) && function.uses(parameter.name);
}

/// A longer stand-in for a buffer that ends within a parameter's first element.
struct Padded {
  Buffer given;
  Buffer copy;
  bool is_writable;
};

/// Returns whether any size changed.
bool mend_sizes(const Call& call, std::vector<Padded>& padded) {
  const std::vector<Parameter>& parameters = call.function.signature().parameters;
  if (call.arguments.size() != parameters.size()) {
    return false;
  }
  const Device device = call.function.device();
  bool changed = false;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    Value& value = call.arguments[i].value;
    const std::size_t size = parameters[i].type.size;
    const auto is_short = [&](std::size_t length) { return length != 0 && length < size; };
    if (auto* memory = std::get_if<ThreadgroupMemory>(&value.held);
        memory != nullptr &&
        (memory->bytes % kThreadgroupGranule != 0 || is_short(memory->bytes))) {
      memory->bytes = round_up(std::max(std::min<std::size_t>(memory->bytes, INT32_MAX), size),
                               kThreadgroupGranule);
    } else if (const auto* given = std::get_if<Bytes>(&value.held);
               given != nullptr && is_short(given->bytes.size())) {
      value = buffer_of(device, given->bytes, size);
    } else if (const auto* buffer = std::get_if<Buffer>(&value.held);
               buffer != nullptr && is_short(buffer->length())) {
      padded.push_back({*buffer, device.buffer(size), parameters[i].is_writable});
      value = padded.back().copy;
    } else {
      continue;
    }
    changed = true;
  }
  return changed;
}

}  // namespace

std::size_t slot_index(std::size_t index, std::size_t slots) {
  if (index >= slots) {
    fail<LimitError>("index {} is past the last of the {} slots", index, slots);
  }
  return index;
}

Value unused_value(const Parameter& parameter) {
  return parameter.space == AddressSpace::Threadgroup ? Value(ThreadgroupMemory())
         : parameter.kind == Kind::Texture            ? Value(Texture())
         : parameter.kind == Kind::Sampler            ? Value(Sampler())
                                                      : Value();
}

void ArgumentTable::set_buffer(const MTL::Buffer* buffer, std::size_t offset, std::size_t index) {
  Slot& slot = slots_[slot_index(index)];
  slot.buffer = buffer != nullptr ? impl(buffer).held : Buffer();
  slot.offset = offset;
  slot.holds_bytes = false;
  slot.holds_null = buffer == nullptr;
  check_offset(slot.buffer, offset, index);
}

void ArgumentTable::set_offset(std::size_t offset, std::size_t index) {
  if (!slots_[slot_index(index)].buffer) {
    fail<BindingError>("setBufferOffset: no buffer is bound at index {}", index);
  }
  slots_[index].offset = offset;
  check_offset(slots_[index].buffer, offset, index);
}

void ArgumentTable::set_bytes(const Device& device, const void* bytes, std::size_t length,
                              std::size_t index) {
  if (bytes == nullptr && length != 0) {
    fail<BindingError>("setBytes is given null for {} bytes at index {}", length, index);
  }
  if (length > kMostBytes) {
    tolerate(
        device,
        fmt::format("setBytes is given {} bytes at index {}, and the limit is {}; use a buffer",
                    length, index, kMostBytes));
  }
  Slot& slot = slots_[slot_index(index)];
  const auto* first = static_cast<const std::byte*>(bytes);
  slot.bytes.assign(first, first + length);
  slot.buffer = {};
  slot.holds_bytes = true;
}

void ArgumentTable::set_threadgroup_memory(ThreadgroupMemory memory, std::size_t index) {
  threadgroup_memory_[slot_index(index)] = memory;
}

void ArgumentTable::set_textures(const MTL::Texture* const* textures, NS::Range range) {
  for (std::size_t i = 0; i < range.length; ++i) {
    put(textures_, slot_index(range.location + i, kTextures), texture_or_none(textures[i]));
  }
}

void ArgumentTable::set_samplers(const MTL::SamplerState* const* samplers, const float* min_lods,
                                 const float* max_lods, NS::Range range) {
  for (std::size_t i = 0; i < range.length; ++i) {
    Sampler sampler = samplers[i] != nullptr ? impl(samplers[i]).held : Sampler();
    if (min_lods != nullptr && max_lods != nullptr) {
      sampler.min_lod = min_lods[i];
      sampler.max_lod = max_lods[i];
    }
    put(samplers_, slot_index(range.location + i, kSamplers), sampler);
  }
}

Buffer ArgumentTable::buffer_at(const Device& device, std::size_t index) const {
  const Slot& slot = slots_[slot_index(index)];
  if (slot.holds_bytes) {
    return buffer_of(device, slot.bytes, slot.bytes.size());
  }
  return slot.buffer ? slot.buffer.at_offset(slot.offset) : Buffer();
}

std::vector<Buffer> ArgumentTable::buffers() const {
  std::vector<Buffer> all;
  for (const Slot& slot : slots_) {
    if (slot.buffer) {
      all.push_back(slot.buffer);
    }
  }
  return all;
}

std::optional<Value> ArgumentTable::value_for(const Parameter& parameter,
                                              const Kernel& function) const {
  if (parameter.kind == Kind::Texture) {
    return resources_for(parameter, textures_);
  }
  if (parameter.kind == Kind::Sampler) {
    return resources_for(parameter, samplers_);
  }
  if (parameter.space == AddressSpace::Threadgroup) {
    const ThreadgroupMemory memory = threadgroup_memory_[slot_index(parameter.index)];
    return memory.bytes != 0 ? std::optional<Value>(memory) : std::nullopt;
  }
  const Slot& slot = slots_[slot_index(parameter.index)];
  if (slot.buffer) {
    return slot.buffer.at_offset(slot.offset);
  }
  if (!slot.holds_bytes) {
    if (slot.holds_null && is_validated(parameter, function)) {
      report_doubt(function.device(),
                   fmt::format("{} may follow '{}', and the buffer at index {} is null, which "
                               "Metal's debug layer may take for a missing one; bind a few bytes",
                               subject_of(function), parameter.name, parameter.index));
    }
    return slot.holds_null ? std::optional<Value>(nullptr) : std::nullopt;
  }
  if (parameter.is_writable && is_validated(parameter, function)) {
    tolerate(function.device(),
             fmt::format("{} may write '{}', and is given read-only bytes at index {}; make it "
                         "const or constant, or bind a buffer",
                         subject_of(function), parameter.name, parameter.index));
  }
  if (parameter.is_writable || slot.bytes.size() > kMostBytes) {
    return buffer_at(function.device(), parameter.index);
  }
  return Bytes{slot.bytes};
}

// A length that is unset does no harm to a kernel that does not touch the memory this time.
// `sanitize` reports one that does; elsewhere it shares what is left.
std::size_t ArgumentTable::spare_length(const Kernel& function) const {
  const DeviceInfo& device = function.device().info();
  std::size_t left = device.finds_hazards ? 0 : device.limits.threadgroup_memory;
  const auto take = [&](std::size_t length) {
    left -= std::min(left, round_up(std::min(length, left), kThreadgroupGranule));
  };
  take(function.signature().static_threadgroup_memory);
  std::size_t unset = 0;
  for (const Parameter& parameter : function.signature().parameters) {
    if (parameter.space == AddressSpace::Threadgroup) {
      take(threadgroup_memory_[parameter.index].bytes);
      unset += threadgroup_memory_[parameter.index].bytes == 0 ? 1 : 0;
    }
  }
  return left / std::max<std::size_t>(unset, 1) / kThreadgroupGranule * kThreadgroupGranule;
}

// On a Mac what is unbound is null, and does no harm to a function that does not follow it.
std::optional<Value> ArgumentTable::stand_in_for(const Parameter& parameter,
                                                 const Kernel& function) const {
  const std::string subject = subject_of(function);
  if (parameter.space == AddressSpace::Threadgroup) {
    tolerate(
        function.device(),
        fmt::format("{} is missing a threadgroup memory length for '{}' at [[threadgroup({})]]",
                    subject, parameter.name, parameter.index));
    return ThreadgroupMemory{spare_length(function)};
  }
  if (parameter.kind == Kind::Buffer && parameter.is_reference) {
    return std::nullopt;
  }
  const bool is_sampler = parameter.kind == Kind::Sampler;
  tolerate(function.device(),
           fmt::format("{} is missing an argument for '{}' at [[{}({})]], which is {} instead",
                       subject, parameter.name,
                       is_sampler                        ? "sampler"
                       : parameter.kind == Kind::Texture ? "texture"
                                                         : "buffer",
                       parameter.index, is_sampler ? "the default one" : "null"));
  return unused_value(parameter);
}

void ArgumentTable::gather(const Kernel& function, bool skips_unused,
                           std::vector<Argument>& arguments) const {
  arguments.clear();
  for (const Parameter& parameter : function.signature().parameters) {
    std::optional<Value> value = skips_unused && !function.uses(parameter.name)
                                     ? unused_value(parameter)
                                     : value_for(parameter, function);
    if (!value && skips_unused) {
      value = stand_in_for(parameter, function);
    }
    if (value) {
      arguments.push_back({parameter.index, std::move(*value)});
    }
  }
}

void encode_with_mended_sizes(CommandBuffer& commands, std::span<const Call> calls,
                              const std::function<void()>& encode) {
  try {
    encode();
  } catch (const BindingError& mistake) {
    std::vector<Padded> padded;
    bool changed = false;
    for (const Call& call : calls) {
      changed |= mend_sizes(call, padded);
    }
    if (!changed) {
      throw;
    }
    tolerate(calls.front().function.device(), mistake.what());
    for (const Padded& part : padded) {
      commands.barrier().copy(part.given, part.copy).barrier();
    }
    encode();
    for (const Padded& part : padded) {
      if (part.is_writable) {
        commands.barrier().copy(part.copy.view(0, part.given.length()), part.given).barrier();
      }
    }
  }
}

}  // namespace anymetal::metal_cpp
