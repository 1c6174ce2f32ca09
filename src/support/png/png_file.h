#pragma once

#include <filesystem>
#include <string_view>

#include "anymetal/tensor_file.h"

/// \file
/// An image is height x width x 4 codes of uint8 or uint16, as the file has them: gamma and colour
/// profiles are not applied, and alpha is not premultiplied.

namespace anymetal {

/// Grey, palettes and transparent colours become RGBA. Throws Error, naming the file.
HostTensor read_png(const std::filesystem::path& path);

/// The same from a file's bytes.
HostTensor decode_png(std::string_view bytes, std::string_view name);

void write_png(const std::filesystem::path& path, const HostTensor& image);

}  // namespace anymetal
