#include "runtime/rendering/bound_pass.h"

#include <algorithm>
#include <cmath>

#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/programs/binding.h"
#include "runtime/rendering/draw_state.h"
#include "runtime/rendering/encoded_draws.h"
#include "runtime/textures/texture.h"

namespace anymetal::runtime {
namespace {

namespace records = render::records;

constexpr std::size_t kMostViewports = 16;
constexpr double kFarthestViewport = 32768;
constexpr std::size_t kCounterBytes = 8;

std::string_view format_name(PixelFormat format) {
  return format == PixelFormat::Invalid ? "none" : info_of(format).name;
}

/// Visits a command. Its messages lack the place, which the caller adds.
struct Binder {
  const BoundPass& pass;
  const DeviceState& device;
  Recording& recording;
  BoundCommand& bound;

  void check_device(const Buffer& buffer, std::string_view what) const {
    if (state_of(buffer).device().get() != &device) {
      fail<BindingError>("its {} belongs to another device than the queue", what);
    }
  }

  /// Of words, as indices, attributes and indirect arguments are.
  backend::View use(const Buffer& buffer, std::string_view what, std::size_t alignment) const {
    check_device(buffer, what);
    if (buffer.address() % alignment != 0) {
      fail<BindingError>("its {} starts at offset {}, which must be a multiple of {}", what,
                         buffer.offset(), alignment);
    }
    return recording.use(buffer, Effect::Read);
  }

  const render::Pipeline& take(const RenderPipeline& given, bool is_tile) const {
    if (!given || state_of(given).pipeline.is_tile != is_tile) {
      fail<BindingError>("it needs a pipeline with a {} function", is_tile ? "tile" : "vertex");
    }
    bound.pipeline = Access::shared(given);
    const render::Pipeline& pipeline = bound.pipeline->pipeline;
    if (bound.pipeline->device.get() != &device) {
      fail<BindingError>("the {} belongs to another device than the queue", pipeline.name);
    }
    const render::Target& target = pass.framebuffer.target;
    const auto compare = [&](PixelFormat own, PixelFormat attached, std::string_view what) {
      if (own != attached) {
        fail<BindingError>("the format of {} is {} in the {}, and {} in the pass", what,
                           format_name(own), pipeline.name, format_name(attached));
      }
    };
    for (std::size_t i = 0; i < render::kMaxColors && pipeline.rasterizes; ++i) {
      if (pipeline.colors[i].format != target.colors[i]) {
        compare(pipeline.colors[i].format, target.colors[i], fmt::format("colour {}", i));
      }
    }
    if (!is_tile && pipeline.rasterizes) {
      compare(pipeline.depth, target.depth, "depth");
      compare(pipeline.stencil, target.stencil, "stencil");
    }
    if (pipeline.samples != target.samples && pipeline.rasterizes) {
      fail<BindingError>("the sample count is {} in the {}, and {} in the pass", pipeline.samples,
                         pipeline.name, target.samples);
    }
    if (pipeline.fragment.imageblock_size > target.sample_length) {
      fail<BindingError>(
          "the imageblock has {} bytes for each sample in the {}, and {} in the pass",
          pipeline.fragment.imageblock_size, pipeline.name, target.sample_length);
    }
    return pipeline;
  }

  BoundFunction bind(const Kernel& function, Arguments arguments) const {
    if (!function) {
      if (!arguments.empty()) {
        fail<BindingError>("it has arguments for a fragment function, and its pipeline has none");
      }
      return {};
    }
    const KernelState& kernel = state_of(function);
    const std::span<const backend::Argument> checked = bind_arguments(kernel, arguments, recording);
    BoundFunction result = {{checked.begin(), checked.end()}, known_resources(kernel, arguments)};
    for (const Argument& argument : arguments) {
      const auto* memory = std::get_if<ThreadgroupMemory>(&argument.value.held);
      if (memory == nullptr) {
        continue;
      }
      const Parameter& parameter = *find_parameter(kernel.signature(), argument);
      const std::size_t kept = pass.framebuffer.target.kept_bytes;
      if (memory->offset % 16 != 0 || memory->offset > kept ||
          memory->bytes > kept - memory->offset) {
        fail<BindingError>(
            "'{}' takes {} bytes of threadgroup memory from offset {}; that must be a multiple of "
            "16, and the pass keeps {} bytes",
            parameter.name, memory->bytes, memory->offset, kept);
      }
      result.arguments[&parameter - kernel.signature().parameters.data()] =
          backend::ThreadgroupLength{memory->offset};
    }
    return result;
  }

