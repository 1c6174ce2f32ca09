#include "tile/passes/pipeline_loops.h"

#include <algorithm>
#include <numeric>

#include "tile/ir/error.h"
#include "tile/passes/layout/runs.h"

namespace anymetal::tile::ir {
namespace {

bool is_copy_to_tile(const Stmt& stmt) {
  const Stmt* copy = stmt.sole_assignment();
  return copy != nullptr && copy->operands[0]->buffer->space == Space::Threadgroup &&
         !std::ranges::any_of(copy->operands, [](const Expr& e) { return any_of(e, is_fragment); });
}

class Pipeline {
 public:
  Pipeline(Stmt& loop, Facts& facts) : loop_(loop), facts_(facts) {}

  Block run() {
    Block body;
    for (Stmt stmt : loop_.body) {
      introduce(stmt, facts_);
      if (is_copy_to_tile(stmt)) {
        Expr& value = stmt.body[0].operands[1];
        value = stage_loads(value, stmt);
      } else if (stmt.kind != Kind::Let) {
        flush(body);
      }
      if (stmt.kind == Kind::Let) {
        lets_.emplace_back(stmt.symbol, substitute(stmt.operands[0], lets_));
      }
      body.push_back(std::move(stmt));
    }
    flush(body);
    if (first_.empty()) {
      fail_at(
          loop_.where,
          "this pipelined loop has nothing to fetch early: that takes a copy from device memory "
          "to a threadgroup tile, directly in its body, that depends on no earlier step");
    }
    loop_.body = std::move(body);
    loop_.loop = Loop::Serial;
    Block result = std::move(declarations_);
    result.push_back(branch(0 < loop_.operands[0], std::move(first_)));
    result.push_back(std::move(loop_));
    return result;
  }

 private:
  Expr stage_loads(const Expr& e, const Stmt& copy) {
    if (e->op == Op::Element) {
      return e->buffer->space == Space::Device ? stage(e, copy) : e;
    }
    return map_operands(e, [&](const Expr& operand) { return stage_loads(operand, copy); });
  }

  bool depends_on_earlier_steps(const Expr& load, const Stmt& copy) const {
    Substitution outside = {{loop_.symbol, symbol("step")}};
    for (const Axis& axis : copy.axes) {
      outside.emplace_back(axis.index, symbol("index"));
    }
    return varies_in(substitute(load, outside), loop_);
  }

  Expr stage(const Expr& original, const Stmt& copy) {
    const Expr load = substitute(original, lets_);
    const TypicalRun run(copy, facts_);
    const Expr typical = run.of(load);
    const auto packet = as_packet(typical, run, facts_);
    const int shared_by =
        packet ? std::gcd(packet->shared_by, sharing_of_guard(guard_of(typical), run, facts_)) : 1;
    const int lanes = run.length / shared_by;
    if (lanes * size_of(load.type()) > kPacketBytes || depends_on_earlier_steps(load, copy)) {
      return original;
    }

    Buffer next{
        .name = load->buffer->name + "_next", .origin = Origin::Compiler, .type = load.type()};
    next.registers = std::make_shared<Buffer>(next);
    next.registers->lanes = lanes;
    next.space = Space::Fragment;
    next.shared_by = shared_by;
    Exprs indices;
    for (const Axis& axis : copy.axes) {
      indices.push_back(axis.index);
      next.registers->shape.emplace_back(axis.slots());
    }
    const Expr staged = element(std::make_shared<Buffer>(std::move(next)), indices);
    declarations_.push_back(declare(staged->buffer));

    for (const bool is_first : {true, false}) {
      Stmt fetch = copy;
      const Expr step = is_first ? Expr(0) : loop_.symbol + 1;
      fetch.body = {assign(staged, substitute(load, {{loop_.symbol, step}}))};
      fetch.comment =
          fmt::format("Fetch {} for the {} step.", load->buffer->name, is_first ? "first" : "next");
      (is_first ? first_ : next_).push_back(std::move(fetch));
    }
    return staged;
  }

  // The registers are free again once a row of copies has stored them.
  void flush(Block& body) {
    if (!next_.empty()) {
      body.push_back(branch(loop_.symbol + 1 < loop_.operands[0], std::exchange(next_, {})));
    }
  }

  Stmt& loop_;
  Facts& facts_;
  Substitution lets_;
  Block declarations_;
  Block first_;
  Block next_;
};

void pipeline(Block& block, Facts& facts) {
  rewrite(block, facts, [&](Stmt& stmt) -> std::optional<Block> {
    if (stmt.kind != Kind::For || stmt.loop != Loop::Pipelined) {
      return std::nullopt;
    }
    pipeline(stmt.body, facts);
    return Pipeline(stmt, facts).run();
  });
}

}  // namespace

void pipeline_loops(Kernel& kernel) { pipeline(kernel.body, kernel.facts); }

}  // namespace anymetal::tile::ir
