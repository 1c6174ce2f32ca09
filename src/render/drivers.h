#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "anymetal/pixel_format.h"
#include "render/pipeline.h"
#include "render/target.h"

/// \file
/// The MSL of the renderer's kernels: files of msl/, after the constants and the lists that a
/// pipeline or a target gives them. Only numbers go into it, never the user's text.

namespace anymetal::render {

struct Driver {
  std::string_view kernel;
  std::string source;
};

Driver restarts_driver();
Driver bin_driver();
Driver visibility_driver(const Target& target);

/// The kernels that a pipeline's function is linked into.
enum class Linked { Vertices, Shade, Ordered, EveryPixel, Tile };

Driver driver_for(Linked kind, const Pipeline& pipeline, const Target& target);

/// The part of a texel that is one attachment.
struct Aspect {
  PixelFormat format = PixelFormat::Invalid;  ///< As if it were alone.
  std::uint32_t texel_bytes = 0;
  std::uint32_t offset = 0;

  /// The same bytes as integers, so that formats of one size share the kernels that only move them.
  Aspect raw() const;

  static Aspect color(PixelFormat format);
  static Aspect depth(PixelFormat format);
  static Aspect stencil(PixelFormat format);
};

/// `kernel` is one of attachment.metal.
Driver attachment_driver(std::string_view kernel, const Aspect& aspect, std::uint32_t samples,
                         bool follows_undrawn);

}  // namespace anymetal::render
