#pragma once

#include <llvm/ADT/SmallVector.h>

#include <array>
#include <vector>

#include "backend/sanitize/device/objects.h"

namespace anymetal::backend::sanitize {

/// Counts what the lines of a kernel cost in one dispatch.
class Tally {
 public:
  explicit Tally(const SanitizePipeline& pipeline);

  /// An Op::Count.
  void enter(const Site& site, Lanes lanes);

  /// One lane's part in the access that a SIMD group is making.
  void note(const Object& object, std::int64_t offset, std::uint64_t size, bool writes);

  /// Charges what has been noted to the site.
  void settle(const Site& site);

  std::vector<LineCost> lines() const;

 private:
  struct Runs {
    std::uint64_t executions = 0;
    std::uint64_t lanes = 0;

    auto operator<=>(const Runs&) const = default;
  };

  /// The reads or the writes of one kind of memory. A copy makes two.
  struct Request {
    llvm::SmallVector<std::uint64_t, 128> units;  ///< Cache lines or words, with their objects.
    std::uint64_t bytes = 0;
  };

  const SanitizePipeline& pipeline_;
  std::vector<Runs> blocks_;
  std::vector<LineCost> places_;  ///< The costs in memory at each place of the plan.
  std::array<std::array<Request, 2>, 2> requests_;  ///< By whether in a threadgroup, and writing.
};

}  // namespace anymetal::backend::sanitize
