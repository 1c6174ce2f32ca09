#pragma once

#include <llvm/IR/Module.h>

#include "frontend/lower/reporter.h"

/// \file
/// The steps between what a Clang emits, ours or Apple's, and what ir/kernel.h promises.

namespace anymetal::frontend {

/// The annotation left on each of the user's local variables, before the variable's name.
inline constexpr llvm::StringRef kVariablePrefix = "variable.";

/// Removes every trace of the SPIR target, and turns the annotations on local variables into debug
/// declarations.
void neutralize(llvm::Module& module);

/// Gives internal linkage to every definition but the entry's.
void internalize(llvm::Module& module);

/// Reports indirect calls, and uses of what has no definition or no value that is constant.
void check_calls(const llvm::Module& module, Reporter& reporter);

/// Names global variables as the source does, and returns the bytes of those in threadgroup memory.
std::size_t finish_variables(llvm::Module& module);

/// Whether math modes apply to the instruction. They do not to conversions and comparisons.
bool takes_math_flags(const llvm::Instruction& instruction);

}  // namespace anymetal::frontend
