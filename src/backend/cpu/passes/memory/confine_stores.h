#pragma once

#include <llvm/IR/Module.h>

namespace anymetal::backend::cpu {

/// The operand with the memory of this address space that the instruction writes, or null.
llvm::Use* written_by(llvm::Instruction& instruction, unsigned space);

/// Checks every write to device memory against the dispatch's bounds (host/bounds.h).
///
///     store <16 x float> %v, ptr %p    =>    if (%p - window.first < window.count)
///                                              store <16 x float> %v, ptr %p
///                                            else
///                                              anymetal_store(&window, %p, copy of %v, ...)
///
/// Stores of one size from one base share a window, which starts empty. It runs last, so that a
/// whole vector costs one comparison and no other pass has to see through the branches.
void confine_stores(llvm::Module& module);

}  // namespace anymetal::backend::cpu
