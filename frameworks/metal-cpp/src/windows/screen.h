#pragma once

#include <chrono>

#include "QuartzCore/QuartzCore.hpp"

/// \file
/// What stands in for a screen: it counts the frames that are on their way, and saves them.

namespace anymetal::metal_cpp::screen {

inline NS::UInteger pixels_in(CGFloat length) {
  return static_cast<NS::UInteger>(length >= 1 ? std::min<CGFloat>(length, UINT32_MAX) : 0);
}

/// Each call must be matched by one of `show`, in either order.
void expect_frame();

/// Saves the texture into `$ANYMETAL_FRAMES_DIR`, if that is set. Null for a frame that failed.
void show(const MTL::Texture* picture, bool is_opaque);

/// Whether every frame that is expected was shown in time.
bool wait_for_frames(std::chrono::milliseconds patience);

/// For a frame that could not be drawn as the program meant.
void lose_frame();
bool has_lost_frames();

}  // namespace anymetal::metal_cpp::screen
