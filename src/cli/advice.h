#pragma once

#include <CLI/CLI.hpp>
#include <set>
#include <string>
#include <vector>

#include "cli/output.h"

namespace anymetal::cli {

/// Prints advice, unless `--no-advice` was given.
class Adviser {
 public:
  /// This object must stay where it is until the command has been parsed.
  void add_to(CLI::App& command) {
    command.add_flag("--no-advice", is_off_, "Skip the advice on speed and portability");
  }

  bool is_on() const { return !is_off_; }

  /// Leaves out a kind that the line already had: the instances of a template are alike.
  void give(std::vector<Finding> findings, Output& output) {
    for (Finding& finding : findings) {
      const SourceLocation at = finding.locations.empty() ? SourceLocation() : finding.locations[0];
      if (is_on() &&
          given_.insert(fmt::format("{} {}:{}", finding.kind, at.file, at.line)).second) {
        finding.message += output.is_json() ? "" : " [" + finding.kind + "]";
        output.warnings({finding});
      }
    }
  }

 private:
  bool is_off_ = false;
  std::set<std::string> given_;
};

}  // namespace anymetal::cli
