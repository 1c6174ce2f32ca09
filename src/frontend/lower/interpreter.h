#pragma once

#include <llvm/IR/GlobalVariable.h>
#include <llvm/IR/Instructions.h>

#include <vector>

namespace anymetal::frontend {

/// Why an initialiser did not run to its end.
struct Obstacle {
  /// The variable without a value that it read, or null if it did something that cannot be folded.
  llvm::GlobalVariable* unset = nullptr;
  const llvm::Instruction* instruction = nullptr;
};

/// Runs the initialiser of a program-scope variable at compile time. What it writes becomes
/// constant; if it meets an obstacle, nothing changes. LLVM's own evaluator knows neither loops nor
/// `memcpy`.
///
/// A variable in the constant space has a value once it is marked constant and has an initialiser.
std::optional<Obstacle> fold_initializer(llvm::Function& initializer);

/// If the load reads a variable whose initialiser divided by zero, makes its value depend on such a
/// division, which changes no bit of it and which the sanitizer can see.
void keep_division_by_zero(llvm::LoadInst& load);

/// Makes the variable a constant that holds these bytes.
void set_bytes(llvm::GlobalVariable& variable, llvm::ArrayRef<std::uint8_t> bytes);

}  // namespace anymetal::frontend
