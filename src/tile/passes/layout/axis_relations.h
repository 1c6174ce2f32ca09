#pragma once

#include <map>
#include <vector>

#include "tile/ir/kernel.h"

namespace anymetal::tile::ir {

/// Disjoint sets whose members each lie on one of two sides.
class SidedSets {
 public:
  int add();
  int root(int member) const;

  /// Whether the member is on the other side from its root.
  bool side(int member) const;

  /// Merges two sets. False if the members are related the other way already.
  bool join(int a, int b, bool opposite = false);

 private:
  std::vector<std::pair<int, bool>> parents_;
};

/// What the uses of fragments demand of the axes of fragments and of tile operations.
class AxisRelations {
 public:
  struct Operation {
    Stmt* stmt = nullptr;
    int first_axis = 0;        ///< Its axes are numbered from here.
    std::vector<int> offsets;  ///< For each axis, where its first use of a fragment starts.
  };

  /// Gathers the relations, and refuses a use that contradicts those before it.
  explicit AxisRelations(Kernel& kernel);

  /// Operations that are tied together by fragments, in program order.
  std::vector<std::vector<const Operation*>> groups() const;

  /// The number of each fragment's first axis.
  const std::map<BufferPtr, int>& fragments() const { return fragments_; }

  bool in_one_group(int a, int b) const { return groups_.root(a) == groups_.root(b); }

  /// Whether one of two axes of a group lies along rows of threads and the other along columns.
  bool are_opposite(int a, int b) const { return sides_.side(a) != sides_.side(b); }

  /// What the step of the axis's layout has to divide; 0 if anything will do.
  int period(int axis) const;

  /// Refuses the first use in this axis's group that does not shift by whole matrices.
  void require_whole_matrices(int axis) const;

 private:
  struct Period {
    int axis;
    int multiple;
    Where where;
  };

  int add_axes(std::size_t count);
  void add_operation(Stmt& stmt);
  void add_access(Operation& operation, const Access& access);

  SidedSets equal_;   // Axes with one layout.
  SidedSets sides_;   // Rows and columns.
  SidedSets groups_;  // Axes on one grid of threads.
  int matrix_rows_ = add_axes(1);
  std::vector<Period> periods_;
  std::vector<Operation> operations_;
  std::map<BufferPtr, int> fragments_;
  std::map<BufferPtr, const Stmt*> first_uses_;
};

}  // namespace anymetal::tile::ir
