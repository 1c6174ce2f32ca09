#pragma once

#include <llvm/IR/Module.h>

#include "frontend/lower/reporter.h"

/// \file
/// Kernel IR has no indirect calls. A function that is passed another by name is copied for it.
/// Any other function pointer becomes a number (support/function_table.h), and a call through one a
/// switch over the functions of its type whose address is taken or that the host has linked:
///
///                            switch (f) {
///     y = f(x);       =>       case 2: y = twice(x); break;
///                              case 4: y = square(x); break;
///                              default: fail();
///                            }

namespace anymetal::frontend {

/// Comes after the program-scope initialisers are folded, and before recursion is unrolled. May
/// declare kFailName (failure.h).
void lower_function_pointers(llvm::Module& module, llvm::ArrayRef<llvm::Function*> linked,
                             Reporter& reporter);

}  // namespace anymetal::frontend
