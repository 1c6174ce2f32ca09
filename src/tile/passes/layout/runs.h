#pragma once

#include <optional>

#include "tile/ir/stmt.h"

namespace anymetal::tile::ir {

/// The adjacent coordinates that one thread works on in one go.
struct Run {
  Expr position;
  int length = 1;
};

/// Any run of a tile operation that is not yet distributed.
struct TypicalRun : Run {
  TypicalRun(const Stmt& operation, Facts& facts);

  /// The operation's expression at `position` of this run.
  Expr of(const Expr& e) const { return substitute(e, coordinates_); }

 private:
  Substitution coordinates_;
};

/// How many positions in a row share a value, if the index is `first + position / n`.
std::optional<int> sharing(const Expr& index, const Run& run, Facts& facts);

/// The same for a guard: the positions for which it is sure to give one answer.
int sharing_of_guard(const Expr& guard, const Run& run, Facts& facts);

/// The guard for all positions at once, if they cannot disagree.
std::optional<Expr> guard_of_whole(const Expr& guard, const Run& run, Facts& facts);

/// The elements of a run, where they are adjacent in memory. One lane means that all are the same.
struct Packet {
  int lanes = 1;
  int shared_by = 1;  ///< The positions that use each lane.
  Exprs misaligned;   ///< The packet is aligned if these are multiples of `lanes`.
};

std::optional<Packet> as_packet(const Expr& element, const Run& run, Facts& facts);

}  // namespace anymetal::tile::ir
