#include "backend/sanitize/device/cross_lane.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "backend/sanitize/device/reals.h"
#include "ir/intrinsics.h"

namespace anymetal::backend::sanitize {
namespace {

using ir::Operator;

constexpr unsigned kWidest = 64;
constexpr unsigned kSide = 8;

template <typename T>
T apply(Operator op, T a, T b) {
  if (op == Operator::Add || op == Operator::Multiply) {
    return op == Operator::Add ? a + b : a * b;
  }
  if constexpr (std::is_floating_point_v<T>) {
    return op == Operator::Min ? std::fmin(a, b) : std::fmax(a, b);
  } else {
    switch (op) {
      case Operator::Min:
        return std::min<std::int32_t>(a, b);
      case Operator::Max:
        return std::max<std::int32_t>(a, b);
      case Operator::UnsignedMin:
        return std::min(a, b);
      case Operator::UnsignedMax:
        return std::max(a, b);
      case Operator::And:
        return a & b;
      case Operator::Or:
        return a | b;
      default:
        return a ^ b;
    }
  }
}

Slot combine(const Site& site, ScalarKind kind, const Slot& a, const Slot& b) {
  const auto op = static_cast<Operator>(site.code);
  return result(kind == ScalarKind::Integer
                    ? apply<std::uint32_t>(op, a.value, b.value)
                    : narrow(apply(op, widen(a.value, kind), widen(b.value, kind)), kind),
                a.origin != 0 ? a.origin : b.origin);
}

/// Calls `each` with the active lanes of every run of the site's cluster that has any.
template <typename F>
void each_cluster(const Site& site, Lanes lanes, F each) {
  const unsigned size = site.size == 0 ? kWidest : site.size;
  for (unsigned first = 0; first < kWidest; first += size) {
    Lanes run = lanes;
    run.mask &= (~std::uint64_t{0} >> (kWidest - size)) << first;
    if (run.mask != 0) {
      each(run);
    }
  }
}

/// An 8x8 operand of a multiplication.
struct Matrix {
  std::array<std::array<float, kSide>, kSide> values{};
  std::array<std::array<std::uint32_t, kSide>, kSide> origins{};
  bool is_doubtful = false;

