#pragma once

#include "anymetal/signature.h"
#include "anymetal/texture.h"
#include "runtime/programs/packing.h"

namespace anymetal::runtime {

/// Whether a function may write a texture of this MSL type.
bool may_write(const Type& type);

/// Whether this MSL type has 16-bit components for 32-bit channels. It works, with rounding.
bool is_too_narrow(const Type& type, const FormatInfo& format);

/// Throws BindingError unless a function may have the texture as one of this MSL type.
void check_usage(const Texture& texture, const Type& type, const Place& place);

}  // namespace anymetal::runtime
