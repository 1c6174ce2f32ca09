#pragma once

#include <llvm/IR/IRBuilder.h>

#include <string>

/// \file
/// Hopper's `wgmma` multiplies 64 rows, 16 from each of four warps, by a matrix in shared memory.
/// That matrix lies in groups of eight lines of 128 bytes, and the 16-byte chunk `c` of line `l` is
/// at `c ^ l % 8`.

namespace anymetal::backend::cuda::wgmma {

inline constexpr unsigned kWarps = 4;
inline constexpr unsigned kDepth = 16;
inline constexpr unsigned kMostColumns = 256;
inline constexpr unsigned kLineBytes = 128;
inline constexpr unsigned kGroupLines = 8;
inline constexpr unsigned kGroupBytes = kGroupLines * kLineBytes;  ///< Also its alignment.

/// The bytes from a group to two others.
struct Distances {
  unsigned along;   ///< The one that continues its lines. It counts only if they run across k.
  unsigned across;  ///< The one with the next eight lines.
};

/// Of the matrix that starts `offset` bytes after `start`, an address of 32 bits.
llvm::Value* descriptor(llvm::IRBuilderBase& builder, llvm::Value* start, unsigned offset,
                        Distances distances);

/// The start of an instruction, up to its operands.
std::string opcode(const llvm::Type* element, unsigned columns);

/// Emits PTX as one statement, so that no move of a sum can come between its instructions. Its
/// operands are the sums, the sums again as inputs unless they are null, and then `others`.
/// Replaces the sums with their new values.
void update_sums(llvm::IRBuilderBase& builder, const std::string& text,
                 llvm::MutableArrayRef<llvm::Value*> sums, llvm::ArrayRef<llvm::Value*> others);

}  // namespace anymetal::backend::cuda::wgmma
