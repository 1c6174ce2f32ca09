#pragma once

#include "tile/kernel.h"

namespace anymetal::tile::ir {

/// Gives each Parallel that has guards a second version without them, behind one test that the
/// whole tile is inside its tensors. The test also covers the run-time strides and origins that
/// decide whether packets are aligned.
void split_interior(Kernel& kernel);

}  // namespace anymetal::tile::ir
