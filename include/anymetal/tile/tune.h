#pragma once

#include <functional>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "anymetal/device.h"
#include "anymetal/tile/program.h"

namespace anymetal::tile {

/// How one candidate is run.
struct Trial {
  Launch launch;
  std::vector<Argument> arguments;  ///< By name, with the sizes.
};

/// A kernel with open tile parameters, and one problem to time it on.
struct Tuning {
  std::vector<Integers> candidates;
  /// Makes the kernel for a candidate. One that it throws an Error for is passed over.
  std::function<Program(const Integers&)> build;
  /// The kernel's run-time sizes, which are bound too.
  Integers sizes;
  /// The other arguments, by name. Outputs must be buffers; they end as they began.
  std::vector<Argument> arguments;
  /// Whether the outputs are right. It is called after each candidate's first run.
  std::function<bool()> check;
  /// Takes a line for each candidate; null for none.
  std::ostream* progress = &std::cerr;
  /// For kernels that set no grid, or whose parameters differ. It replaces `arguments`, and `sizes`
  /// then only tell problems apart.
  std::function<Trial(const Integers&)> trial;
};

struct Tuned {
  Integers parameters;
  Program program;
  double seconds = 0;       ///< Of one run, when it was timed.
  bool remembered = false;  ///< Nothing was run: the winner came from the cache.
};

/// Every way to take one value for each name.
ANYMETAL_API std::vector<Integers> combinations(
    const std::vector<std::pair<std::string, std::vector<std::int64_t>>>& choices);

/// The fastest candidate that gives the right result. It is remembered in the disk cache for this
/// device, these sizes and the candidates' MSL. Throws Error if no candidate is right.
ANYMETAL_API Tuned tune(const Device& device, const Tuning& tuning);

}  // namespace anymetal::tile
