#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cli/launch/prepared_launch.h"

namespace anymetal::cli {

/// What an array of a launch must hold once it has run.
struct Expectation {
  std::string name;  ///< Or a buffer index, or "image" for a draw's target.
  Json value;        ///< A file, a list of numbers, or one number for all elements.
  std::optional<double> rtol;
  std::optional<double> atol;

  /// Nothing if the array agrees, and else how it differs. Throws Error if the two are not alike.
  std::optional<std::string> difference_in(const PreparedLaunch& launch) const;
};

}  // namespace anymetal::cli
