#include "runtime/rendering/losses.h"

#include <algorithm>

#include "runtime/access.h"
#include "runtime/textures/texture.h"

namespace anymetal::runtime {
namespace {

using Role = CheckedAttachment::Role;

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
  if (!(texture.whole ? *texture.whole : texture).stored.is_own ||
      size.x != framebuffer.frame.width || size.y != framebuffer.frame.height) {
    return false;
  }
  const auto aspects =
      std::ranges::count_if(framebuffer.attachments, [&](const CheckedAttachment& each) {
        return each.texture == attachment.texture && each.level == attachment.level &&
               each.slice == attachment.slice && holds(each);
      });
  return aspects == (texture.format.order == FormatInfo::Order::DepthStencil ? 2 : 1);
}

void lose(const Framebuffer& framebuffer, const CheckedAttachment& attachment, bool is_feedback,
          const PassEncoder& encoder) {
  const std::string cause = fmt::format("{} of {}", attachment.name(), framebuffer.name);
  char* kept = reinterpret_cast<char*>(encoder.recording.arena.allocate(cause.size() + 1).data());
  std::copy_n(cause.c_str(), cause.size() + 1, kept);
  const Surface surface = surface_of(attachment.texture, attachment.level, attachment.slice);
  const std::size_t length = surface.image * framebuffer.target.samples * framebuffer.frame.layers;
  encoder.recording.add(
      backend::Fill{.to = encoder.recording.use(surface.texels.view(0, length), Effect::Read),
                    .loss = {is_feedback, kept}});
}

}  // namespace

void forbid_feedback(const BoundPass& pass, const PassEncoder& encoder) {
  for (const CheckedAttachment& attachment : pass.framebuffer.attachments) {
    if (attachment.role != Role::Stencil && is_changed(pass, attachment) &&
        holds_for_all_bytes(pass.framebuffer, attachment,
                            [](const CheckedAttachment&) { return true; })) {
      lose(pass.framebuffer, attachment, true, encoder);
    }
  }
}

void forbid_discarded(const BoundPass& pass, const PassEncoder& encoder) {
  for (const CheckedAttachment& attachment : pass.framebuffer.attachments) {
    if (holds_for_all_bytes(pass.framebuffer, attachment,
                            [](const CheckedAttachment& each) { return !each.stores(); })) {
      lose(pass.framebuffer, attachment, false, encoder);
    }
  }
}

}  // namespace anymetal::runtime
