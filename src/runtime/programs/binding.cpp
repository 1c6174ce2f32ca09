#include "runtime/programs/binding.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "anymetal/layout.h"
#include "ir/stages/calls.h"
#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/observing/shader_log.h"
#include "runtime/programs/kernel.h"
#include "runtime/programs/packing.h"
#include "runtime/textures/texture.h"
#include "runtime/textures/usage.h"
#include "support/rounding.h"

namespace anymetal::runtime {
namespace {

constexpr std::size_t kThreadgroupGranule = 16;
constexpr std::size_t kConstantAlignment = 4;
constexpr std::size_t kIndirectLength = 3 * sizeof(std::uint32_t);

/// The scalar type that the memory must hold, if the parameter cares.
std::optional<DataType> required_type(const Parameter& parameter) {
  const Type& type = element_of(parameter.type);
  const bool is_numeric = type.kind == Type::Kind::Scalar || type.kind == Type::Kind::Vector ||
                          type.kind == Type::Kind::Matrix;
  const bool is_byte = type.kind == Type::Kind::Scalar &&
                       (type.scalar == DataType::Int8 || type.scalar == DataType::UInt8);
  return is_numeric && !is_byte ? std::optional(type.scalar) : std::nullopt;
}

void check_elements(const Place& place, const Parameter& parameter, std::optional<DataType> type,
                    std::string_view foreign_type = {}) {
  if (type && parameter.type.name.starts_with("metal::tensor<")) {
    place.refuse("a tensor takes the fields data (a buffer), extents and strides, not {} elements",
                 name_of(*type));
  }
  const std::optional<DataType> required = required_type(parameter);
  if (required && (type ? type != required : !foreign_type.empty())) {
    place.refuse("`{}` needs {} elements, but the argument holds {}; convert it to {}",
                 declaration(parameter), name_of(*required), type ? name_of(*type) : foreign_type,
                 name_of(*required));
  }
}

void check_writable(const Place& place, const Parameter& parameter, std::string_view given) {
  if (parameter.is_writable) {
    place.refuse("`{}` may write, but it is given {}; pass writable memory, or make it const",
                 declaration(parameter), given);
  }
}

/// An empty buffer suits a pointer: a guarded kernel never follows it.
void check_length(const Place& place, const Parameter& parameter, std::size_t length) {
  if (length < parameter.type.size && (length != 0 || parameter.is_reference)) {
    place.refuse("the argument is too short: it has {} bytes, and `{}` needs at least {}", length,
                 declaration(parameter), parameter.type.size);
  }
}

void check_device(const Place& place, const KernelState& kernel, const DeviceState& device,
                  std::string_view what) {
  if (&device != kernel.device().get()) {
    place.refuse("the {} belongs to another device ('{}') than the kernel ('{}')", what,
                 device.info.name, kernel.device()->info.name);
  }
}

void check_device(const Place& place, const KernelState& kernel, const Buffer& buffer) {
  check_device(place, kernel, *state_of(buffer).device(), "buffer");
}

/// Has the recording hold what a value for the parameter refers to.
struct Holder {
  const KernelState& kernel;
  const Parameter& parameter;
  Recording& recording;

  void operator()(const Buffer& buffer, const Place& place) const {
    check_device(place, kernel, buffer);
    recording.use(buffer, Effect::Read, &kernel, &parameter);
  }

  void operator()(const Texture& texture, const Type& type, const Place& place) const {
    const TextureState& state = state_of(texture);
    check_device(place, kernel, *state.device, "texture");
    if (state.device->finds_hazards && is_too_narrow(type, state.format)) {
      recording.warnings.push_back(
          {.kind = "validation",
           .severity = Severity::Warning,
           .message = fmt::format("{}: {} has 16-bit components, which Metal does not specify for "
                                  "the 32-bit channels of {}; use 32-bit components",
                                  place.describe(), type.name, state.format.name),
           .locations = {parameter.location}});
    }
    for (const Buffer& part : state.reach) {
      recording.use(part, may_write(type) ? Effect::Write : Effect::Read, &kernel, &parameter);
    }
    if (state.record) {
      recording.use(state.record, Effect::Read, &kernel, &parameter);
    }
  }

