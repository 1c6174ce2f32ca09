#pragma once

#include <llvm/IR/Instructions.h>

namespace anymetal::backend::sanitize {

/// Before flattening: keeps the standard library's `__am_order` a call. The fence that it runs on
/// other devices orders more than the source asked for.
void expose_orderings(llvm::Module& module);

/// Whether the call's one argument is an `Ordering`.
bool is_ordering(const llvm::CallInst& call);

/// Whether it is the renderer's `__am_invoke`, which is exposed in the same way.
bool is_invocation(const llvm::CallInst& call);

/// The same for its `__am_take_duty`.
bool is_change_of_duty(const llvm::CallInst& call);

/// The same for the library's `__am_uniform`.
bool is_demand_for_agreement(const llvm::CallInst& call);

/// The same for the library's `__am_remark`.
bool is_remark(const llvm::CallInst& call);

}  // namespace anymetal::backend::sanitize
