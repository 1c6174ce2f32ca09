#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Instructions.h>

#include "backend/cuda/passes/thread_table.h"

namespace anymetal::backend::cuda {

/// Aligned bytes that a thread takes unchanged from device to threadgroup memory, as one `cp.async`
/// could. If the store runs and the load has not, they are zeros.
struct TileCopy {
  llvm::LoadInst* load;    ///< Of the first bytes.
  llvm::StoreInst* store;  ///< Likewise.
  unsigned bytes;
};

/// Copies that do what the writes do, in any order; empty if there are none such. Their places
/// depend on the thread's index alone.
llvm::SmallVector<TileCopy> as_tile_copies(llvm::ArrayRef<llvm::Instruction*> writes,
                                           const llvm::LoopInfo& loops, ThreadTable& table);

}  // namespace anymetal::backend::cuda
