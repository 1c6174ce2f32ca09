#include "runtime/rendering/pass_trace.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/observing/activity.h"
#include "runtime/observing/trace.h"
#include "runtime/textures/texture.h"

namespace anymetal::runtime {
namespace {

namespace records = render::records;
using Json = nlohmann::ordered_json;

constexpr std::size_t kCountWords = std::size_t{records::kCountSlots} * records::kSlotWords;

Allocation* allocation_of(const Texture& texture) {
  return texture && state_of(texture).stored.buffer ? &state_of(state_of(texture).stored.buffer)
                                                    : nullptr;
}

Json describe(const CheckedAttachment& attachment, const Framebuffer& framebuffer) {
  const records::Frame& frame = framebuffer.frame;
  const std::size_t resolved =
      info_of(attachment.aspect.format).size * frame.width * frame.height * frame.layers;
  const std::size_t bytes = resolved * framebuffer.target.samples;
  const TextureState& texture = state_of(attachment.texture);
  const bool loads = attachment.load == LoadAction::Load;
  return {{"name", attachment.name()},
          {"label", texture.label()},
          {"format", texture.format.name},
          {"memory", reinterpret_cast<std::uintptr_t>(allocation_of(attachment.texture))},
          {"part", fmt::format("{} {} {}", attachment.level, attachment.slice,
                               static_cast<int>(attachment.role))},
          {"may_be_shown", attachment.role == CheckedAttachment::Role::Color &&
                               attachment.index == 0 && framebuffer.target.samples == 1},
          {"loaded", loads ? bytes : 0},
          {"stored", attachment.stores() ? bytes : 0},
          {"resolved", attachment.resolves() ? resolved : 0},
          {"saved", (loads ? 0 : bytes) + (attachment.stores() ? 0 : bytes)}};
}

/// The commands that make a renderer shade the opaque draws before them, when more of those follow.
Json interruptions_in(const BoundPass& pass) {
  Json found = Json::array();
  const BoundCommand* first = nullptr;
  for (const BoundCommand& command : pass.commands) {
    if (command.pipeline == nullptr || command.pipeline->pipeline.is_tile) {
      first = nullptr;
    } else if (command.pipeline->pipeline.shading == render::Shading::Ordered) {
      first = first != nullptr ? first : &command;
    } else if (first != nullptr && command.state.writes_depth != 0) {
      found.push_back({{"command", first->number},
                       {"function", first->pipeline->pipeline.fragment.name},
                       {"opaque", command.number}});
      first = nullptr;
    }
  }
  return found;
}

void record(std::string_view category, const std::string& name, const std::string& device,
            double start, const Json& details) {
  trace::rendered(start, category, name, device,
                  details.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace

void begin_trace(const RenderPass& pass) {
  std::vector<const anymetal::Attachment*> all = {&pass.depth, &pass.stencil};
  std::ranges::transform(pass.colors, std::back_inserter(all), [](auto& color) { return &color; });
  for (const anymetal::Attachment* attachment : all) {
    if (Allocation* allocation = allocation_of(attachment->texture)) {
      allocation->awaits_reader = false;
    }
  }
}

void count_on_device(BoundPass& pass, const Device& device) {
  pass.counts = device.buffer(kCountWords * sizeof(std::uint32_t));
  pass.framebuffer.target.counts = true;
  pass.framebuffer.frame.counts = 1;
}

void end_trace(const BoundPass& pass, CommandBuffer& commands, double start) {
  const Framebuffer& framebuffer = pass.framebuffer;
  const render::Target& target = framebuffer.target;
  Json attachments = Json::array();
  std::size_t sample_bytes = target.sample_length;
  for (const CheckedAttachment& attachment : framebuffer.attachments) {
    attachments.push_back(describe(attachment, framebuffer));
    if (attachment.role == CheckedAttachment::Role::Color) {
      sample_bytes += std::size_t{4} * render::words_of(attachment.aspect.format);
    }
    if (Allocation* allocation = allocation_of(attachment.texture)) {
      allocation->awaits_reader = true;
    }
  }
  const std::string name = fmt::format("{} ({}x{})", framebuffer.name, framebuffer.frame.width,
                                       framebuffer.frame.height);
  record("render", name, pass.device.info.name, start,
         {{"commands", pass.commands.size()},
          {"samples", target.samples},
          {"tile", {target.tile_width, target.tile_height}},
          {"sample_bytes", sample_bytes},
          {"tile_bytes", sample_bytes * target.tile_width * target.tile_height * target.samples +
                             target.kept_bytes},
          {"attachments", attachments},
          {"interruptions", interruptions_in(pass)}});
  if (!pass.counts) {
    return;
  }
  std::map<std::uint32_t, std::string> loads;
  for (const CheckedAttachment& attachment : framebuffer.attachments) {
    if (attachment.is_loaded_color()) {
      loads[attachment.index] = attachment.name();
    }
  }
  commands.on_completed([name, loads, counts = pass.counts](const CommandBuffer& /*commands*/) {
    constexpr std::array<const char*, records::kCountKinds> kNames = {
        "vertices", "vertex_words", "primitives", "binned",
        "clipped",  "covered",      "shaded",     "helpers"};
    std::array<std::uint32_t, kCountWords> words = {};
    const backend::View view = view_of(counts);
    view.memory->read(view.offset, std::as_writable_bytes(std::span(words)));
    Json sums;
    for (std::size_t kind = 0; kind < kNames.size(); ++kind) {
      std::uint64_t sum = 0;
      for (std::size_t at = kind; at < words.size(); at += records::kSlotWords) {
        sum += words[at];
      }
      sums[kNames[kind]] = sum;
    }
    for (const auto& [index, attachment] : loads) {
      sums["needs " + attachment] = words[records::kCountKinds + index];
    }
    record("rendered", name, state_of(counts).device()->info.name, now(), sums);
  });
}

}  // namespace anymetal::runtime