  backend::Argument attributes_from(const Value& value, std::uint32_t index) const {
    if (const auto* buffer = std::get_if<Buffer>(&value.held)) {
      return use(*buffer, fmt::format("vertex buffer {}", index), sizeof(std::uint32_t));
    }
    std::span<const std::byte> bytes;
    if (const auto* array = std::get_if<HostArray>(&value.held)) {
      bytes = {static_cast<const std::byte*>(array->data), array->length};
    } else if (const auto* given = std::get_if<Bytes>(&value.held)) {
      bytes = given->bytes;
    } else {
      fail<BindingError>("vertex buffer {} takes a buffer or bytes", index);
    }
    if (const std::size_t limit = device.info.limits.inline_bytes; bytes.size() > limit) {
      fail<LimitError>(
          "vertex buffer {} is {} bytes passed by value, and the limit is {}; put them in a buffer",
          index, bytes.size(), limit);
    }
    const std::span<std::byte> copy = recording.arena.allocate(bytes.size());
    std::ranges::copy(bytes, copy.begin());
    return backend::InlineBytes(copy);
  }

  void bind_vertex(const Draw& draw, const render::Pipeline& pipeline) const {
    const auto is_buffer = [](const Argument& argument, std::uint32_t index) {
      return argument.key.name.empty() && argument.key.index == index &&
             !std::holds_alternative<Texture>(argument.value.held) &&
             !std::holds_alternative<Sampler>(argument.value.held);
    };
    std::vector<Argument> own = draw.vertex;
    std::erase_if(own, [&](const Argument& argument) {
      return parameter_for(pipeline.vertex, argument) == nullptr &&
             std::ranges::any_of(pipeline.layouts, [&](const VertexLayout& layout) {
               return is_buffer(argument, layout.buffer);
             });
    });
    bound.vertex = bind(bound.pipeline->descriptor.vertex, own);
    for (const std::uint32_t index : pipeline.attribute_buffers) {
      const auto found = std::ranges::find_if(
          draw.vertex, [&](const Argument& argument) { return is_buffer(argument, index); });
      if (found == draw.vertex.end()) {
        fail<BindingError>("it lacks vertex buffer {}, which attributes are read from", index);
      }
      bound.vertex.arguments.push_back(attributes_from(found->value, index));
    }
  }

  void bind_viewports(const RasterState& raster) const {
    const records::Frame& frame = pass.framebuffer.frame;
    if (std::max(raster.viewports.size(), raster.scissors.size()) > kMostViewports) {
      fail<LimitError>("it has {} viewports and {} scissors, and the limit of each is {}",
                       raster.viewports.size(), raster.scissors.size(), kMostViewports);
    }
    for (std::size_t i = 0; i < std::max<std::size_t>(raster.viewports.size(), 1); ++i) {
      const Viewport view = raster.viewports.empty()
                                ? Viewport{.width = 1.0 * frame.width, .height = 1.0 * frame.height}
                                : raster.viewports[i];
      const auto is_near = [](double value) { return std::abs(value) <= kFarthestViewport; };
      // Shipped programs give OpenGL's depths, from -1 to 1.
      if (!std::ranges::all_of(
              std::array{view.x, view.y, view.width, view.height, view.near, view.far}, is_near)) {
        fail<BindingError>(
            "a viewport is {}x{} at ({}, {}) with depths from {} to {}, and the limit of each is "
            "{}",
            view.width, view.height, view.x, view.y, view.near, view.far, kFarthestViewport);
      }
      const Scissor scissor = i < raster.scissors.size() ? raster.scissors[i]
                                                         : Scissor{0, 0, frame.width, frame.height};
      if (std::uint64_t{scissor.x} + scissor.width > frame.width ||
          std::uint64_t{scissor.y} + scissor.height > frame.height) {
        fail<BindingError>("a scissor of {}x{} at ({}, {}) reaches past the target of {}x{}",
                           scissor.width, scissor.height, scissor.x, scissor.y, frame.width,
                           frame.height);
      }
      bound.viewports.push_back(viewport_of(view, scissor));
    }
    bound.state.viewport_count = bound.viewports.size();
  }

