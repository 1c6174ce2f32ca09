#pragma once

#include <optional>

#include "backend/cuda/lower/wide/staged_operand.h"
#include "backend/cuda/tensor_map.h"

namespace anymetal::backend::cuda {

/// An operand of a wide product whose stages the copy engine can fill, through a tensor map.
class MappedOperand {
 public:
  /// Nothing unless the host could tell the operand's buffer and stride.
  static std::optional<MapRecipe> recipe_for(const StagedOperand& operand);

  /// Emits the search for the operand in map `index`.
  MappedOperand(llvm::IRBuilderBase& builder, const StagedOperand& operand, unsigned index);

  /// Whether the operand is a rectangle of the map, and either fills its span or may overhang.
  llvm::Value* is_found() const { return is_found_; }

  /// Whether a box may reach past the operand.
  llvm::Value* may_overhang() const { return may_overhang_; }

  /// Whether the copy of a step brings cells of the buffer that are not the operand's.
  llvm::Value* brings_strays(llvm::IRBuilderBase& builder, llvm::Value* step) const;

  /// Emits the copy of a whole step, for one thread. It counts its bytes off at an `mbarrier`.
  void copy(llvm::IRBuilderBase& builder, llvm::Value* step, llvm::Value* stage,
            llvm::Value* barrier) const;

 private:
  const StagedOperand& operand_;
  llvm::Value* map_;
  llvm::Value* column_;
  llvm::Value* row_;
  llvm::Value* is_found_;
  llvm::Value* may_overhang_;
  llvm::Value* whole_steps_;  ///< Those before the first that brings strays.
};

}  // namespace anymetal::backend::cuda
