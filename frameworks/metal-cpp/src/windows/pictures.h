#pragma once

#include <filesystem>

#include "anymetal/texture.h"

namespace anymetal::metal_cpp {

/// Writes a PNG of what a screen would show. Throws Error if it cannot.
void save_picture(const Texture& picture, bool is_opaque, const std::filesystem::path& path);

}  // namespace anymetal::metal_cpp