  Matrix(Lanes lanes, const Piece* pieces, unsigned first_slot) {
    for (Frame& frame : lanes) {
      for (unsigned i = 0; i < 2; ++i) {
        const auto [row, column] = ir::matrix_cell(frame.lane, i);
        const Piece& piece = pieces[first_slot + i];
        const Slot element = operand(frame.slots()[first_slot + i], piece);
        values[row][column] = widen(element.value, piece.kind);
        origins[row][column] = element.origin;
        is_doubtful |= element.origin != 0;
      }
    }
  }
};

}  // namespace

void CrossLane::ballot(const Site& site, Lanes lanes) const {
  Slot votes;
  for (Frame& frame : lanes) {
    const Slot vote = operand(frame.slots()[0], plan_.pieces_of(site)[0]);
    votes.value |= (vote.value & 1) << frame.lane;
    if (vote.origin != 0) {
      votes.undefined |= std::uint64_t{1} << frame.lane;
      votes.origin = vote.origin;
    }
  }
  for (Frame& frame : lanes) {
    frame.slots()[1] = votes;
  }
}

void CrossLane::shuffle(const Site& site, Lanes lanes) const {
  const Piece* pieces = plan_.pieces_of(site);
  for (Frame& frame : lanes) {
    const Slot from = operand(frame.slots()[1], pieces[1]);
    const std::uint64_t lane = from.value % kFillsZeros;
    if (from.undefined % kFillsZeros != 0) {
      frame.slots()[1] = result(0, from.origin);
    } else if (lanes.contains(lane)) {
      frame.slots()[1] = operand(lanes[lane].slots()[0], pieces[0]);
    } else if (from.value == lane || from.origin != 0) {
      frame.slots()[1] = result(0, reporter_.inactive(site, frame.thread, lane));
    } else {
      frame.slots()[1] = {};
      const Actor actor = reporter_.actor(site, frame.thread);
      if (reporter_.is_first(Problem::InactiveFilling, actor, actor)) {
        reporter_.add(fmt::format("a shuffle that fills with zeros reads inactive lane {}", lane),
                      {{"read by", actor}});
      }
    }
  }
}

void CrossLane::reduce(const Site& site, Lanes lanes) const {
  const Piece& piece = plan_.pieces_of(site)[0];
  each_cluster(site, lanes, [&](Lanes run) {
    std::array<std::optional<Slot>, kWidest> values;
    llvm::SmallVector<float, kWidest> inputs;
    for (Frame& frame : run) {
      const Slot value = operand(frame.slots()[0], piece);
      values[frame.lane] = value;
      inputs.push_back(widen(value.value, piece.kind));
    }
    // Neighbouring lanes first, whichever of them are active.
    for (unsigned step = 1; step < kWidest; step *= 2) {
      for (unsigned i = 0; i < kWidest; i += 2 * step) {
        if (const std::optional<Slot>& next = values[i + step]) {
          values[i] = values[i] ? combine(site, piece.kind, *values[i], *next) : next;
        }
      }
    }
    const Slot total = values[0].value_or(Slot());
    if (options_.report_non_finite && piece.kind != ScalarKind::Integer && total.origin == 0) {
      check_finite(site, (*run).thread, widen(total.value, piece.kind), piece.kind, inputs);
    }
    for (Frame& frame : run) {
      frame.slots()[1] = total;
    }
  });
}

void CrossLane::scan(const Site& site, Lanes lanes) const {
  const Piece& piece = plan_.pieces_of(site)[0];
  const int identity = static_cast<Operator>(site.code) == Operator::Multiply ? 1 : 0;
  each_cluster(site, lanes, [&](Lanes run) {
    Slot total{.value =
                   piece.kind == ScalarKind::Integer ? identity : narrow(identity, piece.kind)};
    for (Frame& frame : run) {
      const Slot before = total;
      total = combine(site, piece.kind, total, operand(frame.slots()[0], piece));
      frame.slots()[1] = site.variant ? total : before;
    }
  });
}

void CrossLane::multiply(const Site& site, Lanes lanes) const {
  const Piece* pieces = plan_.pieces_of(site);
  const Matrix a(lanes, pieces, 0);
  const Matrix b(lanes, pieces, 2);
  const Matrix c(lanes, pieces, 4);
  auto sums = c.values;
  for (unsigned row = 0; row < kSide; ++row) {
    for (unsigned k = 0; k < kSide; ++k) {
      for (unsigned column = 0; column < kSide; ++column) {
        sums[row][column] += a.values[row][k] * b.values[k][column];
      }
    }
  }
  const unsigned missing = std::countr_one(lanes.mask);
  const std::uint32_t partial =
      missing < 32 ? reporter_.inactive(site, (*lanes).thread, missing) : 0;
  const ScalarKind kind = pieces[4].kind;
  for (Frame& frame : lanes) {
    for (unsigned i = 0; i < 2; ++i) {
      const auto [row, column] = ir::matrix_cell(frame.lane, i);
      std::uint32_t origin = std::max(partial, c.origins[row][column]);
      for (unsigned k = 0; (a.is_doubtful || b.is_doubtful) && k < kSide; ++k) {
        origin = std::max({origin, a.origins[row][k], b.origins[k][column]});
      }
      const std::uint32_t bits = narrow(sums[row][column], kind);
      frame.slots()[1 + i] = result(bits, origin);
      if (options_.report_non_finite && origin == 0 && !std::isfinite(widen(bits, kind))) {
        std::vector<float> inputs = {c.values[row][column]};
        for (unsigned k = 0; k < kSide; ++k) {
          inputs.insert(inputs.end(), {a.values[row][k], b.values[k][column]});
        }
        check_finite(site, frame.thread, widen(bits, kind), kind, inputs);
      }
    }
  }
}

void CrossLane::check_uniform(const Site& site, Lanes lanes) const {
  const auto given = [&](Frame& frame) {
    return operand(frame.slots()[0], *plan_.pieces_of(site));
  };
  each_cluster(site, lanes, [&](Lanes run) {
    const Slot first = given(*run);
    for (Frame& frame : run) {
      const Slot own = given(frame);
      if (own.value == first.value || own.origin != 0 || first.origin != 0) {
        continue;
      }
      if (const Actor actor = reporter_.actor(site, frame.thread);
          reporter_.is_first(Problem::DivergentShuffle, actor, actor)) {
        reporter_.add(fmt::format("lanes disagree on the distance, mask or lane of a shuffle: lane "
                                  "{} gives {}, and lane {} gives {}",
                                  (*run).lane, first.value, frame.lane, own.value),
                      {{"given by", actor}});
      }
      return;
    }
  });
}

/// Where two terms cancel exactly, the rest survives only if it is added after they have.
void CrossLane::check_sum(const Site& site, Frame& frame) const {
  constexpr float kNoticeable = 1.0F / 256;
  const auto number = [&](unsigned slot) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(frame.slots()[slot].value));
  };
  llvm::SmallVector<float, kMostTerms> terms;
  for (unsigned i = 1; i < site.piece_count; ++i) {
    terms.push_back(number(i));
  }
  std::ranges::sort(terms, std::greater(), [](float term) { return std::abs(term); });
  const float large = terms.front();
  auto* opposite = std::ranges::find(terms, -large);
  if (opposite == terms.end() || !std::isfinite(large)) {
    return;
  }
  *opposite = 0;
  const auto rest = static_cast<float>(std::accumulate(terms.begin() + 1, terms.end(), 0.0));
  const float sum = number(0);
  for (const float other : {rest, (rest + large) - large}) {
    if (std::abs(other - sum) > kNoticeable * std::max(std::abs(other), std::abs(sum))) {
      if (const Actor actor = reporter_.actor(site, frame.thread);
          reporter_.is_first(Problem::Regrouped, actor, actor)) {
        reporter_.add(fmt::format("a sum is {} as it is written, but may be {} once fast math has "
                                  "regrouped it, since {} and {} cancel",
                                  sum, other, large, -large),
                      {{"computed by", actor}});
      }
      return;
    }
  }
}

