#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>

#include "anymetal/pixel_format.h"

namespace anymetal::render {

inline constexpr std::size_t kMaxColors = 8;
inline constexpr std::size_t kMaxSamples = 4;

/// In 16ths of a pixel.
using SamplePositions = std::array<std::array<std::uint8_t, 2>, kMaxSamples>;

/// All that the kernels of a pass are compiled for, besides its pipelines.
struct Target {
  std::array<PixelFormat, kMaxColors> colors = {};
  PixelFormat depth = PixelFormat::Invalid;
  PixelFormat stencil = PixelFormat::Invalid;
  std::uint32_t samples = 1;
  SamplePositions positions = {};
  std::uint32_t tile_width = 32;
  std::uint32_t tile_height = 32;
  std::uint32_t strips = 1;         ///< SIMD groups that share a tile.
  std::uint32_t sample_length = 0;  ///< Of the explicit imageblock.
  std::uint32_t kept_bytes = 0;     ///< Of threadgroup memory.
  bool checks = false;              ///< Whether to follow which samples are defined.
  bool counts = false;

  friend auto operator<=>(const Target&, const Target&) = default;
};

SamplePositions standard_positions(std::uint32_t samples);

/// The planes that one sample of such a colour takes.
std::uint32_t words_of(PixelFormat format);

/// Where things lie in a tile's state; stdlib/detail/stage.h has the order within them.
struct Planes {
  explicit Planes(const Target& target);

  std::array<std::uint32_t, kMaxColors> colors = {};
  std::uint32_t depth = 0;
  std::uint32_t stencil = 0;
  std::uint32_t ids = 0;
  std::uint32_t written =
      0;  ///< Which attachments were; then, twice, which bytes of the imageblock.

  // In words.
  std::uint32_t imageblock = 0;
  std::uint32_t kept = 0;
  std::uint32_t touched = 0;
  std::uint32_t end = 0;
};

}  // namespace anymetal::render
