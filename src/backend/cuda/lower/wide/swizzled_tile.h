#pragma once

#include <llvm/IR/GlobalVariable.h>
#include <llvm/IR/IRBuilder.h>

#include <optional>

#include "backend/cuda/lower/wide/wgmma.h"
#include "ir/analysis/linear_address.h"

namespace anymetal::backend::cuda {

/// A threadgroup variable that holds rows of `pitch` bytes, laid out anew as wgmma.h has it. No
/// program can tell, if each access stays within 16 aligned bytes and moves with them.
///
/// With a pitch of 256, byte 160 of row 11 is in chunk 2 of line 3 of group 3, as each eight rows
/// make two groups. It moves from 2976 to 3 * 1024 + 3 * 128 + (2 ^ 3) * 16 = 3472.
class SwizzledTile {
 public:
  SwizzledTile(llvm::GlobalVariable& variable, unsigned pitch)
      : variable_(&variable), pitch_(pitch) {}

  /// The bytes of eight rows, in the old layout.
  std::int64_t band_bytes() const { return std::int64_t{wgmma::kGroupLines} * pitch_; }

  /// The bytes that the new layout adds.
  std::uint64_t growth() const;

  wgmma::Distances distances() const { return {wgmma::kGroupBytes, new_band_bytes()}; }

  /// Where a byte of the first row of a band goes.
  unsigned place_of(unsigned row, unsigned byte) const;

  /// Emits where the band goes that starts at the sum of the terms.
  llvm::Value* start_of(llvm::IRBuilderBase& builder, const ir::LinearAddress& address) const;

  /// The pointer operands of the variable's accesses. Nothing if it has any other use, or if an
  /// access could not move. Those by `is_replaced` instructions are left out.
  std::optional<llvm::SmallVector<llvm::Use*>> accesses(
      llvm::function_ref<bool(const llvm::User*)> is_replaced) const;

  /// Enlarges the variable and moves these accesses.
  void apply(llvm::ArrayRef<llvm::Use*> accesses) const;

 private:
  unsigned new_band_bytes() const;
  std::uint64_t old_size() const;
  std::uint64_t new_size() const;
  llvm::Value* moved(llvm::IRBuilderBase& builder, llvm::Value* pointer) const;

  llvm::GlobalVariable* variable_;
  unsigned pitch_;
};

}  // namespace anymetal::backend::cuda
