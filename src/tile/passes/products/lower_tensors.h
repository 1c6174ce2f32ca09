#pragma once

#include "tile/ir/kernel.h"

namespace anymetal::tile::ir {

/// Turns each Matmul into one `matmul2d`, and each other use of its cooperative tensor into a
/// loop over the elements that the thread happens to hold.
void lower_tensors(Kernel& kernel);

}  // namespace anymetal::tile::ir
