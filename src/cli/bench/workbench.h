#pragma once

#include <optional>
#include <string>
#include <vector>

#include "anymetal/parity.h"
#include "cli/launch/prepared_launch.h"

namespace anymetal::cli {

/// One way to do the work of a launch.
struct Contender {
  std::string label;
  Kernel kernel;
  Launch launch;
  Json values =
      Json::object();  ///< Of the macros and constants that are swept, as they were typed.
  std::vector<double> seconds;
};

struct Schedule {
  double seconds = 1;  ///< To aim for, unless `rounds` is set.
  std::optional<std::size_t> rounds;
  std::size_t warm_up = 2;  ///< Rounds that are not counted.
  bool shows_progress = true;
};

/// Runs contenders on the same buffers, each time from the contents that they began with.
class Workbench {
 public:
  /// `kernels` are all that will run; an array that any of them may write is an output.
  Workbench(const PreparedLaunch& prepared, const std::vector<Kernel>& kernels);

  /// Runs the contender and keeps its outputs as the right ones.
  Report set_expected(const Contender& contender);

  /// Runs the contender. Returns how its outputs differ from the right ones; empty if they do not.
  std::string differences(const Contender& contender, const Tolerance& tolerance) const;

  /// Adds to the contenders' times. A round runs them forwards and then backwards (ABBA), so that
  /// drift weighs on all alike.
  void measure(std::vector<Contender>& contenders, const Schedule& schedule) const;

 private:
  struct Written {
    std::string name;
    Buffer buffer;
    Buffer original;
    std::vector<std::byte> expected;
  };

  Report run(const Contender& contender) const;

  const PreparedLaunch& prepared_;
  std::vector<Written> outputs_;
};

}  // namespace anymetal::cli
