#include "runtime/rendering/framebuffer.h"

#include <algorithm>
#include <cmath>

#include "runtime/access.h"
#include "runtime/rendering/pipeline.h"
#include "runtime/textures/texture.h"
#include "support/rounding.h"

namespace anymetal {
namespace runtime {
namespace {

using Role = CheckedAttachment::Role;

constexpr std::uint32_t kMostPixels = 16384;
constexpr std::uint32_t kMostLayers = 2048;
constexpr std::size_t kMostExplicitBytes = 64;
constexpr std::size_t kTileMemory = 32 << 10;
constexpr std::size_t kImplicitTileMemory = 128 << 10;

void check_part(const std::string& place, const Texture& texture, std::uint32_t level,
                std::uint32_t slice, std::uint32_t layers) {
  const TextureDescriptor& descriptor = texture.descriptor();
  const auto what = [&] { return state_of(texture).describe(); };
  if (!descriptor.usage.render) {
    refuse_at(place, "{} lacks the usage for a render target", what());
  }
  if (descriptor.type < TextureType::D2 || descriptor.type == TextureType::Buffer ||
      descriptor.swizzles != kUnswizzled) {
    refuse_at(place, "{} cannot be rendered to, since it is swizzled or has no height", what());
  }
  if (level >= descriptor.levels) {
    refuse_at(place, "the level is {}, and {} has {}", level, what(), descriptor.levels);
  }
  const std::uint64_t slices =
      descriptor.type == TextureType::D3 ? texture.size(level).z : texture.slices();
  if (std::uint64_t{slice} + layers > slices) {
    refuse_at(place, "it needs slice {}, and {} has {}", std::uint64_t{slice} + layers - 1, what(),
              slices);
  }
}

render::Aspect aspect_of(const std::string& place, const CheckedAttachment& attachment) {
  const FormatInfo& format = state_of(attachment.texture).format;
  switch (attachment.role) {
    case Role::Color:
      if (format.is_color() && format.block == 1 && format.order != FormatInfo::Order::A) {
        return render::Aspect::color(format.format);
      }
      break;
    case Role::Depth:
      if (format.has_depth()) {
        return render::Aspect::depth(format.format);
      }
      break;
    case Role::Stencil:
      if (format.has_stencil()) {
        return render::Aspect::stencil(format.format);
      }
  }
  refuse_at(place, "the format {} cannot serve as one", format.name);
}

void check_actions(const std::string& place, const CheckedAttachment& attachment,
                   std::uint32_t layers) {
  const TextureState& texture = state_of(attachment.texture);
  if (texture.descriptor.is_memoryless &&
      (attachment.load == LoadAction::Load || attachment.stores())) {
    refuse_at(place, "{} is memoryless, so it cannot be {}; use the action dontCare",
              texture.describe(), attachment.stores() ? "stored" : "loaded");
  }
  if (attachment.resolves() != static_cast<bool>(attachment.resolve)) {
    refuse_at(place, "{}",
              attachment.resolves()
                  ? "its store action resolves, and it has no resolve texture"
                  : "it has a resolve texture, and its store action does not resolve");
  }
  if (!attachment.resolves()) {
    return;
  }
  check_part(place, attachment.resolve, attachment.resolve_level, attachment.resolve_slice, layers);
  const TextureState& resolved = state_of(attachment.resolve);
  if (texture.descriptor.samples == 1 || resolved.descriptor.samples != 1 ||
      resolved.descriptor.is_memoryless ||
      resolved.descriptor.format != texture.descriptor.format) {
    refuse_at(
        place,
        "{} cannot resolve to {}: several samples become one, in memory and in the same format",
        texture.describe(), resolved.describe());
  }
  if (attachment.role == Role::Color && texture.format.is_integer()) {
    refuse_at(place, "the format {} holds integers, which cannot be resolved", texture.format.name);
  }
}

void set_size(Framebuffer& framebuffer, const RenderPass& pass) {
  Size size = {kMostPixels, kMostPixels};
  const auto shrink = [&](const Texture& texture, std::uint32_t level) {
    size = {std::min(size.x, texture.size(level).x), std::min(size.y, texture.size(level).y)};
  };
  for (const CheckedAttachment& attachment : framebuffer.attachments) {
    shrink(attachment.texture, attachment.level);
    if (attachment.resolve) {
      shrink(attachment.resolve, attachment.resolve_level);
    }
  }
  if (framebuffer.attachments.empty() && (pass.width == 0 || pass.height == 0)) {
    refuse_at(framebuffer.name, "it has no attachment, so it needs a width and a height");
  }
  if (pass.width > size.x || pass.height > size.y) {
    refuse_at(framebuffer.name, "its size is {}x{}, and its attachments allow {}x{}", pass.width,
              pass.height, size.x, size.y);
  }
  framebuffer.frame.width = pass.width != 0 ? pass.width : size.x;
  framebuffer.frame.height = pass.height != 0 ? pass.height : size.y;
}

void set_samples(Framebuffer& framebuffer, const RenderPass& pass) {
  const auto& attachments = framebuffer.attachments;
  const std::uint32_t samples = attachments.empty() ? std::max(pass.samples, 1U)
                                                    : attachments[0].texture.descriptor().samples;
  for (const CheckedAttachment& attachment : attachments) {
    if (const std::uint32_t own = attachment.texture.descriptor().samples; own != samples) {
      refuse_at(framebuffer.name, "the sample count of {} is {}, and that of {} is {}",
                attachments[0].name(), samples, attachment.name(), own);
    }
  }
  if (samples != 1 && samples != 2 && samples != 4) {
    refuse_at(framebuffer.name, "the sample count is {}; it must be 1, 2 or 4", samples);
  }
  framebuffer.target.samples = samples;
  framebuffer.target.positions = render::standard_positions(samples);
  if (!pass.sample_positions.empty() && pass.sample_positions.size() != samples) {
    refuse_at(framebuffer.name, "it has {} sample positions for {} samples",
              pass.sample_positions.size(), samples);
  }
  for (std::size_t i = 0; i < 2 * pass.sample_positions.size(); ++i) {
    const float position = pass.sample_positions[i / 2][i % 2];
    if (!(position >= 0 && position < 1)) {
      refuse_at(framebuffer.name, "a sample lies at {}; positions are from 0 to below 1", position);
    }
    framebuffer.target.positions[i / 2][i % 2] = std::min(std::lround(position * 16), 15L);
  }
}

struct PipelineOf {
  const RenderPipeline& operator()(const EncodedDraws& draws) const {
    return draws.inherited.pipeline;
  }
  const RenderPipeline& operator()(const auto& command) const { return command.pipeline; }
};

/// The explicit imageblock that the pass's pipelines share.
std::size_t explicit_length(const std::string& name, const RenderPass& pass) {
  std::size_t length = 0;
  for (const RenderCommand& command : pass.commands) {
    const RenderPipeline& pipeline = std::visit(PipelineOf(), command);
    length = std::max(length, pipeline ? state_of(pipeline).pipeline.fragment.imageblock_size : 0);
  }
  if (length > kMostExplicitBytes) {
    refuse_at<LimitError>(name, "an imageblock has {} bytes for each sample, and the limit is {}",
                          length, kMostExplicitBytes);
  }
  if (pass.imageblock_sample_length != 0 && pass.imageblock_sample_length < length) {
    refuse_at(name, "its imageblock has {} bytes for each sample, and a pipeline needs {}",
              pass.imageblock_sample_length, length);
  }
  return length;
}

void set_tiles(Framebuffer& framebuffer, const RenderPass& pass) {
  render::Target& target = framebuffer.target;
  std::size_t implicit = 0;
  for (const PixelFormat format : target.colors) {
    implicit += std::size_t{4} * render::words_of(format);
  }
  const std::size_t length = explicit_length(framebuffer.name, pass);
  const auto samples_in = [&](const Size& tile) { return tile.volume() * target.samples; };
  const auto fits = [&](const Size& tile, std::size_t bytes) {
    return samples_in(tile) <= 2048 && samples_in(tile) * implicit <= kImplicitTileMemory &&
           pass.threadgroup_memory <= kTileMemory &&
           samples_in(tile) * bytes <= kTileMemory - pass.threadgroup_memory;
  };
  constexpr std::array kSizes = {Size{32, 32}, Size{32, 16}, Size{16, 16}};
  Size tile = {pass.tile_width, pass.tile_height};
  if (tile.x == 0 && tile.y == 0) {
    tile = *std::ranges::find_if(kSizes.begin(), kSizes.end() - 1, [&](const Size& size) {
      return fits(size, std::max(length, std::min(pass.imageblock_sample_length, kTileMemory)));
    });
  } else if (std::ranges::find(kSizes, tile) == kSizes.end()) {
    refuse_at(framebuffer.name, "its tiles are {}x{}; they can be 32x32, 32x16 or 16x16", tile.x,
              tile.y);
  }
  if (!fits(tile, length)) {
    refuse_at<LimitError>(
        framebuffer.name,
        "a tile of {}x{} with {} samples has {} bytes of explicit imageblock and {} of threadgroup "
        "memory; the limits are 2048 samples and {} bytes together",
        tile.x, tile.y, samples_in(tile), samples_in(tile) * length, pass.threadgroup_memory,
        kTileMemory);
  }
  target.tile_width = tile.x;
  target.tile_height = tile.y;
  target.sample_length = round_up(length, 4);
  target.kept_bytes = round_up(pass.threadgroup_memory, 16);
  framebuffer.frame.columns = ceil_div(framebuffer.frame.width, tile.x);
  framebuffer.frame.rows = ceil_div(framebuffer.frame.height, tile.y);
}

}  // namespace

unsigned CheckedAttachment::bit() const {
  const std::array<unsigned, 3> bits = {1U << index, render::records::kDepthBit,
                                        render::records::kStencilBit};
  return bits[static_cast<int>(role)];
}

std::string CheckedAttachment::name() const {
  if (role == Role::Color) {
    return fmt::format("colour attachment {}", index);
  }
  return role == Role::Depth ? "the depth attachment" : "the stencil attachment";
}

Framebuffer::Framebuffer(const RenderPass& pass)
    : name(pass.label.empty() ? "render pass" : fmt::format("render pass '{}'", pass.label)) {
  if (pass.colors.size() > render::kMaxColors || pass.layers > kMostLayers) {
    refuse_at<LimitError>(name, "it has {} colours and {} layers, and the limits are {} and {}",
                          pass.colors.size(), pass.layers, render::kMaxColors, kMostLayers);
  }
  frame.layers = std::max(pass.layers, 1U);
  frame.undefined = render::records::kImageblockBit;
  const auto add = [&](const anymetal::Attachment& given, Role role, std::uint32_t index,
                       PixelFormat& format) {
    if (!given.texture) {
      return;
    }
    CheckedAttachment attachment = {given, role, index};
    const std::string place = fmt::format("{}, {}", name, attachment.name());
    check_part(place, given.texture, given.level, given.slice, frame.layers);
    attachment.aspect = aspect_of(place, attachment);
    check_actions(place, attachment, frame.layers);
    for (const CheckedAttachment& other : attachments) {
      if (role == Role::Color && other.texture == given.texture && other.level == given.level &&
          std::max(other.slice, given.slice) < std::min(other.slice, given.slice) + frame.layers) {
        refuse_at(place, "it is the same part of a texture as {}", other.name());
      }
    }
    if (given.load == LoadAction::DontCare) {
      frame.undefined |= attachment.bit();
    }
    format = given.texture.descriptor().format;
    attachments.push_back(std::move(attachment));
  };
  for (std::uint32_t i = 0; i < pass.colors.size(); ++i) {
    add(pass.colors[i], Role::Color, i, target.colors[i]);
  }
  add(pass.depth, Role::Depth, 0, target.depth);
  add(pass.stencil, Role::Stencil, 0, target.stencil);
  set_size(*this, pass);
  set_samples(*this, pass);
  set_tiles(*this, pass);
}

}  // namespace runtime

Size tile_size_of(const RenderPass& pass) {
  const render::Target target = runtime::Framebuffer(pass).target;
  return {target.tile_width, target.tile_height};
}

}  // namespace anymetal
