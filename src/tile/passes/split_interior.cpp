#include "tile/passes/split_interior.h"

#include <algorithm>

#include "tile/ir/simplify.h"
#include "tile/passes/layout/runs.h"

namespace anymetal::tile::ir {
namespace {

class Splitter {
 public:
  Splitter(const Stmt& operation, Facts& facts)
      : operation_(operation),
        facts_(facts),
        run_(operation, facts),
        has_control_(std::ranges::any_of(operation.body, [](const Stmt& stmt) {
          return stmt.kind == Kind::If || stmt.kind == Kind::For;
        })) {}

  Interior run() {
    Stmt fast = operation_;
    transform_operands(fast, [&](const Expr& operand) {
      return transform(operand, [&](const Expr& e) {
        if (e->op == Op::Within && require(covers(e))) {
          return Expr(true);
        }
        return is_memory(e) && require(aligns(e)) ? marked_aligned(e) : e;
      });
    });
    return {simplify(condition_, facts_), std::move(fast)};
  }

 private:
  static Expr marked_aligned(const Expr& element) {
    Node node = *element.operator->();
    node.aligned = true;
    return make(std::move(node));
  }

  // Adds to the test if that can be evaluated in front of the operation, and can succeed.
  bool require(const std::optional<Expr>& condition) {
    if (!condition || varies_in(*condition, operation_) ||
        (has_control_ && any_of(*condition, is_memory))) {
      return false;
    }
    const Expr simple = simplify(*condition, facts_);
    condition_ = is_false(simple) ? condition_ : condition_ && simple;
    return !is_false(simple);
  }

  // The greatest or least value over the operation's indices.
  Expr extreme(const Expr& e, bool greatest) const {
    const Sum sum = Sum::of(e);
    Sum result{.constant = sum.constant};
    for (const Term& term : sum.terms) {
      const bool high = greatest == (term.factor > 0);
      Expr value = term.atom;
      if (value->op == Op::Divide && as_integer(value->operands[1]) > 0) {
        value = extreme(value->operands[0], high) / value->operands[1];
      }
      for (const Axis& axis : operation_.axes) {
        value = same(value, axis.index) ? (high ? axis.extent - 1 : 0) : value;
      }
      result.add(Sum::of(value), term.factor);
    }
    return result.expr();
  }

  Expr covers(const Expr& edge) const {
    const Expr& index = edge->operands[0];
    return 0 <= extreme(index, false) && extreme(index, true) + 1 <= edge->operands[1];
  }

  std::optional<Expr> aligns(const Expr& element) const {
    const auto packet = as_packet(run_.of(element), run_, facts_);
    if (!packet || packet->misaligned.empty()) {
      return std::nullopt;
    }
    Expr condition = true;
    for (const Expr& part : packet->misaligned) {
      // A symbol newer than the run's position is the run's own number.
      if (part->newest >= run_.position->newest) {
        return std::nullopt;
      }
      condition = condition && part % packet->lanes == 0;
    }
    return condition;
  }

  const Stmt& operation_;
  Facts& facts_;
  TypicalRun run_;
  bool has_control_;
  Expr condition_ = true;
};

// With one element for each thread, its own guard costs no more than the test would.
bool has_several_elements(const Stmt& operation) {
  return std::ranges::any_of(operation.axes,
                             [](const Axis& axis) { return axis.slots() * axis.layout.run > 1; });
}

}  // namespace

Interior interior_of(const Stmt& operation, Facts& facts) {
  return Splitter(operation, facts).run();
}

void split_interior(Kernel& kernel) {
  rewrite(kernel.body, kernel.facts, [&](const Stmt& stmt) -> std::optional<Block> {
    if (stmt.kind != Kind::Parallel || !has_several_elements(stmt)) {
      return std::nullopt;
    }
    const auto [condition, fast] = interior_of(stmt, kernel.facts);
    if (is_true(condition) || is_false(condition)) {
      return Block{is_true(condition) ? fast : stmt};
    }
    return Block{branch(condition, {fast}, {stmt})};
  });
}

}  // namespace anymetal::tile::ir
