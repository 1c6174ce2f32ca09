#include "tile/passes/layout/thread_grid.h"

#include <algorithm>

namespace anymetal::tile::ir {

std::vector<ThreadGrid> ThreadGrid::of_matrices(int threads) {
  std::vector<ThreadGrid> grids;
  const int simdgroups = threads / kSimdWidth;
  for (int rows = simdgroups; rows >= 1; --rows) {
    for (int columns = simdgroups / rows; columns >= 1; --columns) {
      if (simdgroups % (rows * columns) != 0) {
        continue;
      }
      ThreadGrid& grid = grids.emplace_back();
      // Where Apple's GPUs keep thread_elements().
      grid.whole_[0] = {.digits = {{16, 2, 4}, {2, 4, 1}}, .step = kMatrixSize};
      grid.whole_[1] = {{{8, 2, 4}, {1, 2, 2}}, kMatrixSize, 2, true};
      grid.split_[0] = {kSimdWidth * columns, rows, kMatrixSize};
      grid.split_[1] = {kSimdWidth, columns, kMatrixSize};
      grid.spare_ = {kSimdWidth * columns * rows, simdgroups / (rows * columns)};
    }
  }
  return grids;
}

std::vector<ThreadGrid> ThreadGrid::of_runs(int threads, int longest_run) {
  std::vector<ThreadGrid> grids;
  for (int run = longest_run; run >= 1; run /= 2) {
    for (int columns = threads; columns >= 1; --columns) {
      // A row is a part of one SIMD group or several whole ones, as reductions need.
      if (threads % columns != 0 || (columns % kSimdWidth != 0 && kSimdWidth % columns != 0)) {
        continue;
      }
      ThreadGrid& grid = grids.emplace_back();
      grid.whole_[1] = {.step = run, .run = run, .is_column = true};
      grid.split_[0] = {columns, threads / columns, 1};
      grid.split_[1] = {1, columns, run};
    }
  }
  return grids;
}

AxisLayout ThreadGrid::layout(bool is_column, int period) const {
  AxisLayout layout = whole_[is_column ? 1 : 0];
  const Digit& split = split_[is_column ? 1 : 0];
  if (split.count > 1 && period % (layout.step * split.count) == 0) {
    layout.digits.push_back(split);
    layout.step *= split.count;
  }
  return layout;
}

Digits ThreadGrid::replicas(const std::vector<Axis>& axes) const {
  Digits digits = {split_[0], split_[1], spare_};
  for (const AxisLayout& layout : whole_) {
    digits.insert(digits.end(), layout.digits.begin(), layout.digits.end());
  }
  std::erase_if(digits, [&](const Digit& digit) {
    return digit.count == 1 || std::ranges::any_of(axes, [&](const Axis& axis) {
             return std::ranges::count(axis.layout.digits, digit) > 0;
           });
  });
  return digits;
}

}  // namespace anymetal::tile::ir
