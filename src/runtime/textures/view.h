#pragma once

#include "anymetal/pixel_format.h"

namespace anymetal::runtime {

/// Whether Metal lets texels of one format be viewed as, or copied to, texels of the other.
bool are_interchangeable(const FormatInfo& a, const FormatInfo& b);

}  // namespace anymetal::runtime
