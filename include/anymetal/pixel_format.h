#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "anymetal/export.h"

namespace anymetal {

/// With Metal's values.
enum class PixelFormat {
  Invalid = 0,
#define ANYMETAL_FORMAT(enumerator, name, value, ...) enumerator = (value),
#define ANYMETAL_COMPRESSED ANYMETAL_FORMAT
#include "anymetal/pixel_formats.def"
};

struct FormatInfo {
  enum class Numbers { Unorm, Snorm, Srgb, Float, SharedExponent, Uint, Sint };

  /// What the stored channels are. Stencil is the low byte of its channel.
  enum class Order { RGBA, BGRA, ABGR, A, Depth, Stencil, DepthStencil, XStencil };

  PixelFormat format = PixelFormat::Invalid;
  std::string_view name;  ///< As Swift spells it, such as "rgba8Unorm".
  Numbers numbers = Numbers::Unorm;
  Order order = Order::RGBA;
  std::array<std::uint8_t, 4> bits = {};       ///< Of each stored channel, from the lowest bit on.
  std::size_t size = 0;                        ///< Bytes of a texel, or of a compressed block.
  std::uint32_t block = 1;                     ///< Texels along each side of a block.
  PixelFormat decoded = PixelFormat::Invalid;  ///< What kernels read; itself unless compressed.

  bool is_integer() const { return numbers >= Numbers::Uint; }
  bool is_color() const { return order < Order::Depth; }
  bool has_depth() const { return order == Order::Depth || order == Order::DepthStencil; }
  bool has_stencil() const { return order >= Order::Stencil; }
};

ANYMETAL_API std::span<const FormatInfo> pixel_formats();

/// Throws Error for a value that is none of those.
ANYMETAL_API const FormatInfo& info_of(PixelFormat format);

ANYMETAL_API std::optional<PixelFormat> pixel_format_named(std::string_view name);

}  // namespace anymetal
