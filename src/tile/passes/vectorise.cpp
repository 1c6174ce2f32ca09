#include "tile/passes/vectorise.h"

#include <algorithm>

#include "tile/ir/simplify.h"
#include "tile/passes/layout/runs.h"

namespace anymetal::tile::ir {
namespace {

class Vectoriser {
 public:
  Vectoriser(const Stmt& loop, Facts& facts)
      : original_(loop),
        run_{loop.symbol, static_cast<int>(loop.operands[0]->integer)},
        facts_(facts),
        uses_(accesses(loop)) {}

  Block run() {
    Stmt loop = original_;
    loop.loop = Loop::Unrolled;
    for (Stmt& stmt : loop.body) {
      stmt.operands.back() = hoist_loads(stmt.operands.back());
      if (stmt.kind == Kind::Assign && is_memory(stmt.operands[0])) {
        stmt.operands[0] = store(stmt.operands[0]);
      }
    }
    if (const auto move = as_whole_move(loop.body)) {
      std::erase_if(before_, [&](const Stmt& stmt) { return stmt.kind == Kind::Declare; });
      before_.push_back(*move);
      return before_;
    }
    before_.push_back(std::move(loop));
    append(before_, std::move(after_));
    return before_;
  }

 private:
  struct Whole {
    Expr packet;
    int shared_by;
  };

  std::ptrdiff_t count_stores(const Expr& element) const {
    return std::ranges::count_if(uses_, [&](const Access& use) {
      return use.element->buffer == element->buffer && use.mode != Access::Read;
    });
  }

  // The access of the whole run, if it can leave the loop.
  std::optional<Whole> whole(const Expr& element) const {
    const auto packet = as_packet(element, run_, facts_);
    const auto guard = guard_of_whole(guard_of(element), run_, facts_);
    if (!packet || !guard || !(element->aligned || packet->misaligned.empty())) {
      return std::nullopt;
    }
    const Expr first =
        simplify(substitute(with_guard(element, *guard), {{run_.position, 0}}), facts_);
    if (std::ranges::any_of(first->operands,
                            [&](const Expr& e) { return varies_in(e, original_); })) {
      return std::nullopt;
    }
    Node node = *first.operator->();
    node.lanes = packet->lanes;
    return Whole{make(std::move(node)), packet->shared_by};
  }

  Expr load(const Expr& element) {
    const bool follows_store = std::ranges::count(stored_, element->buffer) > 0;
    const auto found = follows_store ? std::nullopt : whole(element);
    if (!found) {
      return element;
    }
    const int lanes = found->packet->lanes;
    auto known = std::ranges::find_if(before_, [&](const Stmt& stmt) {
      return stmt.kind == Kind::Let && same(stmt.operands[0], found->packet);
    });
    if (known == before_.end()) {
      const std::string name = element->buffer->name + (lanes > 1 ? "_run" : "_item");
      before_.push_back(let(symbol(name, Origin::Compiler, element.type(), lanes), found->packet));
      known = before_.end() - 1;
    }
    return lanes > 1 ? lane(known->symbol, run_.position / found->shared_by) : known->symbol;
  }

  Expr hoist_loads(const Expr& value) {
    return transform(value, [&](const Expr& e) { return is_memory(e) ? load(e) : e; });
  }

  // The store moves behind the loop, so nothing else in the loop may depend on it.
  Expr store(Expr target) {
    target = map_operands(target, [&](const Expr& operand) { return hoist_loads(operand); });
    stored_.push_back(target->buffer);
    const auto last = std::ranges::find_if(uses_.rbegin(), uses_.rend(), [&](const Access& use) {
      return use.element->buffer == target->buffer;
    });
    const bool is_last = last->mode == Access::Write && count_stores(target) == 1;
    const auto found = is_last ? whole(target) : std::nullopt;
    if (!found || found->shared_by != 1) {
      return target;
    }
    const auto packet = std::make_shared<Buffer>(Buffer{.name = target->buffer->name + "_run",
                                                        .origin = Origin::Compiler,
                                                        .type = target.type(),
                                                        .lanes = run_.length});
    before_.push_back(declare(packet));
    after_.push_back(assign(found->packet, element(packet)));
    return lane(element(packet), run_.position);
  }

  std::optional<Stmt> as_whole_move(const Block& body) {
    if (body.size() != 1 || body[0].kind != Kind::Assign) {
      return std::nullopt;
    }
    Expr to = body[0].operands[0];
    Expr from = body[0].operands[1];
    if (to->op == Op::Lane && from->op == Op::Lane && to->operands[0]->lanes > 1 &&
        to->operands[0]->lanes == from->operands[0]->lanes &&
        same(to->operands[1], from->operands[1])) {
      to = after_.empty() ? to->operands[0] : after_[0].operands[0];
      from = from->operands[0];
    } else if (mentions(to, run_.position) || from->op != Op::Symbol) {
      return std::nullopt;
    }
    const auto loaded = std::ranges::find_if(before_, [&](const Stmt& stmt) {
      return stmt.kind == Kind::Let && same(stmt.symbol, from);
    });
    if (loaded != before_.end() && !mentions(to, from)) {
      from = loaded->operands[0];
      before_.erase(loaded);
    }
    return assign(to, from);
  }

  const Stmt& original_;
  Run run_;
  Facts& facts_;
  std::vector<Access> uses_;
  std::vector<BufferPtr> stored_;
  Block before_;
  Block after_;
};

bool is_plain(const Stmt& stmt) {
  return stmt.kind == Kind::Assign ||
         (stmt.kind == Kind::Let && stmt.operands[0]->op != Op::Atomic);
}

}  // namespace

void vectorise(Kernel& kernel) {
  rewrite(kernel.body, kernel.facts, [&](const Stmt& stmt) -> std::optional<Block> {
    if (stmt.kind != Kind::For || stmt.loop != Loop::Run ||
        !std::ranges::all_of(stmt.body, is_plain)) {
      return std::nullopt;
    }
    return Vectoriser(stmt, kernel.facts).run();
  });
}

}  // namespace anymetal::tile::ir
