#include <algorithm>
#include <bit>
#include <cmath>

#include "anymetal/array/numeric.h"
#include "array/functions/indexing.h"
#include "array/functions/sort_rows.h"
#include "array/operator.h"

/// \file
/// Elements by their rank: the first few, the middle one and any between.

namespace anymetal {
namespace {

using namespace array;

void check_ordered(std::string_view what, const Array& x) {
  if (x.dtype().is_complex) {
    fail<OperandError>("{}: the elements of {} have no order; take abs(x) first", what,
                       describe(x));
  }
}

/// Keys that are least for the elements that `topk` wants.
Array keys_of(const Array& x, bool largest) { return largest ? ~order_keys(x) : order_keys(x); }

/// The places of the `k` least keys in each row, by sorting all of them.
Array least_places(const Array& keys, std::int64_t k) {
  return astype(sort_rows(keys, {.has_places = true}).places.slice(1, {.stop = k}), int64);
}

/// The places of the best `k` in each row. Only the `k` runs of a row with the best leaders can
/// hold them, so one reduction leaves about 2 sqrt(k n) of its n elements to be sorted.
Array best_places(const Array& x, std::int64_t k, bool largest) {
  constexpr std::int64_t kShortestRun = 32;
  const std::int64_t rows = x.shape()[0];
  const std::int64_t length = x.shape()[1];
  if (length < 4 * kShortestRun * k) {
    return least_places(keys_of(x, largest), k);
  }
  const std::int64_t run = std::max(
      kShortestRun, std::int64_t{1} << std::bit_width(static_cast<std::uint64_t>(length / k)) / 2);
  const std::int64_t whole = length / run * run;
  const Array runs = reshape(x.slice(1, {.stop = whole}), {rows, length / run, run});
  // In the order of the row, so that the first of equal elements stays first.
  const Array chosen = sort(least_places(min(keys_of(runs, largest), 2), k));
  Context& context = context_of(x);
  Array candidates =
      reshape(expand_dims(chosen, 2) * run + numbers(context, {run}, {1}), {rows, k * run});
  if (whole < length) {
    candidates = concat({candidates, numbers(context, {rows, length - whole}, {0, 1}, whole)}, 1);
  }
  const Array keys = keys_of(take_unchecked(x, candidates, 1), largest);
  return take_unchecked(candidates, least_places(keys, k), 1);
}

/// Sorts the elements that go into each result, and reads between them.
class Ranking {
 public:
  Ranking(std::string_view what, const Array& x, const Axes& axis, bool keepdims)
      : type_(kind_of(x.dtype()) == Kind::Float ? x.dtype() : float32) {
    check_ordered(what, x);
    const AxisSet axes = axes_in(what, axis, x.ndim());
    shape_ = reduced_shape(x.shape(), axes, keepdims);
    Shape order;
    for (const bool is_folded : {false, true}) {
      for (int each = 0; each < x.ndim(); ++each) {
        if (has(axes, each) == is_folded) {
          order.push_back(each);
        }
      }
    }
    const std::int64_t count = reduced_volume(x.shape(), axes);
    sorted_ = count == 0 ? constant(what, context_of(x), NAN, type_, {shape_.volume(), 1})
                         : sort(reshape(permute_dims(x, order), {shape_.volume(), count}));
  }

  Array at(double fraction) const {
    const double rank = fraction * static_cast<double>(sorted_.shape()[1] - 1);
    const auto below = static_cast<std::int64_t>(rank);
    const double part = rank - static_cast<double>(below);
    Array value = column(below);
    if (part > 0) {
      // Unlike a difference, this neither overflows nor makes NaN of one infinity.
      const Array next = column(below + 1);
      value = where(value == next, value, value * (1 - part) + next * part);
    }
    const Array last = column(-1);
    return reshape(converted(where(isnan(last), last, value), type_), shape_);
  }

 private:
  Array column(std::int64_t rank) const { return astype(sorted_.select(1, rank), float32); }

  DType type_;
  Shape shape_;
  Array sorted_;
};

}  // namespace

TopK topk(const Array& x, std::int64_t k, int axis, bool largest) {
  check_ordered("topk", x);
  axis = axis_in("topk", axis, x.ndim());
  const std::int64_t length = x.shape()[axis];
  if (k < 0 || k > length) {
    fail<OutOfRangeError>("topk: k is {}; along axis {} of {} it must be from 0 to {}", k, axis,
                          describe(x), length);
  }
  const Array lines = moveaxis(x, axis, -1);
  Shape shape = lines.shape();
  shape[-1] = k;
  const Array places = shape.volume() == 0
                           ? empty(shape, {int64, x.device()})
                           : reshape(best_places(reshape(lines, {-1, length}), k, largest), shape);
  const Array indices = contiguous(moveaxis(places, -1, axis));
  // The values are computed now, so that they do not keep all of `x` alive.
  return {take_unchecked(x, indices.eval(), axis).eval(), indices};
}

Array median(const Array& x, const Axes& axis, bool keepdims) {
  return Ranking("median", x, axis, keepdims).at(0.5);
}

Array quantile(const Array& x, const std::vector<double>& fractions, const Axes& axis,
               bool keepdims) {
  for (const double fraction : fractions) {
    if (!(fraction >= 0 && fraction <= 1)) {
      fail<OperandError>("quantile: a fraction is {}; each must be from 0 to 1", fraction);
    }
  }
  const Ranking ranking("quantile", x, axis, keepdims);
  if (fractions.empty()) {
    return expand_dims(ranking.at(0)).slice(0, {.stop = 0});
  }
  ArrayList results;
  for (const double fraction : fractions) {
    results.push_back(ranking.at(fraction));
  }
  return stack(results);
}

}  // namespace anymetal
