#pragma once

#include "backend/graphics.h"
#include "runtime/rendering/bound_pass.h"

namespace anymetal::runtime {

/// The pass for a device that takes it whole. `bound` is the same, checked for that recording.
/// Throws CompileError if the device cannot build one of its pipelines.
backend::Pass native_pass(const RenderPass& pass, BoundPass& bound, Recording& recording);

}  // namespace anymetal::runtime
