#pragma once

#include <span>

#include "backend/sanitize/device/reporter.h"

namespace anymetal::backend::sanitize {

/// The operations that combine the values of a SIMD group's active lanes. A result is undefined
/// exactly when something that went into it is.
class CrossLane {
 public:
  CrossLane(const Plan& plan, Reporter& reporter, const SanitizeOptions& options)
      : plan_(plan), reporter_(reporter), options_(options) {}

  void ballot(const Site& site, Lanes lanes) const;
  void shuffle(const Site& site, Lanes lanes) const;
  void reduce(const Site& site, Lanes lanes) const;
  void scan(const Site& site, Lanes lanes) const;
  void multiply(const Site& site, Lanes lanes) const;

  /// An Op::Uniform.
  void check_uniform(const Site& site, Lanes lanes) const;

  /// An Op::Regroup.
  void check_sum(const Site& site, Frame& frame) const;

  /// An Op::CheckFinite.
  void check_finite(const Site& site, Frame& frame) const;

 private:
  /// Reports a result that is the first NaN or infinity among these numbers.
  void check_finite(const Site& site, std::uint32_t thread, float result, ScalarKind kind,
                    std::span<const float> inputs) const;

  const Plan& plan_;
  Reporter& reporter_;
  SanitizeOptions options_;
};

}  // namespace anymetal::backend::sanitize
