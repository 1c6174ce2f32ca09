#pragma once

#include "tile/ir/kernel.h"

namespace anymetal::tile::ir {

/// Turns each Matmul into what `simdgroup_matrix` needs: a loop over the depth that copies a piece
/// of each operand to a threadgroup tile and multiplies the two.
void stage_operands(Kernel& kernel);

}  // namespace anymetal::tile::ir
