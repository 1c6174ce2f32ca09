#include "tile/passes/flatten.h"

namespace anymetal::tile::ir {
namespace {

// An element of memory, or one of a thread's array that may lie outside it.
bool is_placed(const Expr& e) {
  return is_memory(e) || (e->op == Op::Element && !is_true(guard_of(e)));
}

class Flattener {
 public:
  explicit Flattener(const Facts& facts) : facts_(facts) {}

  Expr value(const Expr& e) const {
    if (is_placed(e)) {
      return or_zero(e, place(e));
    }
    if (e->op == Op::Atomic) {
      Exprs operands = {place(e->operands[0])};
      for (std::size_t i = 1; i < e->operands.size(); ++i) {
        operands.push_back(value(e->operands[i]));
      }
      return or_zero(e->operands[0], with_operands(e, std::move(operands)));
    }
    if (e->op == Op::Within) {
      return comparisons(e, value(e->operands[0]), value(e->operands[1]));
    }
    return map_operands(e, [&](const Expr& operand) { return value(operand); });
  }

  // The element without its guard.
  Expr place(const Expr& element) const {
    const Buffer& buffer = *element->buffer;
    if (!buffer.in_memory()) {
      return value(with_guard(element, true));
    }
    const Exprs indices = indices_of(element);
    Expr offset = 0;
    for (std::size_t i = 0; i < indices.size(); ++i) {
      const Expr index = value(indices[i]);
      offset = offset + (buffer.wide ? cast(DataType::Int64, index) : index) * buffer.strides[i];
    }
    return with_operands(element, {true, offset});
  }

 private:
  Expr or_zero(const Expr& element, const Expr& result) const {
    const Expr zero = make({.type = result.type(), .lanes = result->lanes});
    return where(value(guard_of(element)), result, zero);
  }

  Expr comparisons(const Expr& edge, const Expr& index, const Expr& limit) const {
    if (facts_.is_nonnegative(edge->operands[0])) {
      return index < limit;
    }
    if (facts_.is_nonnegative(edge->operands[1] - edge->operands[0] - 1)) {
      return 0 <= index;
    }
    if (facts_.is_nonnegative(edge->operands[1])) {
      return cast(DataType::UInt32, index) < cast(DataType::UInt32, limit);
    }
    return 0 <= index && index < limit;
  }

  const Facts& facts_;
};

}  // namespace

void flatten(Kernel& kernel) {
  const Flattener flattener(kernel.facts);
  rewrite(kernel.body, kernel.facts, [&](Stmt& stmt) -> std::optional<Block> {
    if (stmt.kind == Kind::Assign && is_placed(stmt.operands[0])) {
      const Expr guard = flattener.value(guard_of(stmt.operands[0]));
      Block store = {assign(flattener.place(stmt.operands[0]), flattener.value(stmt.operands[1]))};
      return is_true(guard) ? store : Block{branch(guard, store)};
    }
    for (Expr& operand : stmt.operands) {
      operand = flattener.value(operand);
    }
    return std::nullopt;
  });
}

}  // namespace anymetal::tile::ir
