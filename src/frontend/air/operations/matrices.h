#pragma once

#include <llvm/IR/Module.h>

namespace anymetal::frontend::air {

/// In AIR a `simdgroup_matrix` is a `<64 x T>` in every lane, of which a lane uses the first two
/// elements. This makes such values `<2 x T>`, also in the `air.*` calls:
///
///     %m = load <64 x float>, ptr %p            =>    %m = load <2 x float>, ptr %p
///     %x = extractelement <64 x float> %m, 1          %x = extractelement <2 x float> %m, 1
///
/// Variables keep their size, since the offsets into them are already folded.
void narrow_matrices(llvm::Module& module);

}  // namespace anymetal::frontend::air
