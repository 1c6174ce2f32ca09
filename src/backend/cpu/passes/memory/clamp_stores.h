#pragma once

#include <llvm/IR/Module.h>

namespace anymetal::backend::cpu {

/// Keeps every write in this address space away from the host's memory, with no branch. An address
/// is taken as a root plus offsets that are known to be narrow. A root outside the arena
/// (host/arena.h) moves to its end, around which nothing is mapped, so the write faults.
///
///     %p = gep %root, zext i32 %i    =>    %safe = %root - usub.sat(%root - first, count)
///     store %v, %p                         store %v, (gep %safe, zext i32 %i)
///
/// Most roots are arguments or the starts of rows, so this costs nothing in an inner loop.
void clamp_stores(llvm::Module& module, unsigned space);

}  // namespace anymetal::backend::cpu
