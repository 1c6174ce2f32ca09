#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "anymetal/queue.h"
#include "runtime/rendering/bound_pass.h"

/// \file
/// What the profiler learns of a pass. These counts are the same on any tile renderer.

namespace anymetal::runtime {

/// Before anything of the pass is bound: what happens to its attachments from here on is its own
/// doing, and no reading of what an earlier pass stored.
void begin_trace(const RenderPass& pass);

/// Gives the pass a buffer for the counts of its kernels.
void count_on_device(BoundPass& pass, const Device& device);

/// Records the pass, and has its counts follow when the command buffer has completed.
void end_trace(const BoundPass& pass, CommandBuffer& commands, double start);

}  // namespace anymetal::runtime
