#pragma once

#include <string>
#include <vector>

#include "anymetal/render.h"
#include "render/drivers.h"
#include "render/msl/records.h"
#include "render/target.h"
#include "runtime/textures/texture.h"
#include "support/fail.h"

namespace anymetal::runtime {

/// Throws with the place of the mistake before the message.
template <typename Error = BindingError, typename... Parts>
[[noreturn]] void refuse_at(std::string_view place, fmt::format_string<Parts...> format,
                            Parts&&... parts) {
  fail<Error>("{}: {}", place, fmt::format(format, std::forward<Parts>(parts)...));
}

struct CheckedAttachment : anymetal::Attachment {
  enum class Role { Color, Depth, Stencil };

  Role role = Role::Color;
  std::uint32_t index = 0;  ///< Of a colour.
  render::Aspect aspect;

  std::string name() const;
  /// In the renderer's sets of attachments.
  unsigned bit() const;
  Surface surface() const { return surface_of(texture, level, slice); }
  Surface resolved_surface() const { return surface_of(resolve, resolve_level, resolve_slice); }
  bool stores() const {
    return store == StoreAction::Store || store == StoreAction::StoreAndResolve;
  }
  bool is_loaded_color() const { return role == Role::Color && load == LoadAction::Load; }
  bool resolves() const { return store >= StoreAction::Resolve; }
};

/// What a pass renders to, checked.
struct Framebuffer {
  explicit Framebuffer(const RenderPass& pass);

  std::string name;  ///< Of the pass, for messages.
  std::vector<CheckedAttachment> attachments;
  render::Target target;
  render::records::Frame frame = {};
};

}  // namespace anymetal::runtime
