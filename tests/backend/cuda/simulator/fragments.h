#pragma once

#include "fault.h"
#include "machine.h"

/// \file
/// How the lanes of a warp share a matrix.

namespace anymetal::simulator {

/// A warp's part of any product has this many rows, and at most this depth.
inline constexpr unsigned kRows = 16;
inline constexpr unsigned kDepth = 16;

struct Cell {
  unsigned row;
  unsigned column;
};

/// Where a lane's element `index` lies in a left operand or a sum. The lane has runs of `run`
/// neighbours in a row: first in the upper eight rows, then in the lower, then further right.
constexpr Cell cell_of(unsigned lane, unsigned index, unsigned run) {
  return {lane / 4 + index / run % 2 * 8, (index / run / 2 * 4 + lane % 4) * run + index % run};
}

/// Element `index` of the vector of registers that starts at operand `first`.
inline double element_of(const Thread& thread, const Instruction& in, std::size_t first, Type type,
                         unsigned index) {
  const unsigned bit = index * type.width;
  return decode(type, thread.get(in[first + bit / 32]) >> bit % 32);
}

inline void require_whole_warp(std::uint32_t lanes) {
  if (lanes != kAllLanes) {
    fail(Status::IllegalInstruction,
         "a matrix instruction needs all lanes, and {:#010x} have exited", ~lanes);
  }
}

}  // namespace anymetal::simulator
