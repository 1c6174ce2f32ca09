#pragma once

#include "backend/apple/arguments.h"
#include "backend/graphics.h"

namespace anymetal::backend::apple {

/// As one render encoder. The command buffer must have no other open.
void encode(MTL::CommandBuffer& commands, const Pass& pass, const Objects& objects);

}  // namespace anymetal::backend::apple
