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
  std::filesystem::path directory;  ///< Where the process that met it was working.
};

/// Writes a log in SARIF 2.1.0, as code-scanning services read it. Sources under the working
/// directory get relative paths, and a finding with no line of its own is placed in `program`.
/// `is_complete` tells whether the program was checked to its end.
void write_sarif(const std::filesystem::path& path, std::span<const TalliedFinding> findings,
                 std::span<const std::string> program, bool is_complete);

}  // namespace anymetal::cli