  void bind_range(const Draw& draw) const {
    bound.range = {draw.count, draw.instances, draw.first,
                   static_cast<std::uint32_t>(draw.base_vertex), draw.base_instance};
    bound.indices = draw.indices;
    if (draw.indices) {
      use(draw.indices, "index buffer", bound.state.index_size);
    }
    if (draw.indirect) {
      use(draw.indirect, "indirect buffer", sizeof(std::uint32_t));
      const std::size_t length = (draw.indices ? 5 : 4) * sizeof(std::uint32_t);
      if (draw.indirect.length() < length) {
        fail<BindingError>("its indirect arguments take {} bytes, and their buffer has {}", length,
                           draw.indirect.length());
      }
      bound.indirect = draw.indirect.view(0, length);
      bound.range = {};
    }
  }

  void operator()(const Draw& draw) const {
    const render::Pipeline& pipeline = take(draw.pipeline, false);
    bound.state = state_for(draw, pipeline);
    bind_viewports(draw.raster);
    bind_range(draw);
    bind_vertex(draw, pipeline);
    bound.fragment = bind(bound.pipeline->descriptor.fragment, draw.fragment);
    if (draw.visibility != Visibility::Disabled &&
        (draw.visibility_offset % kCounterBytes != 0 ||
         draw.visibility_offset / kCounterBytes >= pass.visibility.length() / kCounterBytes)) {
      fail<BindingError>(
          "it counts at offset {}; that must be a multiple of {} in the pass's visibility buffer, "
          "which has {} bytes",
          draw.visibility_offset, kCounterBytes, pass.visibility.length());
    }
  }

  /// Gives the bytes that the value borrows a place in the recording.
  void keep(Value& value) const {
    const auto copy = [&](std::span<const std::byte> bytes) {
      const std::span<std::byte> kept = recording.arena.allocate(bytes.size());
      std::ranges::copy(bytes, kept.begin());
      return kept;
    };
    if (auto* given = std::get_if<Bytes>(&value.held)) {
      given->bytes = copy(given->bytes);
    } else if (auto* array = std::get_if<HostArray>(&value.held)) {
      *array = {copy({static_cast<std::byte*>(array->data), array->length}).data(), array->length,
                array->type};
    } else if (auto* list = std::get_if<List>(&value.held)) {
      std::ranges::for_each(list->items, [&](Value& item) { keep(item); });
    } else if (auto* fields = std::get_if<Fields>(&value.held)) {
      std::ranges::for_each(fields->items, [&](Argument& field) { keep(field.value); });
    }
  }

  void operator()(const EncodedDraws& draws) const {
    use(draws.commands, "buffer of commands", sizeof(std::uint64_t));
    if (draws.range) {
      use(draws.range, "range", sizeof(std::uint32_t));
      bound.indirect = draws.range.view(0, 2 * sizeof(std::uint32_t));
    }
    bound.range.first = draws.range ? 0 : draws.first;
    bound.records =
        encoded_draws_in(draws.commands, bound.range.first,
                         draws.range ? encoded_draw_count(draws.commands) : draws.count);
    Draw& inherited = bound.inherited.emplace(draws.inherited);
    for (std::vector<Argument>* arguments : {&inherited.vertex, &inherited.fragment}) {
      std::ranges::for_each(*arguments, [&](Argument& argument) { keep(argument.value); });
    }
  }

