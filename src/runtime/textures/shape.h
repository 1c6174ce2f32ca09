#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "anymetal/texture.h"

/// \file
/// What follows from a texture's descriptor alone.

namespace anymetal::runtime {

inline constexpr std::uint32_t kCubeFaces = 6;

bool is_array(TextureType type);
bool is_cube(TextureType type);
bool is_multisampled(TextureType type);

std::uint32_t slices_of(const TextureDescriptor& descriptor);
Size size_at(const TextureDescriptor& descriptor, std::uint32_t level);

/// Such as "640x480", or "8x8x4" if it is deeper than 1.
std::string extents(const Size& size);

/// Throws BindingError or LimitError for a descriptor that Metal refuses.
void check(const TextureDescriptor& descriptor);

/// Where a level lies, in bytes. Its images are as stdlib/detail/texture_layout.h says.
struct LevelLayout {
  std::size_t offset = 0;
  std::size_t row = 0;
  std::size_t image = 0;
  std::size_t length = 0;
};

/// The levels in turn, without gaps in any, for texels or blocks of this format.
std::vector<LevelLayout> dense_levels(const TextureDescriptor& descriptor,
                                      const FormatInfo& format);

}  // namespace anymetal::runtime
