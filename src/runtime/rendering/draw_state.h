#pragma once

#include "anymetal/render.h"
#include "render/msl/records.h"
#include "render/pipeline.h"

/// \file
/// A draw's fixed state, as the renderer's kernels read it.

namespace anymetal::runtime {

render::records::Piece state_for(const Draw& draw, const render::Pipeline& pipeline);

render::records::Viewport viewport_of(const Viewport& view, const Scissor& scissor);

}  // namespace anymetal::runtime
