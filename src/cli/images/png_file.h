#pragma once

#include <filesystem>

#include "anymetal/tensor_file.h"

/// \file
/// An image is height x width x 4 codes of uint8 or uint16, as the file has them: gamma and colour
/// profiles are not applied, and alpha is not premultiplied.

namespace anymetal::cli {

/// Grey, palettes and transparent colours become RGBA. Throws Error, naming the file.
HostTensor read_png(const std::filesystem::path& path);

void write_png(const std::filesystem::path& path, const HostTensor& image);

}  // namespace anymetal::cli
