#include "runtime/rendering/losses.h"

#include <algorithm>

#include "runtime/access.h"
#include "runtime/textures/texture.h"

namespace anymetal::runtime {
namespace {

using Role = CheckedAttachment::Role;
using Kind = backend::Loss::Kind;

/// Otherwise they lie in a buffer or a heap, where the host's writes are not seen.
bool has_own_texels(const Texture& given) {
  const TextureState& texture = state_of(given);
  return (texture.whole ? *texture.whole : texture).stored.is_own;
}

/// A depth that is only tested may be sampled meanwhile.
bool is_changed(const BoundPass& pass, const CheckedAttachment& attachment) {
  return attachment.role == Role::Color || attachment.load != LoadAction::Load ||
         std::ranges::any_of(pass.commands, [](const BoundCommand& command) {
           return command.state.writes_depth != 0;
         });
}

/// Whether the attachment stands for all bytes of its slices, and all of those have the property.
template <typename Property>
bool holds_for_all_bytes(const Framebuffer& framebuffer, const CheckedAttachment& attachment,
                         Property holds) {
  const TextureState& texture = state_of(attachment.texture);
  const Size size = attachment.texture.size(attachment.level);
  if (!has_own_texels(attachment.texture) || size.x != framebuffer.frame.width ||
      size.y != framebuffer.frame.height) {
    return false;
  }
  const auto aspects =
      std::ranges::count_if(framebuffer.attachments, [&](const CheckedAttachment& each) {
        return each.texture == attachment.texture && each.level == attachment.level &&
               each.slice == attachment.slice && holds(each);
      });
  return aspects == (texture.format.order == FormatInfo::Order::DepthStencil ? 2 : 1);
}

void lose(const Framebuffer& framebuffer, const CheckedAttachment& attachment, Kind kind,
          const PassEncoder& encoder, bool is_resolved = false) {
  constexpr std::array kReasons = {", with the store action dontCare", "",
                                   ", and not drawn after the load action dontCare"};
  const std::string cause = fmt::format("{} of {}{}", attachment.name(), framebuffer.name,
                                        kReasons[static_cast<int>(kind)]);
  char* kept = reinterpret_cast<char*>(encoder.recording.arena.allocate(cause.size() + 1).data());
  std::copy_n(cause.c_str(), cause.size() + 1, kept);
  const Surface surface = is_resolved ? attachment.resolved_surface() : attachment.surface();
  const std::size_t length =
      surface.image * (is_resolved ? 1 : framebuffer.target.samples) * framebuffer.frame.layers;
  encoder.recording.add(
      backend::Fill{.to = encoder.recording.use(surface.texels.view(0, length), Effect::Read),
                    .loss = {kind, kept}});
}

}  // namespace

void forbid_feedback(const BoundPass& pass, const PassEncoder& encoder) {
  for (const CheckedAttachment& attachment : pass.framebuffer.attachments) {
    if (attachment.role != Role::Stencil && is_changed(pass, attachment) &&
        holds_for_all_bytes(pass.framebuffer, attachment,
                            [](const CheckedAttachment&) { return true; })) {
      lose(pass.framebuffer, attachment, Kind::Feedback, encoder);
    }
  }
}

bool follow_undrawn(const Framebuffer& framebuffer, const CheckedAttachment& attachment,
                    bool is_resolved, const PassEncoder& encoder) {
  const Texture& texture = is_resolved ? attachment.resolve : attachment.texture;
  const bool follows = framebuffer.target.checks && attachment.load == LoadAction::DontCare &&
                       has_own_texels(texture) &&
                       state_of(texture).format.order != FormatInfo::Order::DepthStencil;
  if (follows) {
    lose(framebuffer, attachment, Kind::Undrawn, encoder, is_resolved);
  }
  return follows;
}

void forbid_discarded(const BoundPass& pass, const PassEncoder& encoder) {
  for (const CheckedAttachment& attachment : pass.framebuffer.attachments) {
    if (holds_for_all_bytes(pass.framebuffer, attachment,
                            [](const CheckedAttachment& each) { return !each.stores(); })) {
      lose(pass.framebuffer, attachment, Kind::Discarded, encoder);
    }
  }
}

}  // namespace anymetal::runtime
