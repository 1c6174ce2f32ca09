#pragma once

#include <array>
#include <string_view>

#include "ir/kernel.h"

/// \file
/// The functions of `stdlib/detail/stage.h` that stay undefined until `link_stage`.

namespace anymetal::ir {

inline constexpr std::string_view kStageName = "__am_stage";
inline constexpr std::string_view kContextName = "__am_stage_context";
inline constexpr std::string_view kDiscardName = "__am_discard";
inline constexpr std::array kStageCalls = {kStageName, kContextName, kDiscardName};

/// A driver may define this, to hear of each discard and say whether the lane leaves the function.
inline constexpr std::string_view kHelperName = "__am_become_helper";

/// Named metadata of a fragment function that is known to have no raster order group.
inline constexpr std::string_view kUnorderedMark = "am.unordered";

/// Whether the signature shows that it can run only in a render pass.
inline bool needs_render_pass(const Signature& signature) {
  return signature.stage != Stage::Kernel || signature.takes_imageblock;
}

/// Throws Error if it does.
void require_kernel(const Signature& signature);

/// Throws CompileError if the code calls one of the functions above.
void require_linked(const Kernel& kernel);

}  // namespace anymetal::ir