  void pack(const Value& value, const Type& type, const Place& place,
            std::span<std::byte> out) const {
    runtime::pack(value, type, place, out,
                  {std::cref(*this), std::cref(*this), kernel.device().get()});
  }
};

/// Visits a Value to bind it to a parameter at a `[[buffer(n)]]`.
struct Binder {
  const KernelState& kernel;
  const Parameter& parameter;
  const Value& value;
  Recording& recording;
  Place place = place_of(kernel.signature(), parameter);

  backend::Argument operator()(std::nullptr_t) const { return backend::View{}; }

  backend::Argument operator()(const Buffer& buffer) const {
    check_device(place, kernel, buffer);
    check_elements(place, parameter, buffer.type());
    if (!buffer.is_writable()) {
      check_writable(place, parameter, "a read-only buffer");
    }
    check_length(place, parameter, buffer.length());
    const backend::View view = recording.use(
        buffer, parameter.is_writable ? Effect::Write : Effect::Read, &kernel, &parameter);
    const std::size_t alignment =
        std::max(parameter.type.alignment,
                 parameter.space == AddressSpace::Constant ? kConstantAlignment : 1);
    if (buffer.offset() % alignment != 0) {
      place.refuse("the offset {} is misaligned: `{}` needs a multiple of {} bytes",
                   buffer.offset(), declaration(parameter), alignment);
    }
    // Wrapped memory, such as a row of a tensor, may start wherever an element can.
    if (const std::uint64_t address = view.memory->address() + view.offset;
        (address & (parameter.type.alignment - 1)) != 0) {
      place.refuse("the address {:#x} is misaligned: `{}` needs a multiple of {} bytes", address,
                   declaration(parameter), parameter.type.alignment);
    }
    return view;
  }

  std::span<std::byte> by_value(std::size_t length, std::string_view given) const {
    check_writable(place, parameter, given);
    check_length(place, parameter, length);
    if (const std::size_t limit = kernel.device()->info.limits.inline_bytes; length > limit) {
      fail<LimitError>(
          "{}: {} bytes are passed by value, and the limit is {}; put them in a buffer",
          place.describe(), length, limit);
    }
    return recording.arena.allocate(length);
  }

  backend::Argument copy_of(std::span<const std::byte> bytes, std::string_view given) const {
    const std::span<std::byte> copy = by_value(bytes.size(), given);
    std::ranges::copy(bytes, copy.begin());
    return backend::InlineBytes(copy);
  }

  backend::Argument operator()(const Bytes& given) const {
    return copy_of(given.bytes, "bytes by value");
  }

  backend::Argument operator()(const HostArray& array) const {
    check_array(kernel.signature(), parameter, array);
    return copy_of({static_cast<const std::byte*>(array.data), array.length},
                   "a host array, which a command buffer only copies (use a buffer, or `run`)");
  }

  backend::Argument packed(const Type& type) const {
    const std::span<std::byte> bytes = by_value(type.size, "a value");
    std::ranges::fill(bytes, std::byte{0});
    Holder{kernel, parameter, recording}.pack(value, type, place, bytes);
    return backend::InlineBytes(bytes);
  }

  backend::Argument operator()(const List& list) const {
    return parameter.is_reference ? packed(parameter.type)
                                  : packed(array_for(list, parameter.type));
  }

  backend::Argument operator()(ThreadgroupMemory /*length*/) const {
    place.refuse("`{}` takes a buffer or a value, not a threadgroup length",
                 declaration(parameter));
  }

  backend::Argument resource(Type::Kind kind, std::string_view given) const {
    if (parameter.type.kind != kind && parameter.type.scalar != DataType::UInt64) {
      place.refuse("`{}` takes a buffer or a value, not {}", declaration(parameter), given);
    }
    return packed(parameter.type);
  }

  backend::Argument operator()(const Texture& /*texture*/) const {
    return resource(Type::Kind::Texture, "a texture");
  }

  backend::Argument operator()(const Sampler& /*sampler*/) const {
    return resource(Type::Kind::Sampler, "a sampler");
  }

