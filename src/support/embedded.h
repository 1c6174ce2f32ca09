#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace anymetal {

/// A text file compiled into the library by CMake's `anymetal_embed`.
struct EmbeddedFile {
  std::string_view name;
  std::string_view text;  ///< Followed by a NUL byte.
};

/// The headers under stdlib/.
std::span<const EmbeddedFile> stdlib_files();

/// The .metal files in src/runtime/textures/.
std::span<const EmbeddedFile> texture_files();

/// The .metal files in src/kernels/.
std::span<const EmbeddedFile> kernels_files();

/// The files in src/render/msl/.
std::span<const EmbeddedFile> render_files();

/// The .metal files in src/array/.
std::span<const EmbeddedFile> array_files();

/// The .metal files in src/stark/.
std::span<const EmbeddedFile> stark_files();

/// The .metal files in src/nn/.
std::span<const EmbeddedFile> nn_files();

}  // namespace anymetal
