#pragma once

#include <unordered_map>

#include "mps/graph/node.h"

namespace anymetal::mps {

using Values = std::unordered_map<const Tensor*, Array>;

/// What a run is asked for.
struct Targets {
  std::vector<const Tensor*> tensors;
  std::vector<Node*> operations;
};

struct Outcome {
  /// Pending copies, so that a write to what one reads computes it first.
  ArrayList results;
  /// Each variable that was assigned, with such a copy of its last value.
  std::vector<std::pair<const Elements*, Array>> updates;
};

/// Applies the nodes that the targets need, in order. Without an encoding, it only outlines them.
Outcome evaluate(const Targets& targets, const Values& feeds, Encoding* encoding);

}  // namespace anymetal::mps
