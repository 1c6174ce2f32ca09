#include "tile/ir/simplify.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <span>

namespace anymetal::tile::ir {
namespace {

// Views of views state the same edge more than once. A part is dropped if those before it imply it,
// but never changed by them: the loads in it keep their own guards, so passes may move them.
Expr drop_implied(std::span<const Expr> parts, Facts& facts) {
  if (parts.empty()) {
    return true;
  }
  const Expr& head = parts[0];
  const Facts::Assumption assumed(facts, head);
  Exprs rest;
  for (const Expr& part : parts.subspan(1)) {
    if (!same(part, head) && !is_true(simplify(part, facts))) {
      rest.push_back(part);
    }
  }
  Expr result = head;
  for (const Expr& part : conjuncts(drop_implied(rest, facts))) {
    result = result && part;
  }
  return result;
}

// Computed views of computed views repeat their edges too. Elements stay as they are, as above.
Expr drop_known(const Expr& e, const Exprs& known) {
  if (e->op == Op::Element || e->operands.empty()) {
    return e;
  }
  if (std::ranges::any_of(known, [&](const Expr& condition) { return same(condition, e); })) {
    return true;
  }
  return map_operands(e, [&](const Expr& operand) { return drop_known(operand, known); });
}

struct Split {
  Sum multiples;
  Sum rest;
};

// Separates the multiples of n, leaving the least constant that is not negative.
Split split_multiples(const Sum& sum, std::int64_t n, const Facts& facts) {
  Split split;
  for (const Term& term : sum.terms) {
    (facts.is_multiple(term.expr(), n) ? split.multiples : split.rest).terms.push_back(term);
  }
  split.rest.constant = (sum.constant % n + n) % n;
  split.multiples.constant = sum.constant - split.rest.constant;
  return split;
}

Expr exact_quotient(const Sum& multiples, int n) {
  Sum quotient{.constant = multiples.constant / n};
  for (const Term& term : multiples.terms) {
    const std::int64_t common = std::gcd(term.factor, n);
    quotient.add(Sum::of(term.atom / static_cast<int>(n / common)), term.factor / common);
  }
  return quotient.expr();
}

// Division rounds towards zero, so its parts can be separated only if none is negative.
Expr simplify_division(const Expr& e, int n, Facts& facts) {
  const Expr& numerator = e->operands[0];
  const bool divides = e->op == Op::Divide;
  const Split split = split_multiples(Sum::of(numerator), n, facts);
  const Expr rest = split.rest.expr();
  if (!is_false(rest) && !(facts.is_nonnegative(rest) && facts.is_nonnegative(numerator))) {
    return e;
  }
  const Expr whole = exact_quotient(split.multiples, n);
  if (facts.range(rest).high < n) {
    return divides ? whole : rest;
  }
  // A part that stays below the step of the others never carries into the quotient.
  Expr large = rest;
  Expr small = 0;
  for (int step = 2; n % step == 0 && step < n; step *= 2) {
    const Split inner = split_multiples(split.rest, step, facts);
    const Interval values = facts.range(inner.rest.expr());
    if (values.low >= 0 && values.high < step) {
      large = inner.multiples.expr();
      small = inner.rest.expr();
    }
  }
  return Sum::of(divides ? whole + large / n : large % n + small).expr();
}

// `a < b` or `a <= b` as a constant, if the facts decide it.
std::optional<bool> decide(const Expr& a, const Expr& b, bool strictly, const Facts& facts) {
  const Interval x = facts.range(a);
  const Interval y = facts.range(b);
  // Near the ends of `int` the differences below would wrap.
  constexpr std::int64_t kSafe = 1 << 29;
  if (std::max(std::abs(Sum::of(a).constant), std::abs(Sum::of(b).constant)) > kSafe) {
    return x.high < y.low ? std::optional(true) : std::nullopt;
  }
  if (facts.is_nonnegative(b - a - (strictly ? 1 : 0))) {
    return true;
  }
  if (facts.is_nonnegative(a - b - (strictly ? 0 : 1))) {
    return false;
  }
  return std::nullopt;
}

// For a node of two simplified `int` operands.
Expr simplify_binary(const Expr& e, Facts& facts) {
  const Expr& a = e->operands[0];
  const Expr& b = e->operands[1];
  switch (e->op) {
    case Op::Add:
    case Op::Subtract:
      return Sum::of(e).expr();
    case Op::Multiply: {
      const bool undoes = a->op == Op::Divide && as_integer(b) > 0 && same(a->operands[1], b) &&
                          facts.is_multiple(a->operands[0], b->integer);
      return undoes ? a->operands[0] : Sum::of(e).expr();
    }
    case Op::Divide:
    case Op::Remainder:
      return as_integer(b) > 0 ? simplify_division(e, static_cast<int>(b->integer), facts) : e;
    case Op::FloorDivide:
    case Op::Modulo: {
      const bool divides = e->op == Op::FloorDivide;
      if (facts.is_nonnegative(a) && facts.is_nonnegative(b)) {
        return simplify(divides ? a / b : a % b, facts);
      }
      if (const auto n = static_cast<unsigned>(b->integer);
          as_integer(b) > 0 && std::has_single_bit(n)) {
        return divides ? a >> std::countr_zero(n) : a & (b - 1);
      }
      return e;
    }
    case Op::Min:
    case Op::Max: {
      const auto ordered = decide(a, b, false, facts);
      return ordered ? (*ordered == (e->op == Op::Min) ? a : b) : e;
    }
    case Op::Less:
    case Op::LessEqual: {
      const auto holds = decide(a, b, e->op == Op::Less, facts);
      return holds ? Expr(*holds) : e;
    }
    case Op::Within: {
      const auto above = decide(0, a, false, facts);
      const auto below = decide(a, b, true, facts);
      if (above == false || below == false) {
        return false;
      }
      return above && below ? Expr(true) : e;
    }
    default:
      return e;
  }
}

void simplify(Block& block, Facts& facts) {
  rewrite(block, facts, [&](Stmt& stmt) -> std::optional<Block> {
    for (Expr& operand : stmt.operands) {
      operand = simplify(operand, facts);
    }
    introduce(stmt, facts);
    const bool is_control = stmt.kind == Kind::If || stmt.kind == Kind::For;
    const auto decided = is_control ? as_integer(stmt.operands[0]) : std::nullopt;
    if (!decided || *decided > 1) {
      return std::nullopt;
    }
    if (stmt.kind == Kind::For) {
      substitute(stmt, {{stmt.symbol, 0}});
      if (*decided == 1 && is_cut_short(stmt)) {
        return std::nullopt;
      }
    }
    Block taken = std::move(*decided == 1 ? stmt.body : stmt.otherwise);
    simplify(taken, facts);
    return taken;
  });
}

}  // namespace

Expr simplify(const Expr& e, Facts& facts) {
  if (e->operands.empty()) {
    return e;
  }
  Expr result = map_operands(e, [&](const Expr& operand) { return simplify(operand, facts); });
  const Exprs& x = result->operands;
  if (result->op == Op::Select) {
    return with_operands(result, {x[0], drop_known(x[1], conjuncts(x[0])), x[2]});
  }
  if (result->op == Op::And) {
    return drop_implied(conjuncts(result), facts);
  }
  if (result->op != e->op || x.empty() || x[0].type() != DataType::Int32) {
    return result;
  }
  if (result->op == Op::Negate) {
    return Sum::of(result).expr();
  }
  return x.size() == 2 ? simplify_binary(result, facts) : result;
}

void simplify(Kernel& kernel) { simplify(kernel.body, kernel.facts); }

}  // namespace anymetal::tile::ir
