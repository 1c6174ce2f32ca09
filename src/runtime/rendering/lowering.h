#pragma once

#include "runtime/rendering/bound_pass.h"
#include "runtime/rendering/encoder.h"

namespace anymetal::runtime {

/// Encodes the dispatches of a pass whose draws all have their ranges, compiling what they need.
void lower(const BoundPass& pass, const PassEncoder& encoder);

}  // namespace anymetal::runtime
