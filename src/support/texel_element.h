#pragma once

#include <fmt/format.h>

#include <optional>

#include "anymetal/data_type.h"
#include "anymetal/pixel_format.h"

namespace anymetal {

/// How a texel lies in an array, such as a .npy file.
struct TexelElement {
  DataType type = DataType::UInt8;
  std::size_t channels = 1;

  friend bool operator==(const TexelElement&, const TexelElement&) = default;
};

/// Nothing for compressed formats, and for depth with stencil.
inline std::optional<TexelElement> texel_element(const FormatInfo& format) {
  if (format.block != 1 || (format.has_stencil() && format.size != 1)) {
    return std::nullopt;
  }
  using enum FormatInfo::Numbers;
  const bool is_packed = format.bits[0] % 8 != 0;
  const std::size_t bits = is_packed ? 8 * format.size : format.bits[0];
  std::string_view kind = "uint";
  if (format.numbers == Snorm || format.numbers == Sint) {
    kind = "int";
  } else if (format.numbers == Float && !is_packed) {
    kind = "float";
  }
  return TexelElement{data_type_named(fmt::format("{}{}", kind, bits)).value(),
                      8 * format.size / bits};
}

}  // namespace anymetal