  void operator()(const TileDispatch& dispatch) const {
    const render::Pipeline& pipeline = take(dispatch.pipeline, true);
    const render::Target& target = pass.framebuffer.target;
    const Size& threads = dispatch.threads;
    const bool is_kernel = pipeline.fragment.stage == Stage::Kernel;
    if (threads.volume() == 0 || threads.x > target.tile_width || threads.y > target.tile_height ||
        threads.z != 1 || (!is_kernel && threads != Size{target.tile_width, target.tile_height})) {
      fail<BindingError>("it has {}x{}x{} threads for each tile; '{}' takes {}the tile's {}x{}x1",
                         threads.x, threads.y, threads.z, pipeline.fragment.name,
                         is_kernel ? "up to " : "", target.tile_width, target.tile_height);
    }
    bound.threads = threads;
    bound.fragment = bind(bound.pipeline->descriptor.tile, dispatch.arguments);
  }
};

template <typename Bind>
void append(BoundPass& pass, BoundCommand command, Recording& recording, Bind bind) {
  try {
    bind(Binder{pass, pass.device, recording, command});
  } catch (const BindingError& error) {
    refuse_at(pass.place_of(command), "{}", error.what());
  } catch (const LimitError& error) {
    refuse_at<LimitError>(pass.place_of(command), "{}", error.what());
  }
  pass.check_range(command);
  pass.commands.push_back(std::move(command));
}

void use_attachments(const Framebuffer& framebuffer, const DeviceState& device,
                     Recording& recording) {
  for (const CheckedAttachment& attachment : framebuffer.attachments) {
    const auto use = [&](const Texture& texture, Effect effect) {
      if (state_of(texture).device.get() != &device) {
        refuse_at(framebuffer.name, "{} belongs to another device than the queue",
                  attachment.name());
      }
      for (const Buffer& part : state_of(texture).reach) {
        recording.use(part, effect);
      }
    };
    use(attachment.texture, attachment.stores() ? Effect::Write : Effect::Read);
    if (attachment.resolve) {
      use(attachment.resolve, Effect::Write);
    }
  }
}

}  // namespace

BoundPass::BoundPass(const RenderPass& pass, const DeviceState& device, Recording& recording)
    : device(device), framebuffer(pass), visibility(pass.visibility) {
  check_renders(device.info);
  // A processor's vectors take a tile alone. A GPU needs more threads to hide its latency.
  framebuffer.target.strips = device.info.vector_lanes || device.info.finds_hazards
                                  ? 1
                                  : framebuffer.target.tile_height / 4;
  framebuffer.target.checks = device.info.finds_hazards;
  use_attachments(framebuffer, device, recording);
  if (visibility) {
    if (state_of(visibility).device().get() != &device || !visibility.is_writable() ||
        visibility.address() % kCounterBytes != 0) {
      refuse_at(framebuffer.name,
                "its visibility buffer must be writable, of the queue's device and aligned to {}",
                kCounterBytes);
    }
    recording.use(visibility, Effect::Write);
  }
  commands.reserve(pass.commands.size());
  for (const RenderCommand& command : pass.commands) {
    append(*this, {.number = commands.size()}, recording,
           [&](const Binder& binder) { std::visit(binder, command); });
  }
}

void BoundPass::add(BoundCommand numbers, Recording& recording, const std::function<Draw()>& draw) {
  append(*this, std::move(numbers), recording, [&](const Binder& binder) { binder(draw()); });
}

std::string BoundPass::place_of(const BoundCommand& command) const {
  return fmt::format("{}, command {}{}", framebuffer.name, command.number,
                     command.encoded ? fmt::format(", encoded draw {}", *command.encoded) : "");
}

void BoundPass::check_range(const BoundCommand& draw) const {
  const std::uint64_t end = std::uint64_t{draw.range.first} + draw.range.count;
  if (draw.indices && draw.range.count != 0 &&
      end > draw.indices.length() / draw.state.index_size) {
    refuse_at(place_of(draw), "it draws {} indices from index {} on, and its index buffer has {}",
              draw.range.count, draw.range.first, draw.indices.length() / draw.state.index_size);
  }
}

}  // namespace anymetal::runtime
