#pragma once

#include <llvm/IR/Function.h>

namespace anymetal::backend::cuda {

/// Restates matrix products in the form that tensor cores run best:
///
/// - Short loops over products are unrolled, since only products in one block can be fused.
/// - An operand that was widened from half or bfloat is multiplied as it was.
/// - An operand that each lane read cell by cell from threadgroup memory becomes a `matrix_load`.
void prepare_matrix_operands(llvm::Function& function, unsigned threads);

}  // namespace anymetal::backend::cuda
