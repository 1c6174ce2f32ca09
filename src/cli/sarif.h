#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "cli/output.h"

namespace anymetal::cli {

/// A finding of a whole run.
struct TalliedFinding {
  Finding finding;
  std::size_t count = 0;  ///< The submissions in which it occurred.
  bool is_suppressed = false;
};

/// Writes a log in SARIF 2.1.0, as code-scanning services read it. Sources under the working
/// directory get relative paths.
void write_sarif(const std::filesystem::path& path, std::span<const TalliedFinding> findings);

}  // namespace anymetal::cli
