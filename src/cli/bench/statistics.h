#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace anymetal::cli {

/// Measurements, at least one, described without assuming how they are distributed.
class Sample {
 public:
  /// The fewest that have a confidence interval.
  static constexpr std::size_t kFewest = 6;

  explicit Sample(std::vector<double> values) : sorted_(std::move(values)) {
    std::ranges::sort(sorted_);
  }

  double quantile(double fraction) const {
    const double place = fraction * static_cast<double>(sorted_.size() - 1);
    return std::lerp(sorted_[static_cast<std::size_t>(place)],
                     sorted_[static_cast<std::size_t>(std::ceil(place))],
                     place - std::floor(place));
  }

  double median() const { return quantile(0.5); }

  /// Holds the true median with a chance of at least 95%: how many values fall below that is
  /// binomial, so each tail of the binomial may take 2.5%.
  std::pair<double, double> median_interval() const {
    const auto n = static_cast<double>(sorted_.size());
    double log_chance = -n * std::log(2.0);
    double tail = std::exp(log_chance);
    std::size_t dropped = 0;
    for (;; ++dropped) {
      log_chance += std::log((n - dropped) / (dropped + 1.0));
      tail += std::exp(log_chance);
      if (tail > 0.025) {
        return {sorted_[dropped], sorted_[sorted_.size() - 1 - dropped]};
      }
    }
  }

 private:
  std::vector<double> sorted_;
};

}  // namespace anymetal::cli
