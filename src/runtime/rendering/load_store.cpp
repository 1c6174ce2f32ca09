#include "runtime/rendering/load_store.h"

#include <algorithm>
#include <bit>

#include "runtime/rendering/drivers.h"
#include "runtime/rendering/losses.h"

namespace anymetal::runtime {
namespace {

using Role = CheckedAttachment::Role;

/// The bits of a float, an int or a uint, as the format takes it.
std::uint32_t bits_of(double value, const FormatInfo& format) {
  if (!format.is_integer()) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  }
  const bool is_signed = format.numbers == FormatInfo::Numbers::Sint;
  const double whole =
      std::fmin(std::fmax(value, is_signed ? INT32_MIN : 0), is_signed ? INT32_MAX : UINT32_MAX);
  return static_cast<std::uint32_t>(static_cast<std::int64_t>(whole));
}

/// What nobody cares for is magenta, or a depth of 0, so that a program that does care shows it.
std::array<double, 4> first_value(const CheckedAttachment& attachment) {
  const bool is_cleared = attachment.load == LoadAction::Clear;
  switch (attachment.role) {
    case Role::Color:
      return is_cleared ? attachment.clear : std::array<double, 4>{1, 0, 1, 1};
    case Role::Depth:
      return {is_cleared ? std::fmin(std::fmax(attachment.clear[0], 0), 1) : 0};
    default:
      return {is_cleared ? std::fmod(attachment.clear[0], 256) : 0};
  }
}

class Mover {
 public:
  Mover(const PassEncoder& encoder, const Framebuffer& framebuffer, Buffer tiles)
      : encoder_(encoder),
        framebuffer_(framebuffer),
        planes_(framebuffer.target),
        tiles_(std::move(tiles)) {}

  /// `surface` has no texels for a kernel that takes none.
  void run(std::string_view kernel, const CheckedAttachment& attachment, const Surface& surface,
           bool follows_undrawn = false) const {
    const render::Target& target = framebuffer_.target;
    const render::records::Frame& frame = framebuffer_.frame;
    const bool converts = kernel == "clear" || kernel == "average";
    const render::Aspect aspect = converts ? attachment.aspect : attachment.aspect.raw();
    const std::array first_planes = {planes_.colors[attachment.index], planes_.depth,
                                     planes_.stencil};
    render::records::Image image = {.image = surface.image,
                                    .row = surface.row,
                                    .tile_width = target.tile_width,
                                    .tile_height = target.tile_height,
                                    .tile_words = planes_.end,
                                    .first_plane = first_planes[static_cast<int>(attachment.role)],
                                    .depth_plane = planes_.depth,
                                    .filter = static_cast<unsigned>(attachment.resolve_filter),
                                    .written_plane = planes_.written,
                                    .bit = attachment.bit()};
    if (attachment.resolve_filter == ResolveFilter::DepthResolved) {
      const auto depth =
          std::ranges::find(framebuffer_.attachments, Role::Depth, &CheckedAttachment::role);
      image.follows_depth = depth != framebuffer_.attachments.end();
      image.filter = image.follows_depth != 0 ? static_cast<unsigned>(depth->resolve_filter) : 0;
    }
    std::ranges::transform(first_value(attachment), image.clear,
                           [&](double value) { return bits_of(value, info_of(aspect.format)); });
    const std::string key =
        fmt::format("{} {} {} {} {} {}", kernel, static_cast<int>(aspect.format),
                    aspect.texel_bytes, aspect.offset, target.samples, follows_undrawn);
    encoder_.dispatch(
        plain_driver(
            encoder_.device, key,
            [&] { return attachment_driver(kernel, aspect, target.samples, follows_undrawn); }),
        {frame.columns, std::uint64_t{frame.rows} * target.tile_height / 4, frame.layers},
        {ir::kLanes},
        {{"frame", bytes_of(frame)},
         {"image", bytes_of(image)},
         {"tiles", tiles_},
         {"texels", surface.texels ? Value(surface.texels.as(std::nullopt)) : nullptr}});
  }

 private:
  const PassEncoder& encoder_;
  const Framebuffer& framebuffer_;
  render::Planes planes_;
  Buffer tiles_;
};

}  // namespace

Buffer begin_tiles(const PassEncoder& encoder, const Framebuffer& framebuffer) {
  const render::records::Frame& frame = framebuffer.frame;
  const render::Target& target = framebuffer.target;
  Buffer tiles = encoder.scratch(PassEncoder::Scratch::Tiles,
                                 sizeof(std::uint32_t) * render::Planes(target).end *
                                     frame.columns * frame.rows * frame.layers);
  encoder.barrier();
  if (target.sample_length != 0 || target.kept_bytes != 0 || target.checks || target.counts) {
    encoder.clear(tiles);
    encoder.barrier();
  }
  const Mover mover(encoder, framebuffer, tiles);
  for (const CheckedAttachment& attachment : framebuffer.attachments) {
    const bool loads = attachment.load == LoadAction::Load;
    mover.run(loads ? "load" : "clear", attachment, loads ? attachment.surface() : Surface());
  }
  return tiles;
}

void end_tiles(const PassEncoder& encoder, const BoundPass& pass, const Buffer& tiles) {
  const Framebuffer& framebuffer = pass.framebuffer;
  const Mover mover(encoder, framebuffer, tiles);
  for (const CheckedAttachment& attachment : framebuffer.attachments) {
    encoder.barrier();
    if (attachment.stores()) {
      mover.run("store", attachment, attachment.surface(),
                follow_undrawn(framebuffer, attachment, false, encoder));
    }
    if (attachment.resolves()) {
      mover.run(attachment.role == Role::Color ? "average" : "pick", attachment,
                attachment.resolved_surface(),
                follow_undrawn(framebuffer, attachment, true, encoder));
    }
    if (pass.counts && attachment.is_loaded_color()) {
      const std::size_t word = render::records::kCountKinds + attachment.index;
      mover.run("find_need", attachment, {pass.counts.view(word * sizeof(std::uint32_t))});
    }
  }
  encoder.barrier();
}

}  // namespace anymetal::runtime
