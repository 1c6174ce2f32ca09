#pragma once

#include "tile/ir/kernel.h"

namespace anymetal::tile::ir {

/// Marks the fragments that a Matmul accumulates in as cooperative tensors. Only the device knows
/// which thread holds which of their elements, so this refuses every use that needs a layout.
void find_cooperative(Kernel& kernel);

}  // namespace anymetal::tile::ir
