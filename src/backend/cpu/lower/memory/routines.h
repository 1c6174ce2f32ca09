#pragma once

#include "backend/cpu/lower/emitter.h"
#include "backend/cpu/lower/memory/chunks.h"

/// \file
/// A bundle of many members, such as a struct for each lane, takes hundreds of shuffles or dozens
/// of gathers. These make such an access a call of a routine, which all that are alike share. The
/// members pass through memory, a vector each.

namespace anymetal::backend::cpu {

/// Does the bundle's accesses, of elements of `type`, lane by lane. Returns what is loaded.
std::vector<llvm::Value*> call_lane_routine(Emitter& emitter, const Bundle& bundle,
                                            llvm::Type* type);

/// The same with all lanes active, for chunks that all count from lane 0 and, if they are stored,
/// have no holes.
std::vector<llvm::Value*> call_chunk_routine(Emitter& emitter, const Bundle& bundle,
                                             llvm::Type* type, llvm::ArrayRef<Chunk> chunks);

/// The arguments of a call that loads from buffers lane by lane.
struct LaneLoads {
  llvm::Value* pointers;  ///< An array, with one for each lane.
  llvm::Use* ahead;       ///< Each lane prefetches what lies this many bytes on; at first 0.
};

std::optional<LaneLoads> lane_loads_of(llvm::Instruction& instruction);

}  // namespace anymetal::backend::cpu