void CrossLane::check_finite(const Site& site, Frame& frame) const {
  const Piece* pieces = plan_.pieces_of(site);
  const Slot made = operand(frame.slots()[0], pieces[0]);
  if (made.origin != 0 || std::isfinite(widen(made.value, pieces[0].kind))) {
    return;
  }
  std::vector<float> inputs;
  for (unsigned i = 1; i < site.piece_count; ++i) {
    inputs.push_back(widen(operand(frame.slots()[i], pieces[i]).value, pieces[i].kind));
  }
  check_finite(site, frame.thread, widen(made.value, pieces[0].kind), pieces[0].kind, inputs);
}

void CrossLane::check_finite(const Site& site, std::uint32_t thread, float result, ScalarKind kind,
                             std::span<const float> inputs) const {
  const auto explains = [&](float input) {
    return std::isnan(result) ? std::isnan(input) : !std::isfinite(input);
  };
  // All count as one finding, since the later ones mostly follow from the first.
  const Actor actor = reporter_.actor(site, thread);
  if (std::isfinite(result) || std::ranges::any_of(inputs, explains) ||
      actor.invocation.duty != Duty::Function ||
      !reporter_.is_first(Problem::NonFinite, {actor.launch}, {actor.launch})) {
    return;
  }
  const char* what = kind == ScalarKind::Half ? "overflows half" : "gives an infinity";
  const std::string from =
      inputs.empty() || inputs.size() > 3 ? "" : fmt::format(" on {}", fmt::join(inputs, " and "));
  reporter_.add(fmt::format("an operation{} {}", from, std::isnan(result) ? "gives a NaN" : what),
                {{"computed by", actor}});
}

}  // namespace anymetal::backend::sanitize
