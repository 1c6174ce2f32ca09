#pragma once

#include <llvm/IR/Instructions.h>

namespace anymetal::backend::sanitize {

/// Before flattening: has each `matmul2d` from memory check that the threadgroup has all the
/// threads of its scope, since their part of the result would otherwise be left out.
void add_scope_checks(llvm::Module& module);

/// Whether the call is what a failed check runs.
bool is_failed_scope_check(const llvm::CallInst& call);

}  // namespace anymetal::backend::sanitize
