#pragma once

#include <optional>
#include <span>
#include <string>

#include "anymetal/line_profile.h"
#include "cli/launch/prepared_launch.h"

namespace anymetal::cli {

/// `--lines` and `--html`, which `profile` and `sanitize` share.
struct LineFlags {
  bool prints = false;
  std::optional<std::string> html;

  void add_to(CLI::App& command) {
    command.add_flag("--lines", prints, "Print what the costliest source lines do");
    add_single(command, "--html", "FILE", html,
               "Write a page with the timeline, the source by cost and the findings");
  }

  bool needs_counts() const { return prints || html; }

  void report(std::span<const LineCost> lines, Output& output) const {
    if (prints) {
      output["lines"] = Json::parse(anymetal::to_json(lines));
      output.line("\n{}", CLI::detail::trim_copy(line_table(lines), "\n"));
    }
  }
};

}  // namespace anymetal::cli
