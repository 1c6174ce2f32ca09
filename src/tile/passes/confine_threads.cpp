#include "tile/passes/confine_threads.h"

#include <algorithm>

#include "tile/ir/error.h"

namespace anymetal::tile::ir {
namespace {

bool has_barrier(const Stmt& stmt) { return contains(stmt, Kind::Barrier); }

Block confine(Block body, const Expr& inside) {
  const bool is_split = std::ranges::any_of(body, has_barrier);
  Block result;
  bool is_open = false;
  for (Stmt& stmt : body) {
    // Names have to outlive the branch that they would fall into.
    const bool names = stmt.kind == Kind::Let || stmt.kind == Kind::Declare;
    if (!is_split || !(names || has_barrier(stmt))) {
      if (!std::exchange(is_open, true)) {
        result.push_back(branch(inside, {}));
      }
      result.back().body.push_back(std::move(stmt));
      continue;
    }
    if (stmt.kind == Kind::Let && stmt.operands[0]->op == Op::Atomic) {
      Exprs x = stmt.operands[0]->operands;
      x[0] = guarded(inside, x[0]);
      stmt.operands[0] = with_operands(stmt.operands[0], std::move(x));
    }
    if (stmt.kind == Kind::For && is_cut_short(stmt)) {
      fail_at(stmt.where,
              "this loop needs a barrier, which the threads outside on_threads() must reach too, "
              "so it cannot end early: give it a count");
    }
    stmt.body = confine(std::move(stmt.body), inside);
    stmt.otherwise = confine(std::move(stmt.otherwise), inside);
    result.push_back(std::move(stmt));
    is_open = false;
  }
  return result;
}

}  // namespace

void confine_threads(Kernel& kernel) {
  rewrite(kernel.body, kernel.facts, [&](Stmt& stmt) -> std::optional<Block> {
    if (stmt.kind != Kind::OnThreads) {
      return std::nullopt;
    }
    const int first = stmt.threads.first / kSimdWidth;
    const int end = first + stmt.threads.count / kSimdWidth;
    return confine(std::move(stmt.body),
                   first <= kernel.simdgroup_index && kernel.simdgroup_index < end);
  });
}

}  // namespace anymetal::tile::ir
