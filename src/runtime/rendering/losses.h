#pragma once

#include "runtime/rendering/bound_pass.h"
#include "runtime/rendering/encoder.h"

/// \file
/// Tells a device that finds hazards when the texels of an attachment must not be read.

namespace anymetal::runtime {

/// After the load actions: those that the pass changes, until it stores them.
void forbid_feedback(const BoundPass& pass, const PassEncoder& encoder);

/// Before a store or a resolve: those that it gives an undefined value. Returns whether it may.
bool follow_undrawn(const Framebuffer& framebuffer, const CheckedAttachment& attachment,
                    bool is_resolved, const PassEncoder& encoder);

/// After the store actions: those that it has not stored.
void forbid_discarded(const BoundPass& pass, const PassEncoder& encoder);

}  // namespace anymetal::runtime
