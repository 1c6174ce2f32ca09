#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "anymetal/finding.h"

namespace anymetal::cli {

/// Findings that the user has accepted, as lines of `KIND:PATTERN`.
class Suppressions {
 public:
  /// Adds the lines of a file. Throws Error, with the line, if one is malformed.
  void read(const std::filesystem::path& path);

  /// Whether a line names the finding's kind and its kernel, one of its files or a `file:line`.
  bool match(const Finding& finding) const;

 private:
  struct Rule {
    std::string kind;
    std::string pattern;
  };

  std::vector<Rule> rules_;
};

}  // namespace anymetal::cli
