#include <algorithm>
#include <cmath>

#include "anymetal/array/numeric.h"
#include "array/functions/indexing.h"
#include "array/operator.h"
#include "support/rounding.h"

/// \file
/// Counts are added atomically. Weights are floats, whose sum would then vary from run to run, so
/// they are scattered in order.

namespace anymetal {
namespace {

using namespace array;

constexpr std::int64_t kMostBins = INT32_MAX - 1;

/// Places of `bins` or more are left out.
Array counts_of(const Array& places, std::int64_t bins) {
  // As in count.metal.
  constexpr std::int64_t kThreads = 128;
  constexpr std::int64_t kNearBins = 4096;
  const Array counts = zeros({bins}, {uint32, places.device()});
  if (places.size() > INT32_MAX) {
    fail<LimitError>("counting takes fewer than 2^31 elements, not {}; work on parts",
                     places.size());
  }
  if (places.size() > 0 && bins > 0) {
    Context& context = context_of(places);
    const std::int64_t groups = std::min<std::int64_t>(
        ceil_div(places.size(), kNearBins), 12 * std::int64_t{context.info().compute_units});
    run_typed(context, "count", bins <= kNearBins ? "count_near" : "count_far", places.dtype(),
              groups * kThreads,
              {{0, places.input()}, {1, counts.output()}, {2, places.size()}, {3, bins}});
  }
  return astype(counts, int64);
}

/// Places are at most `bins`, and that one is left out.
Array sums_of(const Array& places, const Array& weights, std::int64_t bins, DType type) {
  // Each stretch of elements has sums of its own, which keeps them short and so accurate.
  const std::int64_t count = places.size();
  const std::int64_t stretch = std::max<std::int64_t>(1024, 4 * bins);
  const Array parts = zeros({ceil_div(count, stretch), bins + 1}, {type, places.device()});
  const Array part = floor_divide(numbers(context_of(places), {count}, {1}), stretch);
  scatter(reshape(parts, {parts.size()}), part * (bins + 1) + astype(places, int64),
          reshape(weights, {count}), 0, true);
  return sum(parts.slice(1, {.stop = bins}), 0);
}

void check_weights(std::string_view what, const Array& x, const Array& weights) {
  if (weights.is_null()) {
    return;
  }
  check_same_device(what, x, weights);
  if (weights.shape() != x.shape() || weights.dtype().is_complex) {
    fail<OperandError>("{}: the weights, {}, must be real and of the shape of {}", what,
                       describe(weights), describe(x));
  }
}

void check_bins(std::string_view what, double bins) {
  if (bins > kMostBins) {
    fail<LimitError>("{}: that takes {} bins, and there can be at most {}; use unique_counts", what,
                     bins, kMostBins);
  }
}

void check_samples(const Array& x, const HistogramOptions& options) {
  if (x.dtype().is_complex) {
    fail<OperandError>("histogram: {} is complex; take abs(x) or real(x) first", describe(x));
  }
  check_weights("histogram", x, options.weights);
}

/// The lowest and highest element. Waits.
std::pair<double, double> range_of(const Array& x) {
  const Array low = min(x);
  const Array high = max(x);
  return {low.item().as<double>(), high.item().as<double>()};
}

Histogram between(const Array& x, const Array& edges, const HistogramOptions& options) {
  const std::int64_t bins = edges.size() - 1;
  const Array flat = reshape(x, {x.size()});
  // NaN is above the last edge.
  const Array after = searchsorted(edges, flat, "right");
  const Array places =
      astype(where(flat == edges[-1], bins - 1, where(after == 0, bins, after - 1)), uint32);
  const Array& weights = options.weights;
  const Array counts = weights.is_null()
                           ? counts_of(places, bins)
                           : sums_of(places, weights, bins,
                                     kind_of(weights.dtype()) < Kind::Float ? int64 : float32);
  if (!options.density) {
    return {counts, edges};
  }
  return {counts / diff(astype(edges, float32)) / sum(counts), edges};
}

}  // namespace

Array bincount(const Array& x, const Array& weights, std::int64_t minlength) {
  if (x.ndim() != 1 || (kind_of(x.dtype()) > Kind::Integer && x.size() > 0)) {
    fail<OperandError>("bincount: {} is not one axis of integers", describe(x));
  }
  check_weights("bincount", x, weights);
  const auto [low, high] = x.size() == 0 ? std::pair(0.0, -1.0) : range_of(x);
  if (low < 0 || minlength < 0) {
    fail<OperandError>("bincount: {} is {}; it cannot be negative",
                       low < 0 ? "an element" : "minlength",
                       low < 0 ? low : static_cast<double>(minlength));
  }
  check_bins("bincount", std::max(high + 1, static_cast<double>(minlength)));
  const std::int64_t bins = std::max(static_cast<std::int64_t>(high) + 1, minlength);
  return weights.is_null() ? counts_of(x, bins) : sums_of(x, weights, bins, float32);
}

Histogram histogram(const Array& x, std::int64_t bins, const HistogramOptions& options) {
  check_samples(x, options);
  if (bins < 1) {
    fail<OperandError>("histogram: bins is {}; it must be at least 1", bins);
  }
  check_bins("histogram", static_cast<double>(bins));
  auto [low, high] = options.range   ? *options.range
                     : x.size() == 0 ? std::pair(0.0, 1.0)
                                     : range_of(x);
  if (!(low <= high && std::isfinite(low) && std::isfinite(high))) {
    fail<OperandError>("histogram: the range is from {} to {}; give one that is finite and rises",
                       low, high);
  }
  if (low == high) {
    low -= 0.5;
    high += 0.5;
  }
  // In double, so that an edge such as 0.3 is the float nearest to it, as an element would be.
  const auto edge = [&](std::int64_t i) {
    return static_cast<float>(
        std::lerp(low, high, static_cast<double>(i) / static_cast<double>(bins)));
  };
  std::vector<float> edges = {edge(0)};
  for (std::int64_t i = 1; i <= bins; ++i) {
    edges.push_back(edge(i));
    if (edges[i] <= edges[i - 1]) {
      fail<OperandError>("histogram: float32 cannot tell {} bins from {} to {} apart; use fewer",
                         bins, low, high);
    }
  }
  return between(x, asarray(edges, {.device = x.device()}), options);
}

Histogram histogram(const Array& x, const Array& edges, const HistogramOptions& options) {
  check_samples(x, options);
  if (edges.ndim() != 1 || edges.size() < 2 || edges.dtype().is_complex ||
      !all(edges.slice(0, {.stop = -1}) <= edges.slice(0, {.start = 1})).item().as<bool>()) {
    fail<OperandError>("histogram: the edges, {}, must be two or more numbers that never fall",
                       describe(edges));
  }
  return between(x, edges, options);
}

}  // namespace anymetal
