#pragma once

#include <string>

#include "anymetal/device.h"
#include "anymetal/tensor_file.h"

/// \file
/// Between the images of png_file.h and 2D textures. The codes of an sRGB format stay as they are.

namespace anymetal::cli {

/// Overwrites the texture's first level, which has the image's size. `file` is for messages.
void convert(const HostTensor& image, const Texture& to, const std::string& file);

/// Throws UsageError unless `image_of` takes the texture.
void check_is_image(const Texture& texture, const std::string& name);

/// With 16 bits for a 16-bit Unorm or Uint format, and else 8. A single channel is grey.
HostTensor image_of(const Texture& texture);

}  // namespace anymetal::cli
