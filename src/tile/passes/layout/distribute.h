#pragma once

#include "tile/ir/kernel.h"

namespace anymetal::tile::ir {

/// Turns each Parallel into the loops of one thread over its own slots and runs, and fragments into
/// that thread's registers. After this only what MSL has is left.
void distribute(Kernel& kernel);

}  // namespace anymetal::tile::ir
