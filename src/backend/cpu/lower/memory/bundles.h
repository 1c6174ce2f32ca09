#pragma once

#include <vector>

#include "ir/analysis/shapes.h"

namespace anymetal::backend::cpu {

/// Loads, or stores, of one size that lie side by side in each lane and can be done together, such
/// as the four of a `float4`. Together they are often dense where each alone is strided.
struct Bundle {
  struct Member {
    llvm::Instruction* access;
    std::int64_t offset;  ///< In bytes, from the anchor's address.
  };

  llvm::SmallVector<Member, 4> members;  ///< In program order.
  unsigned size = 0;                     ///< Of each access, in bytes.
  unsigned exact = 64;                   ///< The offsets hold modulo 2^exact.

  /// The access at whose place all are done: the first load, or the last store.
  llvm::Instruction* anchor() const {
    return llvm::isa<llvm::LoadInst>(members.front().access) ? members.front().access
                                                             : members.back().access;
  }
};

/// Puts each plain access of the block whose address is not uniform into a bundle.
std::vector<Bundle> find_bundles(llvm::BasicBlock& block, const ir::Shapes& analysis);

/// For the load of a word, the length of the long runs of lanes that all read one place; else 0.
/// Each run takes one broadcast from memory, so such a load is a bundle by itself.
unsigned lanes_sharing(const llvm::Instruction& access, const ir::Shape& pointer);

}  // namespace anymetal::backend::cpu
