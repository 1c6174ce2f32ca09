#pragma once

#include <cstdint>

#include "../../stdlib/detail/texture_layout.h"
#include "anymetal/pixel_format.h"
#include "anymetal/texture.h"

namespace anymetal {

/// The word that tells kernels how to read and write such texels, without `has_levels`.
std::uint64_t traits_of(const FormatInfo& format, const Swizzles& swizzles = kUnswizzled);

}  // namespace anymetal
