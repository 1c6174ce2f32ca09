#include "render/target.h"

#include <utility>

#include "support/rounding.h"

namespace anymetal::render {

SamplePositions standard_positions(std::uint32_t samples) {
  if (samples == 4) {
    return {{{6, 2}, {14, 6}, {2, 10}, {10, 14}}};
  }
  return samples == 2 ? SamplePositions{{{12, 12}, {4, 4}}} : SamplePositions{{{8, 8}}};
}

std::uint32_t words_of(PixelFormat format) {
  return format == PixelFormat::Invalid ? 0 : ceil_div(info_of(format).size, 4);
}

Planes::Planes(const Target& target) {
  constexpr std::uint32_t kBlockWords = 32;
  std::uint32_t planes = 0;
  const auto take = [&](std::uint32_t words) {
    return std::exchange(planes, planes + words * target.samples);
  };
  for (std::size_t i = 0; i < kMaxColors; ++i) {
    colors[i] = take(words_of(target.colors[i]));
  }
  depth = take(target.depth != PixelFormat::Invalid ? 1 : 0);
  stencil = take(target.stencil != PixelFormat::Invalid ? 1 : 0);
  ids = take(1);
  written = take(target.checks ? 3 : target.counts);
  const std::uint32_t pixels = target.tile_width * target.tile_height;
  imageblock = planes * pixels;
  kept = imageblock + pixels * target.samples * target.sample_length / 4;
  touched = kept + round_up(target.kept_bytes, 16) / 4;
  end = round_up(touched + 2 * target.strips, kBlockWords);
}

}  // namespace anymetal::render
