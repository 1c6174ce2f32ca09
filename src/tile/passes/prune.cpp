#include "tile/passes/prune.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace anymetal::tile::ir {
namespace {

class Pruner {
 public:
  bool is_used(const Expr& symbol) const { return symbols_.contains(symbol->integer); }

  // Backwards, so that every use is seen before its name.
  void prune(Block& block) {
    Block kept;
    for (Stmt& stmt : std::views::reverse(block)) {
      if (stmt.kind == Kind::Let && symbols_.erase(stmt.symbol->integer) == 0) {
        const Where where = stmt.where;
        stmt = effect_of(stmt.operands[0]);
        stmt.where = where;
      }
      const bool is_one_step = stmt.kind == Kind::For && as_integer(stmt.operands[0]) == 1;
      if (is_one_step && !stmt.body.empty() && stmt.body.back().kind == Kind::Break) {
        stmt.body.pop_back();
      }
      prune(stmt.otherwise);
      prune(stmt.body);
      if (is_idle(stmt)) {
        continue;
      }
      for (const Expr& operand : stmt.operands) {
        visit(operand, [&](const Expr& e) { note(e); });
      }
      kept.push_back(std::move(stmt));
    }
    std::ranges::reverse(kept);
    block = std::move(kept);
  }

 private:
  // What has to stay of a value that is not used.
  static Stmt effect_of(const Expr& value) {
    if (value->op == Op::Select && value->operands[1]->op == Op::Atomic) {
      return branch(value->operands[0], {evaluate(value->operands[1])});
    }
    return value->op == Op::Atomic ? evaluate(value) : branch(false, {});
  }

  bool is_idle(const Stmt& stmt) const {
    if (stmt.kind == Kind::Declare) {
      return !buffers_.contains(stmt.buffer);
    }
    return (stmt.kind == Kind::If || stmt.kind == Kind::For) && stmt.body.empty() &&
           stmt.otherwise.empty();
  }

  void note(const Expr& e) {
    if (e->op == Op::Symbol) {
      symbols_.insert(e->integer);
    } else if (e->op == Op::Element) {
      buffers_.insert(e->buffer);
    }
  }

  std::set<std::int64_t> symbols_;
  std::set<BufferPtr> buffers_;
};

// A name for another name gives way to it.
void forward_names(Block& block, Substitution names) {
  for (Stmt& stmt : block) {
    for (Expr& operand : stmt.operands) {
      operand = names.empty() ? operand : substitute(operand, names);
    }
    if (stmt.kind == Kind::Let && stmt.operands[0]->op == Op::Symbol &&
        stmt.operands[0]->origin == Origin::User) {
      names.emplace_back(stmt.symbol, stmt.operands[0]);
    }
    forward_names(stmt.body, names);
    forward_names(stmt.otherwise, names);
  }
}

}  // namespace

void prune(Kernel& kernel) {
  forward_names(kernel.body, {});
  Pruner pruner;
  pruner.prune(kernel.body);
  std::erase_if(kernel.thread_constants,
                [&](const ThreadConstant& constant) { return !pruner.is_used(constant.symbol); });
}

}  // namespace anymetal::tile::ir