  template <typename NumberOrFields>
  backend::Argument operator()(const NumberOrFields& /*value*/) const {
    return packed(parameter.type);
  }
};

backend::ThreadgroupLength bind_threadgroup(const Signature& signature, const Parameter& parameter,
                                            const Value& value) {
  const Place place = place_of(signature, parameter);
  const auto* length = std::get_if<ThreadgroupMemory>(&value.held);
  if (length == nullptr) {
    place.refuse("`{}` takes only a threadgroup memory length", declaration(parameter));
  }
  if (length->bytes % kThreadgroupGranule != 0) {
    place.refuse("a threadgroup memory length must be a multiple of {} bytes; round {} up to {}",
                 kThreadgroupGranule, length->bytes, round_up(length->bytes, kThreadgroupGranule));
  }
  check_length(place, parameter, length->bytes);
  return {length->bytes};
}

void check_threadgroup_memory(const KernelState& kernel, std::span<const backend::Argument> bound) {
  const std::size_t declared = kernel.signature().static_threadgroup_memory;
  std::size_t total = round_up(declared, kThreadgroupGranule);
  for (const backend::Argument& argument : bound) {
    if (const auto* length = std::get_if<backend::ThreadgroupLength>(&argument)) {
      total += std::min(length->bytes, SIZE_MAX - total);
    }
  }
  if (const std::size_t limit = kernel.device()->info.limits.threadgroup_memory; total > limit) {
    fail<LimitError>(
        "{} would use {} bytes of threadgroup memory ({} of them declared in its source), "
        "and the limit is {}; pass shorter lengths",
        describe_function(kernel.signature()), total, declared, limit);
  }
}

[[noreturn]] void report_missing(const Signature& signature, std::span<const std::byte> is_bound) {
  std::vector<std::string> missing;
  for (std::size_t i = 0; i < is_bound.size(); ++i) {
    const Parameter& parameter = signature.parameters[i];
    if (is_bound[i] == std::byte{0}) {
      missing.push_back(
          fmt::format("{} for '{}' (`{}`)",
                      is_threadgroup(parameter) ? "a threadgroup memory length" : "an argument",
                      parameter.name, declaration(parameter)));
    }
  }
  fail<BindingError>("{} is missing {}", describe_function(signature), fmt::join(missing, " and "));
}

/// Puts ids into those of a texture or sampler parameter. An array may get them one at a time, by
/// consecutive indices, and the rest then stay null.
void bind_ids(const Holder& holder, const Argument& argument, std::span<std::byte> ids,
              bool is_first) {
  const Parameter& parameter = holder.parameter;
  const Place place = place_of(holder.kernel.signature(), parameter);
  if (std::holds_alternative<Bytes>(argument.value.held)) {
    place.refuse("`{}` takes no bytes", declaration(parameter));
  }
  if (parameter.type.kind != Type::Kind::Array || !argument.key.name.empty() ||
      std::holds_alternative<List>(argument.value.held)) {
    if (!is_first) {
      place.refuse("it is given twice");
    }
    holder.pack(argument.value, parameter.type, place, ids);
    return;
  }
  const Type& type = element_of(parameter.type);
  const Place element = {.index = static_cast<std::size_t>(argument.key.index - parameter.index),
                         .parent = &place};
  const std::span<std::byte> id = ids.subspan(element.index * type.size, type.size);
  if (std::ranges::any_of(id, [](std::byte part) { return part != std::byte{0}; })) {
    element.refuse("it is given twice");
  }
  holder.pack(argument.value, type, element, id);
}

backend::View bind_indirect(const KernelState& kernel, const Buffer& buffer, Recording& recording) {
  const Place place = {.kernel = kernel.signature().name, .what = "launch", .name = "indirect"};
  check_device(place, kernel, buffer);
  if (buffer.length() < kIndirectLength || buffer.address() % sizeof(std::uint32_t) != 0) {
    place.refuse(
        "three uint32 counts take {} bytes at a multiple of 4; the buffer has {} at offset {}",
        kIndirectLength, buffer.length(), buffer.offset());
  }
  return recording.use(buffer.view(0, kIndirectLength), Effect::Read);
}

}  // namespace

std::span<const backend::Argument> bind_arguments(const KernelState& kernel, Arguments arguments,
                                                  Recording& recording) {
  static_assert(std::is_trivially_destructible_v<backend::Argument>);
  const Signature& signature = kernel.signature();
  const std::vector<Argument> gathered = gather_fields(signature, arguments);
  const std::size_t count = signature.parameters.size();
  const std::size_t total = kernel.full_signature().parameters.size();
  const std::span<std::byte> room =
      recording.arena.allocate(total * sizeof(backend::Argument) + count);
  auto* const bound = reinterpret_cast<backend::Argument*>(room.data());
  const std::span<std::byte> is_bound = room.last(count);
  std::ranges::fill(is_bound, std::byte{0});
  for (const Argument& argument : gathered.empty() ? arguments : Arguments(gathered)) {
    const Parameter* parameter = find_parameter(signature, argument);
    if (parameter == nullptr) {
      continue;
    }
    const std::size_t position = parameter - signature.parameters.data();
    const bool is_first = std::exchange(is_bound[position], std::byte{1}) == std::byte{0};
    if (takes_ids(*parameter)) {
      if (is_first) {
        const std::span<std::byte> ids = recording.arena.allocate(parameter->type.size);
        std::ranges::fill(ids, std::byte{0});
        new (bound + position) backend::Argument(backend::InlineBytes(ids));
      }
      const auto ids = std::get<backend::InlineBytes>(bound[position]);
      bind_ids({kernel, *parameter, recording}, argument,
               {const_cast<std::byte*>(ids.data()), ids.size()}, is_first);
      continue;
    }
    if (!is_first) {
      place_of(signature, *parameter).refuse("it is given twice");
    }
    new (bound + position)
        backend::Argument(is_threadgroup(*parameter)
                              ? bind_threadgroup(signature, *parameter, argument.value)
                              : std::visit(Binder{kernel, *parameter, argument.value, recording},
                                           argument.value.held));
  }
  if (std::ranges::find(is_bound, std::byte{0}) != is_bound.end()) {
    report_missing(signature, is_bound);
  }
  check_threadgroup_memory(kernel, {bound, count});
  if (total > count) {
    new (bound + count) backend::Argument(bind_log(kernel, recording));
  }
  return {bound, total};
}

std::vector<std::optional<std::uint64_t>> known_resources(const KernelState& kernel,
                                                          Arguments arguments) {
  const Signature& signature = kernel.signature();
  std::vector<std::optional<std::uint64_t>> known(kernel.full_signature().parameters.size());
  for (const Argument& argument : arguments) {
    const auto* texture = std::get_if<Texture>(&argument.value.held);
    const auto* sampler = std::get_if<Sampler>(&argument.value.held);
    const Parameter* parameter = sampler != nullptr || (texture != nullptr && *texture)
                                     ? parameter_for(signature, argument)
                                     : nullptr;
    if (parameter != nullptr && takes_ids(*parameter) &&
        parameter->type.kind != Type::Kind::Array) {
      known[parameter - signature.parameters.data()] =
          sampler != nullptr ? sampler->id() : state_of(*texture).traits;
    }
  }
  return known;
}

void check_array(const Signature& signature, const Parameter& parameter, const HostArray& array) {
  const Place place = place_of(signature, parameter);
  if (takes_ids(parameter)) {
    place.refuse("`{}` takes a {}, not an array; make one of it", declaration(parameter),
                 attribute_of(parameter));
  }
  check_elements(place, parameter, array.type, array.foreign_type);
  if (!array.is_writable) {
    check_writable(place, parameter, "a read-only array");
  }
  if (array.layout != nullptr && element_of(parameter.type).kind == Type::Kind::Struct) {
    try {
      verify_layout(*array.layout, element_of(parameter.type));
    } catch (const BindingError& error) {
      place.refuse("{}", error.what());
    }
  }
}

std::optional<backend::Dispatch> bind(KernelState& kernel, const Launch& launch,
                                      Arguments arguments, Recording& recording) {
  ir::require_kernel(kernel.signature());
  const std::size_t uses = recording.uses.size();
  try {
    backend::Dispatch dispatch = {.arguments = bind_arguments(kernel, arguments, recording)};
    if (const std::optional<backend::Grid> grid = grid_of(launch, kernel.signature().name)) {
      dispatch.grid = *grid;
      if (launch.indirect) {
        dispatch.indirect = bind_indirect(kernel, launch.indirect, recording);
      }
      const backend::Compiler& compiler = kernel.device()->backend->compiler();
      dispatch.pipeline = &pipeline_for(
          kernel.gains_from_known_resources() ? kernel.knowing(known_resources(kernel, arguments))
                                              : kernel,
          launch, *grid,
          compiler.variant_for_arguments(kernel.full_signature(), dispatch.arguments));
      return dispatch;
    }
  } catch (...) {
    recording.uses.resize(uses);
    throw;
  }
  recording.uses.resize(uses);
  return std::nullopt;
}

}  // namespace anymetal::runtime
