#include "tile/ir/facts.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace anymetal::tile::ir {
namespace {

constexpr int kProofSteps = 48;

// Below this, no sum of products with an `int` overflows 64 bits.
constexpr std::int64_t kLargestFactor = 1 << 18;

Interval clamped(std::int64_t low, std::int64_t high) {
  const Interval all;
  return {std::clamp(low, all.low, all.high), std::clamp(high, all.low, all.high)};
}

Interval corners(Op op, const Interval& a, const Interval& b) {
  const auto [low, high] =
      std::minmax({fold(op, a.low, b.low).value(), fold(op, a.low, b.high).value(),
                   fold(op, a.high, b.low).value(), fold(op, a.high, b.high).value()});
  return clamped(low, high);
}

Interval range_of_type(DataType type) {
  if (is_floating_point(type) || size_of(type) >= 4) {
    return {};
  }
  const std::int64_t values = std::int64_t{1} << (8 * size_of(type));
  return is_signed(type) ? Interval{-values / 2, values / 2 - 1} : Interval{0, values - 1};
}

}  // namespace

Facts::Assumption::Assumption(Facts& facts, const Expr& condition)
    : facts_(facts), previous_(facts.assumed_.size()) {
  facts.assume(condition, true);
}

void Facts::assume(const Expr& condition, bool holds) {
  const Exprs& x = condition->operands;
  if (condition->op == Op::Not) {
    assume(x[0], !holds);
  } else if (condition->op == (holds ? Op::And : Op::Or)) {
    assume(x[0], holds);
    assume(x[1], holds);
  } else if (x.size() != 2 || x[0].type() != DataType::Int32 || !is_stable(condition)) {
    return;
  } else if (condition->op == Op::Within && holds) {
    assume(0 <= x[0] && x[0] < x[1], true);
  } else if (condition->op == Op::Less || condition->op == Op::LessEqual) {
    Sum gap = Sum::of(x[holds ? 1 : 0]).add(Sum::of(x[holds ? 0 : 1]), -1);
    gap.constant -= (condition->op == Op::Less) == holds ? 1 : 0;
    assumed_.push_back(std::move(gap));
  }
}

void Facts::define(const Expr& symbol, const Expr& value) {
  if (symbol.type() != DataType::Int32 || symbol->lanes != 1) {
    return;
  }
  const auto exact = is_stable(value) ? std::optional(value) : std::nullopt;
  symbols_[symbol->integer] = {range(value), multiple(value), exact, exact};
}

void Facts::bound(const Expr& symbol, const std::optional<Expr>& limit, std::int64_t multiple) {
  Known facts{.range = {.low = 0}, .multiple = multiple};
  if (limit) {
    facts.range.high = std::max<std::int64_t>(range(*limit).high - 1, 0);
    facts.high = is_stable(*limit) ? std::optional(*limit - 1) : std::nullopt;
  }
  facts.range.high -= facts.range.high % multiple;
  symbols_[symbol->integer] = std::move(facts);
}

const Facts::Known* Facts::known(const Expr& symbol) const {
  const auto found = symbol->op == Op::Symbol ? symbols_.find(symbol->integer) : symbols_.end();
  return found == symbols_.end() ? nullptr : &found->second;
}

Interval Facts::range(const Expr& e) const {
  const Exprs& x = e->operands;
  if (e.type() != DataType::Int32) {
    return range_of_type(e.type());
  }
  switch (e->op) {
    case Op::Constant:
      return {e->integer, e->integer};
    case Op::Symbol:
      return known(e) != nullptr ? known(e)->range : Interval{};
    case Op::Cast:
      return range(x[0]);
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply:
    case Op::Min:
    case Op::Max:
      return corners(e->op, range(x[0]), range(x[1]));
    case Op::Divide: {
      // Dividing by zero has no meaning, so a divisor that is not negative is positive.
      const Interval b = range(x[1]);
      const Interval positive = {std::max<std::int64_t>(b.low, 1), b.high};
      return b.low >= 0 && b.high > 0 ? corners(e->op, range(x[0]), positive) : Interval{};
    }
    case Op::Remainder: {
      const Interval a = range(x[0]);
      const Interval b = range(x[1]);
      return a.low >= 0 && b.low >= 0 && b.high > 0 ? Interval{0, std::min(a.high, b.high - 1)}
                                                    : Interval{};
    }
    case Op::Modulo: {
      const Interval b = range(x[1]);
      return b.low >= 0 && b.high > 0 ? Interval{0, b.high - 1} : Interval{};
    }
    case Op::BitAnd: {
      const Interval b = range(x[1]);
      return b.low >= 0 ? Interval{0, b.high} : Interval{};
    }
    case Op::Select: {
      const Interval a = range(x[1]);
      const Interval b = range(x[2]);
      return {std::min(a.low, b.low), std::max(a.high, b.high)};
    }
    default:
      return {};
  }
}

