#pragma once

#include <CLI/CLI.hpp>
#include <optional>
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
    const auto set = [this](std::int64_t count) { is_on_ = count > 0; };
    command.add_flag_function("--advice,!--no-advice", set,
                              "Give or skip advice on speed and portability");
  }

  /// Unless a flag has said otherwise.
  void default_to(bool is_on) { is_on_ = is_on_.value_or(is_on); }

  bool is_on() const { return is_on_.value_or(true); }

  /// Leaves out a kind that the line already had: the instances of a template are alike.
  std::vector<Finding> what_is_new(std::vector<Finding> findings, const Output& output) {
    std::vector<Finding> fresh;
    for (Finding& finding : findings) {
      if (is_on() && given_.insert(identity_of(finding)).second) {
        finding.message += output.is_json() ? "" : " [" + finding.kind + "]";
        fresh.push_back(std::move(finding));
      }
    }
    return fresh;
  }

  void give(std::vector<Finding> findings, Output& output) {
    output.warnings(what_is_new(std::move(findings), output));
  }

  static std::string identity_of(const Finding& advice) {
    const SourceLocation at = advice.locations.empty() ? SourceLocation() : advice.locations[0];
    return fmt::format("{} {}:{}", advice.kind, at.file, at.line);
  }

 private:
  std::optional<bool> is_on_;
  std::set<std::string> given_;
};

}  // namespace anymetal::cli
