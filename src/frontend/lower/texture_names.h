#pragma once

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <array>
#include <optional>

#include "anymetal/signature.h"

namespace anymetal::frontend {

/// All but the access, from the name of a template such as `depth2d_array`.
inline std::optional<TextureTraits> texture_named(llvm::StringRef name) {
  // In the order of TextureType.
  constexpr std::array<llvm::StringRef, 10> kShapes = {
      "1d",   "1d_array",   "2d", "2d_array",    "2d_ms",
      "cube", "cube_array", "3d", "2d_ms_array", "_buffer"};
  const bool is_depth = name.consume_front("depth");
  const bool is_texture = is_depth || name.consume_front("texture");
  const auto* shape = llvm::find(kShapes, name);
  if (!is_texture || shape == kShapes.end()) {
    return std::nullopt;
  }
  return TextureTraits{.type = static_cast<TextureType>(shape - kShapes.begin()),
                       .is_depth = is_depth};
}

}  // namespace anymetal::frontend