// Zero is a multiple of everything, which is also how gcd treats it.
std::int64_t Facts::multiple(const Expr& e) const {
  const Exprs& x = e->operands;
  if (e.type() != DataType::Int32 && e.type() != DataType::Int64) {
    return 1;
  }
  switch (e->op) {
    case Op::Constant:
      return e->integer == static_cast<std::int32_t>(e->integer) ? std::abs(e->integer) : 1;
    case Op::Symbol:
      return known(e) != nullptr ? known(e)->multiple : 1;
    case Op::Cast:
      return x[0].type() == DataType::Int32 ? multiple(x[0]) : 1;
    case Op::Negate:
      return multiple(x[0]);
    case Op::Add:
    case Op::Subtract:
    case Op::Remainder:
    case Op::Min:
    case Op::Max:
      return std::gcd(multiple(x[0]), multiple(x[1]));
    case Op::Select:
      return std::gcd(multiple(x[1]), multiple(x[2]));
    case Op::Multiply: {
      const std::int64_t a = multiple(x[0]);
      const std::int64_t b = multiple(x[1]);
      return a * b <= Interval().high ? a * b : std::max(a, b);
    }
    case Op::Divide: {
      const std::int64_t a = multiple(x[0]);
      const std::int64_t divisor = as_integer(x[1]).value_or(0);
      return divisor > 0 && a % divisor == 0 ? a / divisor : 1;
    }
    default:
      return 1;
  }
}

bool Facts::is_nonnegative(const Expr& e) const {
  int budget = kProofSteps;
  return prove(Sum::of(e), budget);
}

// Removes one atom at a time, the newest first, since its bounds speak of older ones.
bool Facts::prove(Sum sum, int& budget) const {
  const auto is_huge = [](const Term& term) { return std::abs(term.factor) > kLargestFactor; };
  if (--budget < 0 || std::ranges::any_of(sum.terms, is_huge) ||
      std::abs(sum.constant) > kLargestFactor * kLargestFactor) {
    return false;
  }
  std::int64_t lowest = sum.constant;
  std::int64_t step = 0;
  for (const Term& term : sum.terms) {
    const Interval values = range(term.atom);
    lowest += term.factor * (term.factor > 0 ? values.low : values.high);
    step = std::gcd(step, term.factor * multiple(term.atom));
  }
  if (lowest >= 0 || step == 0) {
    return lowest >= 0;
  }
  // The terms move in steps, so the sum keeps its sign when the constant rises to just below one.
  if (step <= kLargestFactor) {
    sum.constant += step - 1 - ((sum.constant % step) + step) % step;
  }

  const auto newest = std::ranges::max_element(sum.terms, {}, [](const Term& term) {
    return std::pair(term.atom->newest, term.atom->size);
  });
  const Term& term = *newest;
  for (const Sum& fact : assumed_) {
    const std::int64_t factor = fact.factor_of(term.atom);
    if (factor * term.factor > 0 && std::ranges::none_of(fact.terms, is_huge) &&
        prove(Sum().add(sum, std::abs(factor)).add(fact, -std::abs(term.factor)), budget)) {
      return true;
    }
  }
  return eliminate(Sum(sum).add({.terms = {term}}, -1), term, budget);
}

// Whether `rest + term` is not negative, judged by the term's least value.
bool Facts::eliminate(const Sum& rest, const Term& term, int& budget) const {
  const Expr& atom = term.atom;
  const Exprs& x = atom->operands;
  const bool rises = term.factor > 0;
  const auto holds_at = [&](const Expr& value) {
    return prove(Sum(rest).add(Sum::of(value), term.factor), budget);
  };
  if (const Known* facts = known(atom); facts != nullptr && (rises ? facts->low : facts->high)) {
    if (holds_at(rises ? *facts->low : *facts->high)) {
      return true;
    }
  } else if (atom->op == Op::Min || atom->op == Op::Max) {
    return (atom->op == Op::Max) == rises ? holds_at(x[0]) || holds_at(x[1])
                                          : holds_at(x[0]) && holds_at(x[1]);
  } else if (atom->op == Op::Remainder && !rises && range(x[0]).low >= 0 && range(x[1]).low >= 0) {
    if (holds_at(x[1] - 1)) {
      return true;
    }
  } else if (atom->op == Op::Divide && range(x[0]).low >= 0) {
    const std::int64_t divisor = as_integer(x[1]).value_or(0);
    if (divisor > 0 && divisor <= kLargestFactor) {
      Sum numerator = Sum::of(x[0]);
      numerator.constant -= rises ? divisor - std::gcd(divisor, multiple(x[0])) : 0;
      Sum scaled = Sum().add(rest, divisor).add(numerator, term.factor);
      scaled.constant += divisor - 1;
      if (prove(std::move(scaled), budget)) {
        return true;
      }
    }
  }
  Sum bounded = rest;
  bounded.constant += term.factor * (rises ? range(atom).low : range(atom).high);
  return prove(std::move(bounded), budget);
}

}  // namespace anymetal::tile::ir
