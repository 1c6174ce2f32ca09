#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Instructions.h>

namespace anymetal::backend::cuda {

/// The metadata on an early load. It must not be marked invariant, or the assembler would move it
/// back past the barrier.
inline constexpr llvm::StringLiteral kEarlyLoad = "am.early";

/// A copy of a load, to be made before `place` if `condition` holds.
struct EarlyLoad {
  llvm::Instruction* place;
  llvm::Value* condition;
  llvm::Value* pointer;
};

/// Makes early loads; those with one place and condition share a branch.
class EarlyLoader {
 public:
  llvm::Value* load(const llvm::LoadInst& original, const EarlyLoad& early);

 private:
  llvm::DenseMap<std::pair<llvm::Instruction*, llvm::Value*>, llvm::Instruction*> branches_;
};

}  // namespace anymetal::backend::cuda
