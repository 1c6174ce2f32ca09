#include "tile/passes/layout/axis_relations.h"

#include <algorithm>
#include <numeric>

#include "tile/ir/error.h"

namespace anymetal::tile::ir {
namespace {

constexpr int kUnused = -1;

template <typename... Args>
[[noreturn]] void cannot_infer(const Stmt& stmt, const Buffer& fragment,
                               fmt::format_string<Args...> reason, Args&&... args) {
  fail_at(stmt.where, "cannot infer a layout for fragment '{}' (declared at line {}): {}",
          fragment.name, fragment.where.line(), fmt::format(reason, std::forward<Args>(args)...));
}

}  // namespace

int SidedSets::add() {
  const int member = static_cast<int>(parents_.size());
  parents_.emplace_back(member, false);
  return member;
}

int SidedSets::root(int member) const {
  while (parents_[member].first != member) {
    member = parents_[member].first;
  }
  return member;
}

bool SidedSets::side(int member) const {
  bool flipped = false;
  for (; parents_[member].first != member; member = parents_[member].first) {
    flipped = flipped != parents_[member].second;
  }
  return flipped;
}

bool SidedSets::join(int a, int b, bool opposite) {
  const bool flipped = (side(a) != side(b)) != opposite;
  const auto [older, newer] = std::minmax({root(a), root(b)});
  if (older == newer) {
    return !flipped;
  }
  parents_[newer] = {older, flipped};
  return true;
}

AxisRelations::AxisRelations(Kernel& kernel) {
  const auto search = [&](const auto& self, Block& block) -> void {
    for (Stmt& stmt : block) {
      if (!stmt.is_tile_operation()) {
        self(self, stmt.body);
        self(self, stmt.otherwise);
      } else if (!cooperative_element(stmt)) {
        add_operation(stmt);
      }
    }
  };
  search(search, kernel.body);
}

int AxisRelations::add_axes(std::size_t count) {
  int last = 0;
  for (std::size_t axis = 0; axis < count; ++axis) {
    last = equal_.add();
    sides_.add();
    groups_.add();
    groups_.join(last, last - static_cast<int>(axis));
  }
  return last + 1 - static_cast<int>(count);
}

void AxisRelations::add_operation(Stmt& stmt) {
  const int first = add_axes(stmt.axes.size());
  Operation operation{&stmt, first, std::vector(stmt.axes.size(), kUnused)};
  if (stmt.kind == Kind::Gemm) {
    for (const GemmAxis axis : {kRows, kColumns, kLeftDepth, kRightDepth}) {
      sides_.join(matrix_rows_, first + axis, axis == kColumns || axis == kLeftDepth);
      // A SIMD group sums over the whole depth, so that is never split.
      const int multiple = axis >= kLeftDepth ? kMatrixSize : stmt.axes[axis].extent;
      periods_.push_back({first + axis, multiple, stmt.where});
      operation.offsets[axis] = 0;
    }
  } else if (stmt.axes.size() == 2) {
    sides_.join(first, first + 1, true);
  }
  for (const Access& access : accesses(stmt)) {
    if (is_fragment(access.element)) {
      add_access(operation, access);
    }
  }
  std::ranges::replace(operation.offsets, kUnused, 0);
  operations_.push_back(std::move(operation));
}

void AxisRelations::add_access(Operation& operation, const Access& access) {
  const Stmt& stmt = *operation.stmt;
  const BufferPtr& buffer = access.element->buffer;
  const Exprs indices = indices_of(access.element);
  if (!fragments_.contains(buffer)) {
    fragments_[buffer] = add_axes(indices.size());
    first_uses_[buffer] = &stmt;
  }
  if (const Stmt& first = *first_uses_[buffer]; first.threads != stmt.threads) {
    cannot_infer(stmt, *buffer, "line {} puts it on {} threads from {} on, this line on {} from {}",
                 first.where.line(), first.threads.count, first.threads.first, stmt.threads.count,
                 stmt.threads.first);
  }
  if (stmt.kind == Kind::Parallel && access.mode == Access::Write &&
      indices.size() < stmt.axes.size()) {
    cannot_infer(stmt, *buffer, "many steps of this loop assign to one element; use reduce()");
  }
  if (!std::ranges::all_of(indices,
                           [&](const Expr& i) { return as_axis_offset(i, stmt).has_value(); })) {
    cannot_infer(stmt, *buffer,
                 "each index must be an index of the operation plus a constant; copy the "
                 "fragment to a threadgroup tile to index it freely");
  }
  require_inside_fragment(stmt, access.element);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const AxisOffset use = as_axis_offset(indices[i], stmt).value();
    const int own = fragments_[buffer] + static_cast<int>(i);
    const int axis = operation.first_axis + static_cast<int>(use.axis);
    if (!sides_.join(own, axis)) {
      cannot_infer(stmt, *buffer,
                   "this line needs its axis {} along the rows of threads where other uses need it "
                   "along the columns, or the reverse; copy it to a threadgroup tile and use that",
                   i);
    }
    equal_.join(own, axis);
    groups_.join(own, axis);
    int& offset = operation.offsets[use.axis];
    offset = offset == kUnused ? use.offset : offset;
    periods_.push_back({axis, use.offset - offset, stmt.where});
  }
}

std::vector<std::vector<const AxisRelations::Operation*>> AxisRelations::groups() const {
  std::map<int, std::vector<const Operation*>> by_root;
  for (const Operation& operation : operations_) {
    by_root[groups_.root(operation.first_axis)].push_back(&operation);
  }
  std::vector<std::vector<const Operation*>> groups;
  groups.reserve(by_root.size());
  for (auto& [root, group] : by_root) {
    groups.push_back(std::move(group));
  }
  return groups;
}

int AxisRelations::period(int axis) const {
  int result = 0;
  for (const Period& period : periods_) {
    if (period.multiple != 0 && equal_.root(period.axis) == equal_.root(axis)) {
      result = std::gcd(result, period.multiple);
    }
  }
  return result;
}

void AxisRelations::require_whole_matrices(int axis) const {
  for (const Period& period : periods_) {
    if (period.multiple % kMatrixSize != 0 && in_one_group(period.axis, axis)) {
      fail_at(period.where,
              "cannot infer a layout: the fragments here take part in a gemm, so they can be "
              "offset only by multiples of {}, not by {}; go through a threadgroup tile",
              kMatrixSize, std::abs(period.multiple));
    }
  }
}

}  // namespace anymetal::tile::ir
