#pragma once

#include <vector>

#include "tile/ir/layout.h"

namespace anymetal::tile::ir {

/// One way to arrange threads in rows and columns. Every axis of a group of related operations is
/// dealt out along one of the two.
class ThreadGrid {
 public:
  /// The arrangements of SIMD groups that each hold 8x8 matrices.
  static std::vector<ThreadGrid> of_matrices(int threads);

  /// The arrangements of threads that each hold runs of at most `longest_run`; the widest first.
  static std::vector<ThreadGrid> of_runs(int threads, int longest_run);

  /// The layout whose step divides `period` (0 if any will do). If splitting the axis gives too
  /// long a step, the threads or SIMD groups along it each hold all of it.
  AxisLayout layout(bool is_column, int period) const;

  /// The digits that none of these axes uses.
  Digits replicas(const std::vector<Axis>& axes) const;

 private:
  AxisLayout whole_[2];  // For rows, then for columns.
  Digit split_[2];
  Digit spare_;
};

}  // namespace anymetal::tile::ir
