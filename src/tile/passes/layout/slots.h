#pragma once

#include "tile/ir/kernel.h"

namespace anymetal::tile::ir {

/// The loop indices with which a thread walks its part of a tile operation.
struct Slots {
  explicit Slots(const Stmt& operation);

  /// The register that holds this element of a fragment: a matrix, a packet or the element itself.
  Expr item(const Expr& element) const;

  /// The element itself, ignoring its guard.
  Expr scalar(const Expr& element) const;

  /// The body in a loop over the slots of one axis.
  Stmt loop_over(std::size_t axis, Block body, Loop kind = Loop::Unrolled) const;

  const Stmt& operation;
  Exprs indices;  ///< One for each axis.
  Expr position = symbol("e");
};

}  // namespace anymetal::tile::ir
