#include "tile/passes/products/find_cooperative.h"

#include <algorithm>

#include "tile/ir/error.h"

namespace anymetal::tile::ir {
namespace {

constexpr int kBlockSide = 16;
constexpr int kMostBlocksPerSimdgroup = 64;

template <typename... Args>
[[noreturn]] void refuse(const Stmt& stmt, const Expr& element, fmt::format_string<Args...> reason,
                         Args&&... args) {
  fail_at(stmt.where, "for Metal 4, fragment '{}' is a cooperative tensor, which {}",
          element->buffer->name, fmt::format(reason, std::forward<Args>(args)...));
}

void check_matmul(const Stmt& matmul) {
  const Expr& c = matmul.operands[0];
  for (const GemmAxis axis : {kRows, kColumns}) {
    if (!same(indices_of(c)[axis], matmul.axes[axis].index) || !is_true(guard_of(c)) ||
        c->buffer->shape.size() != 2 ||
        c->buffer->shape[axis]->integer != matmul.axes[axis].extent) {
      refuse(matmul, c, "gemm() takes only whole, not through a view");
    }
  }
  const int rows = matmul.axes[kRows].extent;
  const int columns = matmul.axes[kColumns].extent;
  if (rows % kBlockSide != 0 || columns % kBlockSide != 0) {
    refuse(matmul, c, "needs extents that are multiples of {}, not {}x{}", kBlockSide, rows,
           columns);
  }
  const int elements = rows * columns / matmul.threads.count;
  constexpr int kMost = kMostBlocksPerSimdgroup * kBlockSide * kBlockSide / kSimdWidth;
  if (elements > kMost) {
    fail_at<LimitError>(c->buffer->where,
                        "cooperative tensor '{}' puts {} elements on each thread, and the limit is "
                        "{}: use more threads or a smaller tile",
                        c->buffer->name, elements, kMost);
  }
}

void check_parallel(const Stmt& stmt, const Expr& first) {
  const Exprs indices = indices_of(first);
  const auto row = as_axis_offset(indices[kRows], stmt);
  const auto column = as_axis_offset(indices[kColumns], stmt);
  if (!row || !column || row->axis == column->axis) {
    refuse(stmt, first,
           "takes the operation's two indices, each plus a constant; copy it to a threadgroup tile "
           "to index it freely");
  }
  require_inside_fragment(stmt, first);
  for (const Access& access : accesses(stmt)) {
    const Expr& other = access.element;
    if (is_fragment(other) && !is_cooperative(other)) {
      refuse(stmt, first,
             "shares no layout with fragment '{}': keep that in a threadgroup tile, or use the "
             "device tensor itself",
             other->buffer->name);
    }
    if (is_cooperative(other) && !std::ranges::equal(indices, indices_of(other), same)) {
      refuse(stmt, first,
             "gives each step of a loop just one element; copy it to a threadgroup tile to read "
             "others");
    }
  }
}

void check(const Stmt& stmt, const Expr& element, int threads) {
  if (stmt.threads.count != threads) {
    refuse(stmt, element, "lies on all {} threads, not on the {} of on_threads()", threads,
           stmt.threads.count);
  }
  switch (stmt.kind) {
    case Kind::Matmul:
      return;
    case Kind::Parallel:
      return check_parallel(stmt, element);
    case Kind::Reduce:
      refuse(stmt, element, "reduce() cannot read: copy it to a threadgroup tile first");
    default:
      refuse(
          stmt, element,
          "takes no part in a gemm() of threadgroup tiles or fragments: give that an accumulator "
          "of its own, and copy operands to threadgroup tiles");
  }
}

}  // namespace

void find_cooperative(Kernel& kernel) {
  for (const Stmt& outer : kernel.body) {
    visit(outer, [](const Stmt& stmt) {
      if (stmt.kind == Kind::Matmul) {
        check_matmul(stmt);
        stmt.operands[0]->buffer->cooperative = true;
      }
    });
  }
  for (const Stmt& outer : kernel.body) {
    visit(outer, [&](const Stmt& stmt) {
      if (const auto element = cooperative_element(stmt)) {
        check(stmt, *element, kernel.threads);
      }
    });
  }
}

}  // namespace anymetal::tile::ir
