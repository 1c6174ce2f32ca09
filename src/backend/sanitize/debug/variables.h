#pragma once

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Instructions.h>

#include <vector>

#include "backend/sanitize/pointer.h"

namespace anymetal::backend::sanitize::debug {

/// A variable of the user's, in one inlined copy of its function.
struct PlacedVariable {
  llvm::DILocalVariable* source = nullptr;
  const llvm::DILocation* location = nullptr;
  Pointer address = 0;
};

/// Follows the user's variables through the passes, which know nothing of debug information.
class Variables {
 public:
  /// Before flattening. Hands each variable's address to a call, so that it stays in memory, and
  /// so that inlining tells of each copy.
  void pin(llvm::Module& module);

  /// After promotion. Leaves an idle instruction in the place of each call.
  void unpin(llvm::Function& step);

  /// Once addresses are lowered. Removes those instructions, and says which addresses they got.
  std::vector<PlacedVariable> place();

 private:
  void pin(llvm::Function& function);
  void pin(llvm::Value* address, llvm::DILocalVariable* variable, const llvm::DebugLoc& location,
           llvm::Instruction& before);

  llvm::FunctionCallee pin_;
  std::vector<llvm::DILocalVariable*> sources_;
  std::vector<std::pair<llvm::Instruction*, llvm::DILocalVariable*>> holders_;
};

}  // namespace anymetal::backend::sanitize::debug
