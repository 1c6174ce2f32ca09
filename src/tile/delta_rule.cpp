#include "anymetal/tile/delta_rule.h"

#include "anymetal/tile/inspect.h"
#include "tile/ir/error.h"
#include "tile/ir/expr.h"

namespace anymetal::tile {
namespace {

using ir::fail_at;

// A thread holds a column in registers, and the code grows with the square of its length.
constexpr int kLongestColumn = 64;

int constant_extent(const char* what, const Tensor& tile, std::size_t rank, std::size_t axis,
                    const Where& where) {
  if (tile.shape().size() != rank) {
    fail_at(where, "{} takes a tile of {} axes, not {}", what, rank, tile.shape().size());
  }
  const auto extent = constant_of(tile.shape()[axis]);
  if (!extent) {
    fail_at(where, "{} needs a constant shape, but axis {} varies: take a tile() of it", what,
            axis);
  }
  return static_cast<int>(*extent);
}

}  // namespace

Tensor cumulative_sum(Builder& builder, std::string_view name, const Tensor& tile,
                      const Where& where) {
  const int length = constant_extent("cumulative_sum()", tile, 1, 0, where);
  const Tensor terms = builder.threadgroup("terms", DataType::Float32, {length}, where);
  Tensor sums = builder.threadgroup(name, DataType::Float32, {length}, where);
  builder.copy(tile, terms, where);
  const auto sum_up_to = [&](const Value& i) {
    const Value sum = builder.variable("sum", 0.0, where);
    const auto add = [&](const Value& j) {
      builder.assign(sum, sum + anymetal::tile::where(j <= i, terms(j), 0), where);
    };
    builder.serial("j", length, add, where);
    builder.assign(sums(i), sum, where);
  };
  builder.parallel({length}, sum_up_to, where);
  return sums;
}

Tensor causal_decay(const Tensor& gates, const Where& where) {
  const int length = constant_extent("causal_decay()", gates, 1, 0, where);
  const auto decay = [&](const Value& i, const Value& j) {
    return anymetal::tile::where(j <= i, exp(gates(i) - gates(j)), 0);
  };
  return {{length, length}, decay, where};
}

void solve_unit_lower(Builder& builder, const Tensor& a, const Tensor& x, const Where& where) {
  constexpr const char* kWhat = "solve_unit_lower()";
  const int rows = constant_extent(kWhat, x, 2, 0, where);
  for (const std::size_t axis : {0, 1}) {
    if (const int extent = constant_extent(kWhat, a, 2, axis, where); extent != rows) {
      fail_at(where, "{} needs a matrix of {}x{} for these rows, but its axis {} is {} long", kWhat,
              rows, rows, axis, extent);
    }
  }
  if (rows > kLongestColumn) {
    fail_at<LimitError>(where, "{} takes at most {} rows, not {}: solve it in blocks", kWhat,
                        kLongestColumn, rows);
  }
  if (ir::any_of(a(0, 0) + x(0, 0), ir::is_fragment)) {
    fail_at(where, "{} indexes its tiles freely: copy a fragment to a threadgroup tile", kWhat);
  }
  const auto solve_column = [&](const Value& column) {
    Shape solved;
    for (int i = 0; i < rows; ++i) {
      Value rest = cast(DataType::Float32, x(i, column));
      for (int j = 0; j < i; ++j) {
        rest = rest - a(i, j) * solved[j];
      }
      solved.push_back(builder.let(fmt::format("y{}", i), rest, where));
    }
    for (int i = 1; i < rows; ++i) {
      builder.assign(x(i, column), solved[i], where);
    }
  };
  builder.parallel({x.shape()[1]}, solve_column, where);
}

}  // namespace anymetal::tile
