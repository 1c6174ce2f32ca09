#pragma once

#include "tile/ir/kernel.h"

namespace anymetal::tile::ir {

/// Decides which thread holds which element of each fragment, and which does which part of each
/// tile operation. Operations that share a fragment are decided together, so that no element ever
/// has to move between threads; where that is impossible it is the user's error.
void infer_layouts(Kernel& kernel);

}  // namespace anymetal::tile::ir
