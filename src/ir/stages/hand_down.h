#pragma once

#include <llvm/IR/Instructions.h>

namespace anymetal::ir {

/// The calls of a function, which need not have a body. A call may have another type than it.
llvm::SmallVector<llvm::CallInst*> direct_calls_of(llvm::Function& function);

/// Replaces `source`, a declaration without parameters, by a new parameter of the entry and of each
/// function on the way to a call of it. The entry's stands at `position`, and the others' last.
/// Returns the entry, which is a new function.
llvm::Function* hand_down(llvm::Function& source, unsigned position);

}  // namespace anymetal::ir
