#pragma once

#include <llvm/IR/Module.h>

namespace anymetal::frontend::air {

/// Removes what Apple's compiler tells its own back end: the target, alias rules, assumptions and
/// attributes. They rest on its idea of threads and of undefined values, which is not ours. Fast
/// math is cut down to what ir/kernel.h allows. Line tables and hints on loops stay.
void clean(llvm::Module& module);

}  // namespace anymetal::frontend::air
