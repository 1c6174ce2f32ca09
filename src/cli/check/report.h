#pragma once

#include <optional>
#include <span>
#include <string>

#include "cli/advice.h"
#include "cli/check/project_check.h"

namespace anymetal::cli {

struct ReportOptions {
  bool fails_on_warnings = false;
  bool fails_on_skips = false;
  std::optional<std::string> sarif;
  Adviser adviser;
};

/// Tells each source's errors and warnings once, then what was skipped and, for a project, the sum.
void report(const Survey& survey, std::span<const Outcome> outcomes, const CheckOptions& check,
            const ReportOptions& options, double seconds, Output& output);

}  // namespace anymetal::cli
