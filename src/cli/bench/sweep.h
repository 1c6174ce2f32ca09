#pragma once

#include <string>
#include <vector>

#include "cli/bench/workbench.h"

namespace anymetal::cli {

/// What `bench` is to vary. It tries every combination.
struct SweepFlags {
  bool has_usual_sizes = false;
  std::vector<std::string> defines;    ///< NAME=VALUE,VALUE...
  std::vector<std::string> constants;  ///< The same.
  /// These may compute with those names, as in 1024/TILE.
  std::vector<std::string> threadgroups;
  std::vector<std::string> groups;
  std::vector<std::string> grids;

  void add_to(CLI::App& command);
  bool is_given() const;
};

/// Such as "16x8".
std::string shape_of(const Size& size);

class Sweep {
 public:
  /// Gives the launch the first value of each macro and constant that it does not set itself.
  /// Throws UsageError for flags that make no sense, or too many combinations.
  Sweep(SweepFlags flags, LaunchDescription& description);

  /// Says which macros and constants the launch itself has.
  void label(Contender& first) const;

  /// Compiles every version, and returns their kernels after the first's.
  std::vector<Kernel> compile(const Contender& first, Output& output);

  /// Adds the combinations that run and give the first contender's outputs, and tells of the rest.
  void add_contenders(const Workbench& bench, const Tolerance& tolerance,
                      std::vector<Contender>& contenders, Output& output) const;

 private:
  struct Axis {
    std::string name;
    std::vector<std::string> values;
    bool is_macro = false;
  };

  /// Each item holds ways to launch that are tried in turn, until one is right.
  std::vector<std::vector<Launch>> launches_of(const Contender& version) const;
  Kernel kernel_of(const Contender& version) const;

  SweepFlags flags_;
  const LaunchDescription& description_;
  std::vector<Axis> axes_;
  std::vector<Contender> versions_;
};

/// What tells a contender of a sweep from the others.
Json settings_of(const Contender& contender);

}  // namespace anymetal::cli
