#include "tile/ir/stmt.h"

#include <algorithm>
#include <forward_list>
#include <iterator>

#include "tile/ir/error.h"

namespace anymetal::tile::ir {
namespace {

void gather(const Expr& e, Access::Mode mode, std::vector<Access>& found) {
  for (std::size_t i = 0; i < e->operands.size(); ++i) {
    Access::Mode inner = Access::Read;
    if (i == 0 && e->op == Op::Lane) {
      inner = mode;
    } else if (i == 0 && e->op == Op::Atomic) {
      inner = Access::Update;
    }
    gather(e->operands[i], inner, found);
  }
  if (e->op == Op::Element) {
    found.push_back({e, mode});
  }
}

bool has_loose_jump(const Block& block) {
  return std::ranges::any_of(block, [](const Stmt& stmt) {
    return stmt.kind == Kind::Break || stmt.kind == Kind::Continue ||
           (stmt.kind != Kind::For &&
            (has_loose_jump(stmt.body) || has_loose_jump(stmt.otherwise)));
  });
}

void lend_line(const Where& where, Block& block) {
  for (Stmt& stmt : block) {
    if (stmt.where.line() == 0) {
      stmt.where = where;
    }
    lend_line(stmt.where, stmt.body);
    lend_line(stmt.where, stmt.otherwise);
  }
}

// What holds after the statement because a branch of it jumps away.
Expr survivors(const Stmt& stmt) {
  const auto jumps = [](const Block& block) { return !block.empty() && block.back().is_jump(); };
  if (stmt.kind != Kind::If || jumps(stmt.body) == jumps(stmt.otherwise)) {
    return true;
  }
  return jumps(stmt.body) ? !stmt.operands[0] : stmt.operands[0];
}

// A pipelined loop moves its loads to other steps, so they must not rely on a jump before them.
void rewrite_block(Block& block, Facts& facts, bool is_pipelined,
                   const std::function<std::optional<Block>(Stmt&)>& function) {
  Block result;
  result.reserve(block.size());
  std::forward_list<Facts::Assumption> after_jumps;  // The newest ends first.
  for (Stmt& stmt : block) {
    introduce(stmt, facts);
    std::string comment = std::exchange(stmt.comment, "");
    if (std::optional<Block> replacement = function(stmt)) {
      if (!replacement->empty() && replacement->front().comment.empty()) {
        replacement->front().comment = std::move(comment);
      }
      lend_line(stmt.where, *replacement);
      append(result, *std::move(replacement));
      continue;
    }
    stmt.comment = std::move(comment);
    if (stmt.kind == Kind::If) {
      for (const bool taken : {true, false}) {
        const Facts::Assumption assumed(facts, taken ? stmt.operands[0] : !stmt.operands[0]);
        rewrite_block(taken ? stmt.body : stmt.otherwise, facts, is_pipelined, function);
      }
    } else {
      rewrite_block(stmt.body, facts, stmt.loop == Loop::Pipelined, function);
    }
    if (const Expr holds = survivors(stmt); !is_pipelined && !is_true(holds)) {
      after_jumps.emplace_front(facts, holds);
    }
    result.push_back(std::move(stmt));
  }
  block = std::move(result);
}

}  // namespace

const Stmt* Stmt::sole_assignment() const {
  const bool has_one = kind == Kind::Parallel && body.size() == 1 && body[0].kind == Kind::Assign;
  return has_one ? body.data() : nullptr;
}

Stmt let(const Expr& symbol, const Expr& value) {
  return {.kind = Kind::Let, .symbol = symbol, .operands = {value}};
}

Stmt declare(const BufferPtr& buffer, Exprs initial) {
  return {.kind = Kind::Declare, .buffer = buffer, .operands = std::move(initial)};
}

Stmt assign(const Expr& target, const Expr& value) {
  return {.kind = Kind::Assign, .operands = {target, cast(target.type(), value)}};
}

Stmt evaluate(const Expr& value) { return {.kind = Kind::Evaluate, .operands = {value}}; }

Stmt loop(Loop kind, const Expr& symbol, const Expr& count, Block body) {
  return {.kind = Kind::For,
          .symbol = symbol,
          .operands = {count},
          .body = std::move(body),
          .loop = kind};
}

Stmt branch(const Expr& condition, Block body, Block otherwise) {
  return {.kind = Kind::If,
          .operands = {condition},
          .body = std::move(body),
          .otherwise = std::move(otherwise)};
}

void append(Block& block, Block statements) {
  std::ranges::move(statements, std::back_inserter(block));
}

void visit(const Stmt& stmt, const std::function<void(const Stmt&)>& function) {
  function(stmt);
  for (const Block* block : {&stmt.body, &stmt.otherwise}) {
    for (const Stmt& inner : *block) {
      visit(inner, function);
    }
  }
}

bool contains(const Stmt& stmt, Kind kind) {
  bool found = false;
  visit(stmt, [&](const Stmt& inner) { found = found || inner.kind == kind; });
  return found;
}

bool is_cut_short(const Stmt& loop) { return has_loose_jump(loop.body); }

void visit_nodes(const Stmt& stmt, const std::function<void(const Expr&)>& function) {
  visit(stmt, [&](const Stmt& inner) {
    for (const Expr& operand : inner.operands) {
      visit(operand, function);
    }
  });
}

void transform_operands(Stmt& stmt, const std::function<Expr(const Expr&)>& function) {
  for (Expr& operand : stmt.operands) {
    operand = function(operand);
  }
  for (Block* block : {&stmt.body, &stmt.otherwise}) {
    for (Stmt& inner : *block) {
      transform_operands(inner, function);
    }
  }
}

void substitute(Stmt& stmt, const Substitution& substitution) {
  transform_operands(stmt, [&](const Expr& e) { return substitute(e, substitution); });
}

std::vector<Access> own_accesses(const Stmt& stmt) {
  const bool writes = stmt.kind == Kind::Assign || stmt.kind == Kind::Reduce ||
                      stmt.kind == Kind::Gemm || stmt.kind == Kind::Matmul;
  std::vector<Access> found;
  for (std::size_t i = writes ? 1 : 0; i < stmt.operands.size(); ++i) {
    gather(stmt.operands[i], Access::Read, found);
  }
  if (writes) {
    gather(stmt.operands[0], Access::Write, found);
  }
  return found;
}

std::vector<Access> accesses(const Stmt& stmt) {
  std::vector<Access> found;
  visit(stmt, [&](const Stmt& inner) {
    std::ranges::move(own_accesses(inner), std::back_inserter(found));
  });
  return found;
}

std::optional<Expr> cooperative_element(const Stmt& stmt) {
  if (stmt.is_tile_operation()) {
    for (const Access& access : accesses(stmt)) {
      if (is_cooperative(access.element)) {
        return access.element;
      }
    }
  }
  return std::nullopt;
}

bool varies_in(const Expr& e, const Stmt& stmt) {
  bool varies = false;
  const auto note_buffer = [&](const BufferPtr& buffer) {
    varies = varies || any_of(e, [&](const Expr& x) { return x->buffer == buffer; });
  };
  visit(stmt, [&](const Stmt& inner) {
    if (inner.kind == Kind::Let || inner.kind == Kind::For) {
      varies = varies || mentions(e, inner.symbol);
    } else if (inner.kind == Kind::Declare) {
      note_buffer(inner.buffer);
    }
    for (const Axis& axis : inner.axes) {
      varies = varies || mentions(e, axis.index);
    }
  });
  if (!varies && !is_stable(e)) {
    for (const Access& access : accesses(stmt)) {
      if (access.mode != Access::Read) {
        note_buffer(access.element->buffer);
      }
    }
  }
  return varies;
}

std::optional<AxisOffset> as_axis_offset(const Expr& index, const Stmt& operation) {
  const Sum sum = Sum::of(index);
  for (std::size_t axis = 0; axis < operation.axes.size(); ++axis) {
    if (sum.terms.size() == 1 && sum.factor_of(operation.axes[axis].index) == 1) {
      return AxisOffset{axis, static_cast<int>(sum.constant)};
    }
  }
  return std::nullopt;
}

void require_inside_fragment(const Stmt& operation, const Expr& element) {
  const Buffer& fragment = *element->buffer;
  const Exprs indices = indices_of(element);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const AxisOffset use = as_axis_offset(indices[i], operation).value();
    const std::int64_t end = std::int64_t{use.offset} + operation.axes[use.axis].extent;
    if (use.offset < 0 || end > fragment.shape[i]->integer) {
      fail_at(operation.where,
              "indices {} to {} are outside axis {} of fragment '{}', which has {}", use.offset,
              end - 1, i, fragment.name, fragment.shape[i]->integer);
    }
  }
}

void introduce(const Stmt& stmt, Facts& facts) {
  if (stmt.kind == Kind::Let && stmt.limit > 0) {
    facts.bound(stmt.symbol, stmt.limit, stmt.multiple);
  } else if (stmt.kind == Kind::Let) {
    facts.define(stmt.symbol, stmt.operands[0]);
  } else if (stmt.kind == Kind::For || stmt.kind == Kind::Matmul) {
    facts.bound(stmt.symbol, stmt.operands.back());
  }
  for (const Axis& axis : stmt.axes) {
    facts.bound(axis.index, axis.extent);
  }
}

void rewrite(Block& block, Facts& facts,
             const std::function<std::optional<Block>(Stmt&)>& function) {
  rewrite_block(block, facts, false, function);
}

}  // namespace anymetal::tile::ir
