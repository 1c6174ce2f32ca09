#include "runtime/rendering/encoded_draws.h"

#include <algorithm>

#include "anymetal/device.h"
#include "runtime/access.h"
#include "runtime/memory/allocation.h"
#include "runtime/programs/parameters.h"
#include "runtime/rendering/pipeline.h"
#include "runtime/textures/native.h"

namespace anymetal {
namespace runtime {
namespace {

using Addresses = std::span<const unsigned long, layout::kCommandBuffers>;

/// Of the inherited arguments and the record's buffers, those that the function or its attributes
/// are read from.
std::vector<Argument> arguments_of(const Signature& function,
                                   std::span<const std::uint32_t> attributes, Addresses addresses,
                                   const std::vector<Argument>& inherited,
                                   const Residents& residents) {
  std::vector<Argument> arguments;
  for (std::uint32_t index = 0; index < addresses.size(); ++index) {
    if (addresses[index] != 0 && (parameter_for(function, {index, Bytes()}) != nullptr ||
                                  std::ranges::count(attributes, index) != 0)) {
      arguments.push_back({index, residents.at(addresses[index], fmt::format("buffer {}", index))});
    }
  }
  for (const Argument& argument : inherited) {
    const Parameter* parameter = parameter_for(function, argument);
    const bool has_attributes =
        argument.key.name.empty() && std::ranges::count(attributes, argument.key.index) != 0;
    if (parameter != nullptr
            ? parameter->kind != Parameter::Kind::Buffer || addresses[parameter->index] == 0
            : has_attributes && addresses[argument.key.index] == 0) {
      arguments.push_back(argument);
    }
  }
  return arguments;
}

}  // namespace

Residents::Residents(std::span<const Use> uses) {
  std::vector<Buffer> all;
  for (const Use& use : uses) {
    const std::size_t offset = use.view.offset - use.allocation->base();
    const Buffer buffer =
        Access::make_buffer(use.allocation, offset + use.view.length).view(offset);
    all.push_back(use.view.is_writable ? buffer : buffer.read_only());
  }
  std::ranges::sort(all, {}, &Buffer::address);
  const auto end_of = [](const Buffer& buffer) { return buffer.address() + buffer.length(); };
  for (Buffer& buffer : all) {
    if (buffers_.empty() || end_of(buffer) > end_of(buffers_.back())) {
      buffers_.push_back(std::move(buffer));
    }
  }
}

Buffer Residents::at(std::uint64_t address, std::string_view what) const {
  const auto after = std::ranges::upper_bound(buffers_, address, {}, &Buffer::address);
  if (after == buffers_.begin() || address - after[-1].address() >= after[-1].length()) {
    fail<BindingError>(
        "its {} is at {:#x}, in no buffer that the command buffer uses; declare that with `use`, "
        "or "
        "Metal's useResource, before the pass ends",
        what, address);
  }
  return after[-1].at_offset(address - after[-1].address());
}

Draw draw_of(const layout::DrawRecord& record, const Draw& inherited, const Residents& residents) {
  Draw draw = inherited;
  if (record.pipeline != 0) {
    draw.pipeline = pipeline_with_id(record.pipeline);
  }
  if (!draw.pipeline) {
    fail<BindingError>("it has no pipeline, or one that was released");
  }
  if (record.primitive > static_cast<unsigned>(Primitive::TriangleStrip)) {
    fail<BindingError>("its type of primitive is {}, which is none", record.primitive);
  }
  draw.primitive = static_cast<Primitive>(record.primitive);
  draw.first = record.first;
  draw.count = record.count;
  draw.instances = record.instances;
  draw.base_instance = record.base_instance;
  draw.indices = record.index_size != 0 ? residents.at(record.indices, "index buffer") : Buffer();
  draw.index_type = record.index_size == 2 ? IndexType::UInt16 : IndexType::UInt32;
  draw.base_vertex = static_cast<std::int32_t>(record.base_vertex);
  draw.indirect = {};
  const render::Pipeline& pipeline = state_of(draw.pipeline).pipeline;
  draw.vertex = arguments_of(pipeline.vertex, pipeline.attribute_buffers, record.buffers[0],
                             inherited.vertex, residents);
  draw.fragment =
      arguments_of(pipeline.fragment, {}, record.buffers[1], inherited.fragment, residents);
  return draw;
}

}  // namespace runtime

Buffer encoded_draw_buffer(const Device& device, std::uint32_t count) {
  if (runtime::graphics_of(runtime::state_of(device)) != nullptr) {
    fail(
        "device '{}' passes rendering on to Metal, and takes no draws that a kernel encodes; use "
        "indirect draws",
        device.name());
  }
  const layout::CommandHeader header = {count};
  Buffer commands = device.buffer(sizeof header + count * sizeof(layout::DrawRecord));
  commands.write(bytes_of(header).bytes);
  return commands;
}

std::size_t encoded_draw_count(const Buffer& commands) {
  return commands.length() / sizeof(layout::DrawRecord);
}

Buffer encoded_draws_in(const Buffer& commands, std::uint32_t first, std::uint32_t count) {
  if (std::uint64_t{first} + count > encoded_draw_count(commands)) {
    fail<BindingError>("the range has {} commands from command {} on, and their buffer has {}",
                       count, first, encoded_draw_count(commands));
  }
  return commands.view(sizeof(layout::CommandHeader) + first * sizeof(layout::DrawRecord),
                       count * sizeof(layout::DrawRecord));
}

}  // namespace anymetal
