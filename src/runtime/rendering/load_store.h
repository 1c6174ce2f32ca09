#pragma once

#include "runtime/rendering/bound_pass.h"
#include "runtime/rendering/encoder.h"

namespace anymetal::runtime {

/// Encodes the load actions, and returns the state of all tiles.
Buffer begin_tiles(const PassEncoder& encoder, const Framebuffer& framebuffer);

/// Encodes the store actions.
void end_tiles(const PassEncoder& encoder, const BoundPass& pass, const Buffer& tiles);

}  // namespace anymetal::runtime
